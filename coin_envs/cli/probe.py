"""`coin-envs probe`."""

from typing import Annotated, Any

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs.cli import options, outputs
from coin_envs.cli.studies import report_each

_FIGURES = ("player", "at", "exact", "retaliation", "duration", "theft_pays", "ci95")


def probe(
    policy: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    preset: options.RulesName = None,
    settings: options.Settings = None,
    player: Annotated[
        str | None, typer.Option(help="The policy's seat; by default its own, or else red.")
    ] = None,
    at: Annotated[
        int | None, options.count_option("The step of the theft; by default a quarter of the way.")
    ] = None,
    episodes: options.Episodes = None,
    method: options.Method = "auto",
    seed: options.Seed = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Steal one coin from a policy, and measure how it answers."""
    from coin_envs.analysis import reciprocity

    rules = options.read_rules(preset, settings, [policy])
    outputs.check_new_file(plot, force, PLOT_SUFFIXES)
    given: dict[str, Any] = {"player": player, "at": at, "method": method, "episodes": episodes}

    def study(member: str) -> tuple[Any, dict[str, Any]]:
        agent = options.read_policy(member, rules)
        found = reciprocity(agent, rules=rules, seed=seed, progress=True, **given)
        figures = {name: getattr(found, name) for name in _FIGURES}
        return found, {"seed": seed, **figures, "by_step": found.by_step.tolist()}

    report_each(policy, rules, study, plot, as_json)
