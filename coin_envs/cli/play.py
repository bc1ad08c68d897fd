"""`coin-envs play`."""

from pathlib import Path
from typing import Annotated

import typer

from coin_envs.cli import options, outputs
from coin_envs.core.presets import describe


def play(
    red: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    blue: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    rules: options.RulesName = "default",
    settings: options.Settings = None,
    episodes: options.Episodes = 100_000,
    method: options.Method = "sample",
    seed: options.Seed = 0,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the first episode.")
    ] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Play two policies against each other."""
    from coin_envs.analysis import evaluate
    from coin_envs.analysis.outcome import outcome_json, outcome_table
    from coin_envs.policies.episodes import rollout
    from coin_envs.render.gif import check_frames

    game = options.read_rules(rules, settings)
    options.check_new_file(gif, force)
    if gif is not None:
        check_frames(game)
    outcome = evaluate(
        red, blue, rules=game, method=method, episodes=episodes, seed=seed, progress=True
    )
    if as_json:
        given = {"red": red, "blue": blue, "rules": game.to_dict(), "seed": seed}
        options.print_json({**given, **outcome_json(outcome)})
    else:
        played = "Solved" if outcome.exact else f"{episodes:,} episode(s)"
        print(f"{played} under {describe(game)}")
        print(outcome_table(outcome, (f"red: {red}", f"blue: {blue}")))
    if gif is not None:
        rollout(red, blue, episodes=1, rules=game, seed=seed).save_gif(outputs.with_folder(gif))
