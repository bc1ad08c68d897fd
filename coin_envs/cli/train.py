"""`coin-envs train`."""

import inspect
import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coin_envs._support.checks import check_int, check_name
from coin_envs._support.extras import require
from coin_envs._support.files import user_path
from coin_envs._support.tables import printable
from coin_envs.cli import options, outputs, values
from coin_envs.core.presets import describe
from coin_envs.core.rules import seat_names

if TYPE_CHECKING:
    from coin_envs.learn import TrainResult

Opponent = Annotated[
    str | None,
    typer.Option(metavar="POLICY", help=f"{options.POLICY_HELP} Without one, all players learn."),
]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
ALGORITHM_NAMES = "ppo, adalign, loqa, exact_adalign, exact_naive, exact_lola, exact_shaper"
PARAM_NAMES = (
    "network (mlp, gru, events), hidden, state_size, num_envs, horizon, restart_every, optimizer, "
    "lr, discount, gae_lambda, entropy, epochs, minibatch, clip"
)
_PARAM_HELP = (
    f"Change a setting; repeatable. PPO has {PARAM_NAMES}. The exact learners have memory and "
    "updates, among others; the manual lists each algorithm's."
)


def _text(metavar: str, help_text: str, *flag: str) -> Any:
    return typer.Option(*flag, metavar=metavar, help=help_text)


def train(
    out: Annotated[
        Path, options.path_option("Keeps the run. The same command resumes it.", "FOLDER")
    ] = Path("trained"),
    algorithm: Annotated[
        str, _text("NAME[,NAME]", f"{ALGORITHM_NAMES}; or red's and blue's.")
    ] = "ppo",
    opponent: Opponent = None,
    preset: options.RulesName = None,
    settings: options.Settings = None,
    steps: Annotated[
        int | None, options.count_option("Steps to train for; for PPO, 2,000,000 by default.")
    ] = None,
    params: Annotated[list[str] | None, _text("NAME=VALUE", _PARAM_HELP, "--param")] = None,
    blue_params: Annotated[
        list[str] | None, _text("NAME=VALUE", "The same for blue's algorithm.", "--blue-param")
    ] = None,
    reward: Annotated[
        str | None, _text("NAME:VALUES", "prosocial:WEIGHT, or inequity:ALPHA,BETA,DECAY.")
    ] = None,
    checkpoints: Annotated[int | None, options.count_option("Keep that many copies.")] = None,
    log: Annotated[
        bool, typer.Option("--log", help="Print each row of the history as JSON.")
    ] = False,
    file_format: Annotated[
        str, typer.Option("--format", help="npz, onnx, or auto for npz where a table will do.")
    ] = "auto",
    device: Device = "cpu",
    seed: options.Seed = 0,
    seeds: Annotated[
        str | None, _text("0,1,2", "Train each, into FOLDER/seed-0 and so on.")
    ] = None,
    workers: Annotated[int | None, options.count_option("Train that many seeds at once.")] = None,
    ray: Annotated[str | None, _text("ADDRESS", "Train the seeds on this Ray cluster.")] = None,
    as_json: options.AsJson = False,
    force: Annotated[bool, typer.Option("--force", help="Delete the run that is there.")] = False,
) -> None:
    """Train all players, or red against an opponent, and save them."""
    from coin_envs.learn import running
    from coin_envs.learn.plan import make_plan

    if seed and seeds is not None:
        raise ValueError("give either --seed or --seeds, not both")
    saved = user_path(opponent or "").resolve()
    if force and opponent and saved.exists() and saved.is_relative_to(out.resolve()):
        raise ValueError(f"--force would delete the opponent {opponent}; choose another --out")
    rules, names = options.read_rules(preset, settings, [opponent]), algorithm.split(",")
    plan = make_plan(
        rules,
        read_params(params, values.read_value),
        algorithm=names if len(names) > 1 else algorithm,
        blue_settings=read_params(blue_params, values.read_value),
        opponent=options.read_policy(opponent, rules),
        steps=steps,
        reward=reward and _read_reward(reward),
        checkpoints=checkpoints,
        seed=seed,
        device=device,
    )
    numbers = None if seeds is None else running.check_seeds(values.whole_numbers(seeds))
    reports = {}
    with _executor(workers, ray) as executor:
        folders = running.claim_folders(
            plan, outputs.check_folder(out), numbers, file_format, force
        )
        callback = _log if log else None
        try:
            for result in running.run_seeds(
                plan, folders, callback=callback, executor=executor, progress=not log
            ):
                reports[result.seed], text = _report(result, opponent, folders[result.seed].files)
                if not as_json:
                    print(text, flush=True)
        except KeyboardInterrupt:
            outputs.note(f"stopped; the same command{' without --force' * force} goes on in {out}")
            raise
    if as_json:
        outputs.print_json(
            {"runs": [reports[each] for each in numbers]} if numbers else reports[seed]
        )


