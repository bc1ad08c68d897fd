"""`coin-envs record`."""

from pathlib import Path
from typing import Annotated

import typer

from coin_envs._support.files import user_path
from coin_envs._support.tables import printable
from coin_envs.cli import options, outputs
from coin_envs.core.presets import describe
from coin_envs.core.rules import SEATS


def record(
    red: Annotated[str, typer.Argument(help=options.POLICY_HELP)],
    others: Annotated[
        list[str],
        typer.Argument(metavar="BLUE...", help="The others. The last fills the remaining seats."),
    ],
    path: Annotated[Path, typer.Argument(help="The dataset's folder.")],
    preset: options.RulesName = None,
    settings: options.Settings = None,
    episodes: Annotated[
        int | None, options.count_option("Episodes to record: a million, or fewer in larger games.")
    ] = None,
    shard_size: Annotated[int | None, options.count_option("The most episodes in a shard.")] = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a dataset that is there.")
    ] = False,
) -> None:
    """Record policies' play as a dataset. The same command resumes one that stopped."""
    from coin_envs import datasets

    words = [red, *others]
    rules, path = options.read_rules(preset, settings, words), user_path(path)
    data = datasets.record(
        path,
        *(options.read_policy(word, rules) for word in words),
        episodes=episodes,
        rules=rules,
        seed=seed,
        shard_size=shard_size,
        overwrite=force,
    )
    if as_json:
        seated = zip(SEATS[: rules.players], words + words[-1:] * rules.players, strict=False)
        given = {**dict(seated), "rules": rules.to_dict(), "seed": seed}
        outputs.print_json({**given, "episodes": len(data), "path": str(data.path)})
    else:
        print(f"Recorded {len(data):,} episode(s) under {describe(rules)} in {printable(path)}")
