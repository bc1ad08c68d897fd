"""`coin-envs record`."""

from pathlib import Path
from typing import Annotated

import typer

from coin_envs._support.files import user_path
from coin_envs._support.tables import printable
from coin_envs.cli import options, outputs
from coin_envs.core.presets import describe


def record(
    red: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    blue: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    path: Annotated[Path, typer.Argument(help="The dataset's folder.")],
    preset: options.RulesName = None,
    settings: options.Settings = None,
    episodes: Annotated[int, options.count_option("Episodes to record.")] = 1_000_000,
    shard_size: Annotated[int, options.count_option("The most episodes in a shard.")] = 100_000,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a dataset that is there.")
    ] = False,
) -> None:
    """Record two policies' play as a dataset. The same command resumes one that stopped."""
    from coin_envs import datasets

    rules, path = options.read_rules(preset, settings, [red, blue]), user_path(path)
    data = datasets.record(
        path,
        options.read_policy(red, rules),
        options.read_policy(blue, rules),
        episodes=episodes,
        rules=rules,
        seed=seed,
        shard_size=shard_size,
        overwrite=force,
    )
    if as_json:
        given = {"red": red, "blue": blue, "rules": rules.to_dict(), "seed": seed}
        outputs.print_json({**given, "episodes": len(data), "path": str(data.path)})
    else:
        print(f"Recorded {len(data):,} episode(s) under {describe(rules)} in {printable(path)}")
