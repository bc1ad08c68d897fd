"""Carry out plans: update after update, with checkpoints, a callback and saves."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from coin_envs._support.extras import require
from coin_envs._support.progress import progress_bar
from coin_envs.core.streams import check_seed
from coin_envs.learn.exact.loop import ExactTrainer
from coin_envs.learn.plan import Plan, Row, Trainer, Weights
from coin_envs.learn.records import describe_plan
from coin_envs.learn.result import Checkpoint, TrainResult
from coin_envs.learn.runs import Progress, RunFolder, check_other_seeds
from coin_envs.learn.saving import policy_suffix

Callback = Callable[[Row], Any]


def claim_folders(
    plan: Plan,
    path: Path,
    seeds: Sequence[int] | None,
    file_format: str = "auto",
    force: bool = False,
) -> dict[int, RunFolder]:
    """Return each seed's folder, which without `seeds` is `path` itself.

    All are checked before any is changed. All are then marked as unfinished, so that a group that
    is stopped between two seeds is not taken for a whole one.
    """
    with _torch_state(plan):
        trainer = _trainer(plan)
        _checkpoint_updates(plan, trainer)
        policies = zip(plan.learners, trainer.policies(trainer.weights()), strict=True)
        files = [f"{name}.{policy_suffix(policy, plan, file_format)}" for name, policy in policies]
        described = describe_plan(plan) | {"files": files}
    paths = {plan.seed: path} if seeds is None else {seed: path / f"seed-{seed}" for seed in seeds}
    folders = {seed: RunFolder(each, described | {"seed": seed}) for seed, each in paths.items()}
    if seeds is not None:
        check_other_seeds(path, list(folders.values()))
    for folder in folders.values():
        folder.check(force)
    for folder in folders.values():
        folder.claim(force)
    return folders


def check_seeds(seeds: Any) -> list[int]:
    """Return some seeds as a list, and refuse one that is empty or has a seed twice."""
    if not hasattr(seeds, "__iter__"):
        raise TypeError(f"seeds must be several seeds, such as range(3); got {seeds!r}")
    checked = [*map(check_seed, seeds)]
    if not checked or len(set(checked)) < len(checked):
        raise ValueError(f"seeds must hold at least one seed, and none twice; got {checked}")
    return checked


def run_seeds(
    plan: Plan,
    folders: Mapping[int, RunFolder | None],
    *,
    callback: Callable[[int, Row], Any] | None,
    executor: Executor | None,
    progress: bool,
) -> Iterator[TrainResult]:
    """Run the plan for each seed, and yield the results as they are finished."""
    jobs = [
        partial(_run, replace(plan, seed=seed), folder, callback and partial(callback, seed))
        for seed, folder in folders.items()
    ]
    futures = []
    try:
        if executor is None:
            yield from (job(progress) for job in jobs)
            return
        futures += [executor.submit(job, False) for job in jobs]
        with progress_bar("seeds" if progress else None, len(jobs)) as advance:
            for future in as_completed(futures):
                advance()
                yield future.result()
    except Exception:
        # A call that fails at once will be corrected, and its folders must not refuse it then.
        claimed = [folder for folder in folders.values() if folder is not None]
        if not any(folder.begun for folder in claimed):
            for folder in claimed:
                folder.release()
        raise
    finally:
        for future in futures:
            future.cancel()


def _run(plan: Plan, folder: RunFolder | None, callback: Callback | None, bar: bool) -> TrainResult:
    with _torch_state(plan), folder.opened() if folder else nullcontext(Progress()) as progress:
        trainer = _trainer(plan)
        if progress.weights is None:
            progress = _train(plan, trainer, progress, folder, callback, bar)
        result = _result(plan, trainer, progress)
        if folder is not None and not folder.finished:
            folder.finish(result)
    return result


def _train(
    plan: Plan,
    trainer: Trainer,
    saved: Progress,
    folder: RunFolder | None,
    callback: Callback | None,
    bar: bool,
) -> Progress:
    """Go on from `saved` to the end. Whatever stops that, the last whole episode is saved."""
    if saved.state is not None:
        trainer.restore(saved.state)
    history, checkpoints, seconds = [*saved.history], [*saved.checkpoints], saved.seconds
    marks, total = _checkpoint_updates(plan, trainer), trainer.count(trainer.updates)

    def progress(**more: Any) -> Progress:
        return Progress(history=[*history], checkpoints=[*checkpoints], seconds=seconds, **more)

    try:
        with progress_bar(
            ("updates" if plan.exact else "steps") if bar else None, total
        ) as advance:
            advance(trainer.count(trainer.done))
            while trainer.done < trainer.updates:
                began = time.perf_counter()
                history += (rows := trainer.update())
                seconds += time.perf_counter() - began
                count = trainer.count(trainer.done)
                if trainer.done in marks:
                    checkpoints.append((count, trainer.weights()))
                    if folder is not None:
                        folder.save_copy(count, trainer.policies(checkpoints[-1][1]))
                if folder is not None and (state := trainer.state()) is not None:
                    saved = progress(state=state)
                    folder.save_if_due(saved)
                for row in rows if callback else ():
                    callback(dict(row))  # type: ignore[misc]
                advance(count - trainer.count(trainer.done - 1))
    except BaseException as error:
        if folder is not None and saved.state is not None:
            folder.save(saved)
            if isinstance(error, KeyboardInterrupt):
                trainer.restore(saved.state)
                folder.save_copy(None, trainer.policies(trainer.weights()))
        raise
    saved = progress(weights=trainer.weights())
    if folder is not None:
        folder.save(saved)
    return saved


def _result(plan: Plan, trainer: Trainer, progress: Progress) -> TrainResult:
    def pair(weights: list[Weights]) -> Checkpoint:
        seats = trainer.policies(weights)
        seats += [] if plan.opponent is None else [plan.opponent] * (plan.rules.players - 1)
        return Checkpoint(seats[0], seats[1], plan.learners, tuple(seats))

    last, (red, *blue) = pair(progress.weights or []), plan.methods
    checkpoints = {count: pair(weights) for count, weights in progress.checkpoints[:-1]}
    return TrainResult(
        red=last.red,
        blue=last.blue,
        seats=last.seats,
        history=progress.history,
        checkpoints=checkpoints | {count: last for count, _ in progress.checkpoints[-1:]},
        rules=plan.rules,
        learners=plan.learners,
        algorithm=(red.name, blue[0].name) if blue else red.name,
        settings=dict(vars(red.settings)),
        blue_settings=dict(vars(blue[0].settings)) if blue else None,
        seed=plan.seed,
        seconds=progress.seconds,
    )


def _checkpoint_updates(plan: Plan, trainer: Trainer) -> set[int]:
    """The updates after which a checkpoint is taken."""
    if plan.checkpoints > trainer.updates:
        raise ValueError(
            f"checkpoints={plan.checkpoints} is more than the run's {trainer.updates} updates"
        )
    return {(k + 1) * trainer.updates // plan.checkpoints for k in range(plan.checkpoints)}


def _trainer(plan: Plan) -> Trainer:
    if plan.exact:
        return ExactTrainer(plan)
    from coin_envs.learn.sampled.loop import SampledTrainer

    return SampledTrainer.of(plan)


def _torch_state(plan: Plan) -> AbstractContextManager[None]:
    if plan.exact and all(method.name != "exact_shaper" for method in plan.methods):
        return nullcontext()
    require("torch", "torch")
    from coin_envs.learn.torch_state import torch_for_training

    return torch_for_training(plan.threads)
