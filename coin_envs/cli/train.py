"""`coin-envs train`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from coin_envs._support.tables import printable
from coin_envs.cli import options
from coin_envs.core.presets import describe

Opponent = Annotated[
    str | None,
    typer.Option(metavar="POLICY", help=f"{options.POLICY_HELP} Without one, both players learn."),
]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
PARAM_NAMES = (
    "network (mlp, gru), hidden, num_envs, horizon, epochs, minibatch, lr, discount, gae_lambda, "
    "entropy, clip"
)


def train(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="For the policies and the learning curve.")
    ] = Path("trained"),
    opponent: Opponent = None,
    rules: options.RulesName = "default",
    settings: options.Settings = None,
    steps: Annotated[int, options.count_option("Steps to train for.")] = 2_000_000,
    params: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="NAME=VALUE", help=f"Repeatable: {PARAM_NAMES}."),
    ] = None,
    file_format: Annotated[
        str, typer.Option("--format", help="npz, onnx, or auto for npz where a table will do.")
    ] = "auto",
    device: Device = "cpu",
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Train both players with PPO, or red against an opponent, and save them."""
    from coin_envs import learn
    from coin_envs.analysis.outcome import outcome_json, outcome_table
    from coin_envs.learn import saving
    from coin_envs.learn.result import score
    from coin_envs.learn.sampled.settings import make_settings

    game = options.read_rules(rules, settings)
    chosen = make_settings(read_params(params, read_value))
    files = saving.plan_files(out, game, chosen, opponent is None, file_format)
    _check_folder(out, list(files.values()), force)
    result = learn.train(
        game, opponent=opponent, steps=steps, seed=seed, device=device, **vars(chosen)
    )
    out.mkdir(parents=True, exist_ok=True)
    saving.write_files(result, files)
    outcome = score(result, seed)
    played, paths = result.history[-1]["steps"], {name: str(path) for name, path in files.items()}
    if as_json:
        given = {"rules": game.to_dict(), "opponent": opponent, "seed": seed}
        run = {"settings": result.settings, "steps": played, "seconds": result.seconds}
        options.print_json({**given, **run, "files": paths, **outcome_json(outcome)})
    else:
        print(f"{played:,} steps in {result.seconds:.1f} s under {describe(game)}")
        print(outcome_table(outcome, ("red", f"blue: {opponent}" if opponent else "blue")))
        print(printable(f"Saved {', '.join(paths.values())}"))


def read_params(params: list[str] | None, read: Callable[[str], Any]) -> dict[str, Any]:
    """What `--param` gives, with each value as `read` takes it."""
    return options.read_pairs("--param", "NAME", params, lambda _, text: read(text))


def read_value(text: str) -> Any:
    """A count as `--steps` takes it, or else a value as `--set` does."""
    try:
        return text if text.startswith("0,") else options.whole_number(text)
    except typer.BadParameter:
        return options._value(text)


def _check_folder(folder: Path, files: list[Path], force: bool) -> None:
    """Refuse now what could not be written after training, and leave no trace."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file; --out takes a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ValueError(f"cannot write in {nearest}: {error.strerror}") from None
    for path in files if nearest == folder else ():
        options.check_new_file(path, force)
