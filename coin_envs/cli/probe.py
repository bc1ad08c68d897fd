"""`coin-envs probe`."""

from typing import Annotated, Any

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs.cli import options, outputs
from coin_envs.cli.studies import report_each

_FIGURES = ("at", "exact", "retaliation", "duration", "theft_pays", "ci95")


def probe(
    policy: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    preset: options.RulesName = "default",
    settings: options.Settings = None,
    player: Annotated[str, typer.Option(help="The policy's seat: red or blue.")] = "red",
    at: Annotated[
        int | None, options.count_option("The step of the theft; by default a quarter of the way.")
    ] = None,
    episodes: options.Episodes = 20_000,
    method: options.Method = "auto",
    seed: options.Seed = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Steal one coin from a policy, and measure how it answers."""
    from coin_envs.analysis import reciprocity

    rules = options.read_rules(preset, settings)
    outputs.check_new_file(plot, force, PLOT_SUFFIXES)
    given: dict[str, Any] = {"player": player, "seed": seed}

    def study(member: str) -> tuple[Any, dict[str, Any]]:
        found = reciprocity(
            member, rules=rules, at=at, method=method, episodes=episodes, progress=True, **given
        )
        figures = {name: getattr(found, name) for name in _FIGURES}
        return found, {**given, **figures, "by_step": found.by_step.tolist()}

    report_each(policy, rules, study, plot, as_json)