def read_params(params: list[str] | None, read: Callable[[str], Any]) -> dict[str, Any]:
    """Return what `--param` gives, with each value as `read` takes it."""
    return options.read_pairs("--param", "NAME", params, lambda _, text: read(text))


def _read_reward(text: str) -> Any:
    from coin_envs.learn import rewards

    name, _, listed = text.replace("=", ":").partition(":")
    make = getattr(rewards, check_name("reward", name, rewards.__all__))
    numbers, wanted = (
        [each for each in listed.split(",") if each],
        inspect.signature(make).parameters,
    )
    if len(numbers) != len(wanted):
        raise ValueError(f"--reward takes {make.__name__}:{','.join(wanted).upper()}, got {text!r}")
    return make(*map(values.number, numbers))


def _log(seed: int, row: dict[str, float]) -> None:
    """Print a row on standard error, where it stays out of the command's own JSON."""
    numbers = {name: value if value == value else None for name, value in row.items()}
    print(json.dumps({"seed": seed, **numbers}), file=sys.stderr, flush=True)


@contextmanager
def _executor(workers: int | None, address: str | None) -> Iterator[Executor | None]:
    """Yield what runs the seeds side by side, if anything does."""
    workers = None if workers is None else check_int("--workers", workers, 1)
    if address is not None:
        from coin_envs.futures import RayExecutor

        ray = require("ray", "tune")
        ray.init(address=address, ignore_reinit_error=True)
        try:
            yield RayExecutor(max_workers=workers)
        finally:
            ray.shutdown()  # which also ends this command's tasks
    elif workers is None or workers == 1:
        yield None
    else:
        before, context = (
            set(multiprocessing.active_children()),
            multiprocessing.get_context("spawn"),
        )
        with ProcessPoolExecutor(workers, context, initializer=_follow_parent) as pool:
            try:
                yield pool
            except BaseException:  # the pool would wait for its runs, which can resume from a save
                for worker in set(multiprocessing.active_children()) - before:
                    worker.terminate()
                raise


def _follow_parent() -> None:
    """Leave Ctrl-C to the command. If that is killed, end too, and so release the run's folder."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _report(
    result: "TrainResult", opponent: str | None, files: dict[str, Path]
) -> tuple[dict[str, Any], str]:
    """How a run went, as JSON values and as text."""
    from coin_envs.analysis.outcome import outcome_json, outcome_table
    from coin_envs.learn.result import length_of, score

    outcome, (unit, count) = score(result, result.seed), length_of(result)
    others = seat_names(result.rules)[1:]
    paths = {name: str(path) for name, path in files.items()}
    report = {
        "rules": result.rules.to_dict(),
        "algorithm": result.algorithm,
        "opponent": opponent,
        "seed": result.seed,
        "settings": result.settings,
        "blue_settings": result.blue_settings,
        unit: count,
        "seconds": result.seconds,
        "files": paths,
        **outcome_json(outcome),
    }
    lines = [
        f"{count:,} {unit} of {result.name} in {result.seconds:.1f} s under "
        f"{describe(result.rules)}, with seed {result.seed}",
        outcome_table(outcome, ("red", *(f"{c}: {opponent}" if opponent else c for c in others))),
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
        for player in result.learners
        if f"{player}_vs_defect" in last
    ]
