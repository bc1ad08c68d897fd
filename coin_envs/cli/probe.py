"""`coin-envs probe`."""

from pathlib import Path
from typing import Annotated

import typer

from coin_envs._support.suffixes import PLOT_SUFFIXES
from coin_envs.cli import options, outputs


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
    plot: Annotated[Path | None, options.path_option("Save a picture.")] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Steal one coin from a policy, and measure how it answers."""
    from coin_envs.analysis import reciprocity
    from coin_envs.analysis.outcome import without_nan
    from coin_envs.policies.folders import seed_folders

    rules, members = options.read_rules(preset, settings), seed_folders(policy) or [policy]
    outputs.check_new_file(plot, force, PLOT_SUFFIXES)
    if plot is not None and len(members) > 1:
        raise ValueError(f"--plot draws one policy; name one seed, such as {members[0]}")
    options.note_other_rules([policy], rules)
    records = []
    for member in members:
        found = reciprocity(
            member,
            rules=rules,
            player=player,
            at=at,
            method=method,
            episodes=episodes,
            seed=seed,
            progress=True,
        )
        names = ("at", "exact", "retaliation", "duration", "theft_pays", "ci95")
        figures = without_nan({name: getattr(found, name) for name in names})
        given = {"policy": str(member), "player": player, "rules": rules.to_dict(), "seed": seed}
        records.append({**given, **figures, "by_step": found.by_step.tolist()})
        if not as_json:
            print(found, end="\n" if member == members[-1] else "\n\n")
        if plot is not None:
            outputs.save_plot(found.plot(), plot)
    if as_json:
        outputs.print_json(records[0] if members == [policy] else records)
