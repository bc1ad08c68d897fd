"""`coin-envs league`."""

from pathlib import Path
from typing import Annotated

import typer

from coin_envs.cli import options, outputs


def league(
    policies: Annotated[list[str] | None, typer.Argument(help=options.POLICY_HELP)] = None,
    rules: options.RulesName = "default",
    settings: options.Settings = None,
    episodes: options.Episodes = 100_000,
    method: options.Method = "auto",
    seed: options.Seed = 0,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a picture.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Save all pairs.")] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Play every ordered pair of policies; by default, of the scripts."""
    from coin_envs import analysis
    from coin_envs.analysis.standings import league_json

    game = options.read_rules(rules, settings)
    outputs.check_new_file(plot, force, outputs.PLOT_SUFFIXES)
    options.check_new_file(csv, force)
    if plot is not None and csv is not None and plot.resolve() == csv.resolve():
        raise ValueError(f"--plot and --csv both name {plot}")
    table = analysis.league(
        policies or None, rules=game, method=method, episodes=episodes, seed=seed
    )
    print(league_json(table) if as_json else table)
    if csv is not None:
        table.to_csv(outputs.with_folder(csv))
    if plot is not None:
        table.plot().savefig(outputs.with_folder(plot), dpi=120)
