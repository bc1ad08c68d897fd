"""`coin-envs train`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.tables import printable
from coin_envs.cli import options, outputs, values
from coin_envs.core.presets import describe
from coin_envs.core.rules import PLAYERS
from coin_envs.core.streams import check_seed

if TYPE_CHECKING:
    from coin_envs.learn import TrainResult

Opponent = Annotated[
    str | None,
    typer.Option(metavar="POLICY", help=f"{options.POLICY_HELP} Without one, both players learn."),
]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
ALGORITHM_NAMES = "ppo, adalign, loqa, exact_adalign, exact_naive, exact_lola"
PARAM_NAMES = (
    "network (mlp, gru), hidden, num_envs, horizon, epochs, minibatch, lr, discount, gae_lambda, "
    "entropy, clip"
)
_PARAM_HELP = (
    f"Change a setting; repeatable. PPO has {PARAM_NAMES}. The exact learners have memory and "
    "updates, among others; the manual lists each algorithm's."
)


def train(
    out: Annotated[
        Path, options.path_option("For the policies and the learning curve.", "FOLDER")
    ] = Path("trained"),
    algorithm: Annotated[str, typer.Option(metavar="NAME", help=f"{ALGORITHM_NAMES}.")] = "ppo",
    opponent: Opponent = None,
    preset: options.RulesName = "default",
    settings: options.Settings = None,
    steps: Annotated[
        int | None, options.count_option("Steps to train for; for PPO, 2,000,000 by default.")
    ] = None,
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help=_PARAM_HELP)
    ] = None,
    file_format: Annotated[
        str, typer.Option("--format", help="npz, onnx, or auto for npz where a table will do.")
    ] = "auto",
    device: Device = "cpu",
    seed: options.Seed = 0,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="0,1,2", help="Train once for each, into FOLDER/seed-0 and so on."),
    ] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Train both players, or red against an opponent, and save them."""
    from coin_envs import learn
    from coin_envs._support.checks import check_name
    from coin_envs.learn import saving
    from coin_envs.learn.settings import ALGORITHMS, make_settings

    rules, given = options.read_rules(preset, settings), read_params(params, values.read_value)
    algorithm = check_name("algorithm", algorithm, ALGORITHMS)
    suffix = saving.policy_suffix(rules, algorithm, make_settings(algorithm, given), file_format)
    plans = {
        number: saving.plan_files(folder, suffix, opponent is None)
        for number, folder in _folders(out, seed, seeds).items()
    }
    for files in plans.values():
        outputs.check_folder(files["history"].parent)
        for path in files.values():
            outputs.check_new_file(path, force)
    options.note_other_rules([opponent], rules)
    task: dict[str, Any] = {
        "algorithm": algorithm,
        "opponent": opponent,
        "steps": steps,
        "device": device,
    }
    reports = []
    for number, files in plans.items():
        result = learn.train(rules, seed=number, **task, **given)
        saving.write_files(result, files)
        _note_older_policies(files, saving.SUFFIXES)
        report, text = _report(result, opponent, number, files)
        reports.append(report)
        if not as_json:
            print(text, flush=True)
    if as_json:
        outputs.print_json(reports[0] if seeds is None else {"runs": reports})


def read_params(params: list[str] | None, read: Callable[[str], Any]) -> dict[str, Any]:
    """Return what `--param` gives, with each value as `read` takes it."""
    return options.read_pairs("--param", "NAME", params, lambda _, text: read(text))


def _folders(out: Path, seed: int, seeds: str | None) -> dict[int, Path]:
    """The folder of each seed's run."""
    if seeds is None:
        return {seed: out}
    if seed:
        raise ValueError("give either --seed or --seeds, not both")
    return {check_seed(each): out / f"seed-{each}" for each in values.whole_numbers(seeds)}


def _note_older_policies(files: dict[str, Path], suffixes: tuple[str, ...]) -> None:
    """An earlier run's policy is never deleted, but it would be taken for part of this run."""
    folder = files["history"].parent
    for path in (folder / f"{player}.{suffix}" for player in PLAYERS for suffix in suffixes):
        if path.exists() and path not in files.values():
            outputs.note(f"{path} is from an earlier run; move it before you play {folder}")


def _report(
    result: "TrainResult", opponent: str | None, seed: int, files: dict[str, Path]
) -> tuple[dict[str, Any], str]:
    """How a run went, as JSON values and as text."""
    from coin_envs.analysis.outcome import outcome_json, outcome_table
    from coin_envs.learn.result import length_of, score

    outcome, (unit, count) = score(result, seed), length_of(result)
    paths = {name: str(path) for name, path in files.items()}
    report = {
        "rules": result.rules.to_dict(),
        "algorithm": result.algorithm,
        "opponent": opponent,
        "seed": seed,
        "settings": result.settings,
        unit: count,
        "seconds": result.seconds,
        "files": paths,
        **outcome_json(outcome),
    }
    lines = [
        f"{count:,} {unit} of {result.algorithm} in {result.seconds:.1f} s under "
        f"{describe(result.rules)}, with seed {seed}",
        outcome_table(outcome, ("red", f"blue: {opponent}" if opponent else "blue")),
        *_against_others(result),
        printable(f"Saved {', '.join(paths.values())}"),
    ]
    return report, "\n".join(lines)


def _against_others(result: "TrainResult") -> list[str]:
    """The exact learners' other figures. Without them, a robber can look like a reciprocator."""
    last = result.history[-1]
    return [
        f"{player} earns {last[f'{player}_vs_defect']:z.3f} against defect. Against it, cooperate "
        f"gets {last[f'{player}_cooperate_gets']:z.3f}, and a best responder "
        f"{last[f'{player}_best_response_gets']:z.3f}."
        for player in PLAYERS
        if f"{player}_vs_defect" in last
    ]
