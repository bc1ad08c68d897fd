"""`run`: drive an objective through a whole study."""

import logging
import math
import os
import re
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent import futures
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Literal

from coin_envs._support.checks import check_int
from coin_envs._support.progress import progress_bar
from coin_envs._support.tables import printable
from coin_envs.trials.journal import open_journal, study_header
from coin_envs.trials.runner import PATIENCE, JournaledRunner
from coin_envs.trials.searchers import GridSearch, RandomSearch, optuna_study, unwrapped
from coin_envs.trials.study import Study, last_line
from coin_envs.trials.trial import Trial, copied, flatten, snapshot

Objective = Callable[[dict[str, Any]], Any]
_Work = Generator[tuple[Trial, Iterable[Any]], None, None]

_logger = logging.getLogger(__name__)

# Ray's errors for a dead worker. Any other error of an executor is not blamed on the trial.
_WORKER_DIED = {"NodeDiedError", "OutOfMemoryError", "WorkerCrashedError"}


def run(
    objective: Objective,
    search_alg: Any,
    *,
    num_trials: int | Literal["auto"] | None = "auto",
    metric: str = "loss",
    mode: str = "min",
    scheduler: Any = None,
    journal: str | os.PathLike[str] | None = None,
    executor: futures.Executor | None = None,
    max_concurrent: int | None = None,
    progress: bool = True,
) -> Study:
    """Evaluate an objective on the configs that a searcher suggests.

    A trial that raises is recorded with its traceback, and the other trials go on.

    Args:
        objective: A function of a config. It returns a dict of metrics, or yields one for each
            iteration.
        search_alg: A `RandomSearch`, a `GridSearch`, or a searcher of Ray Tune or FLAML.
        num_trials: How many trials to run, failed ones included. By default a whole grid, or 20
            with any other searcher. With `None`, until the searcher has no more configs.
        metric: The key of the result to optimize. "eval/loss" names a key in a nested dict.
        mode: "min" or "max".
        scheduler: A scheduler of Ray Tune, which stops poor trials early.
        journal: A file that records the study, so that the same call resumes it after a crash.
        executor: Runs whole trials in parallel. It cannot be combined with a scheduler.
        max_concurrent: How many trials run on the executor at once. By default, one per worker.
        progress: Whether to show a bar on standard error when this takes long.

    Returns:
        A `Study` of all the trials that have ended, those from the journal included.

    Raises:
        ValueError: If a result lacks the metric, or the journal is damaged, in use or another
            study's.
        TypeError: If the objective gives something other than a dict, or a metric is not a number,
            or a journal cannot compare an object in the space.
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function of a config, got {objective!r}")
    limit = _limit(num_trials, unwrapped(search_alg))
    width = _width(executor, max_concurrent, scheduler)
    runner = JournaledRunner(search_alg, scheduler, metric, mode)
    wanted = getattr(unwrapped(search_alg), "metric", None) or []
    metrics = [metric, *([wanted] if isinstance(wanted, str) else wanted)]

    def header() -> dict[str, Any]:
        goal = {"metric": metric, "mode": runner._mode}
        return goal | study_header(objective, search_alg, scheduler)

    with ExitStack() as stack:
        if journal is not None:
            runner.resume(stack.enter_context(open_journal(journal, header)))
        stack.callback(runner.abandon)
        kept = runner.count_ended()
        total = None if limit == math.inf else max(int(limit), kept)
        advance = stack.enter_context(progress_bar("trials" if progress else None, total))
        advance(kept)
        if executor is None:
            work = _in_turn(runner, limit, partial(_reports, objective, metrics))
        else:
            call = partial(executor.submit, partial(_whole_trial, objective, metrics))
            work = _side_by_side(runner, limit, call, width, partial(advance, 0))
        for trial, reports in stack.enter_context(closing(work)):
            _feed(runner, trial, reports, partial(advance, 0))
            advance()
        trials = [trial for trial in runner.get_trials() if trial.is_finished()]
    if len(trials) < limit and not runner.finished:
        _logger.warning(
            "the study ends after %d trials: the searcher had no config %d times in a row",
            len(trials),
            PATIENCE,
        )
    return Study(trials, metric, runner._mode)


def _in_turn(runner: JournaledRunner, limit: float, reports: Callable[..., Any]) -> _Work:
    """Start trials one after another until `limit` have ended, and yield each with its reports."""
    while runner.count_ended() < limit and (trial := runner.next_trial()) is not None:
        with closing(reports(trial.config)) as stream:
            yield trial, stream


def _side_by_side(
    runner: JournaledRunner, limit: float, submit: Callable[..., Any], width: int, tick: Callable
) -> _Work:
    """The same with up to `width` trials on an executor, in the order in which they end."""
    running: dict[futures.Future[Any], Trial] = {}
    try:
        while True:
            room = min(width, limit - runner.count_ended())
            while len(running) < room and (trial := runner.next_trial()) is not None:
                running[submit(trial.config)] = trial
            if not running:
                return
            while not (done := [future for future in running if future.done()]):
                tick()
                futures.wait(running, 0.2, futures.FIRST_COMPLETED)
            # Good trials go on record before an executor's error ends the study.
            for future in sorted(done, key=lambda f: f.cancelled() or bool(f.exception())):
                died = type(error := future.exception()).__name__ in _WORKER_DIED
                failure = f"{error}\n{type(error).__name__}: the trial's worker died"
                yield running.pop(future), [failure] if died else future.result()
    finally:
        for future in running:
            future.cancel()


def _feed(runner: JournaledRunner, trial: Trial, reports: Iterable[Any], tick: Callable) -> None:
    """Pass a trial's reports to the runner until either of them ends the trial."""
    for report in reports:
        if isinstance(report, str):
            reason = printable(last_line(report))
            if not runner.count_ended():
                _check_lost_constant(runner._searcher, trial.config, reason)
            runner.stop_trial(trial, report)
            _logger.warning("trial %s failed: %s", trial.trial_id, reason)
        else:
            runner.process_trial_result(trial, report)
        if trial.status != Trial.RUNNING:
            break
        tick()
    runner.stop_trial(trial)


def _reports(objective: Objective, metrics: list[str], config: dict[str, Any]) -> Generator:
    """Yield the objective's results, checked and timed, and last its traceback if it raises."""
    start, output, checking = time.perf_counter(), None, False
    try:
        output = objective(copied(config))
        for result in output if isinstance(output, Iterator) else [output]:
            checking = True
            result = _checked(result, metrics)
            checking = False
            result.setdefault("time_total_s", time.perf_counter() - start)
            yield result
    except Exception:
        if checking:  # every later trial would make the same mistake
            raise
        yield traceback.format_exc()  # as text, since not every exception can be pickled
    finally:
        if isinstance(output, Generator):
            try:
                output.close()  # a trial that is stopped early cleans up before the next starts
            except Exception:
                _logger.exception("a stopped trial failed to clean up")


def _whole_trial(objective: Objective, metrics: list[str], config: dict[str, Any]) -> list[Any]:
    return list(_reports(objective, metrics, config))


def _checked(result: Any, metrics: list[str]) -> dict[str, Any]:
    """Return a copy of `result`, or raise if it lacks a number for one of the metrics."""
    if not isinstance(result, Mapping):
        raise TypeError(
            f"the objective must return or yield a dict such as {{{metrics[0]!r}: 0.5}}, "
            f"got {result!r}"
        )
    flat = flatten(result := snapshot(result))
    for metric in metrics:
        if metric not in flat and metric not in ("training_iteration", "time_total_s"):
            whose = "" if metric == metrics[0] else " that the searcher was given"
            raise ValueError(f"a result lacks the metric {metric!r}{whose}; its keys are {[*flat]}")
        if not isinstance(flat.get(metric, 0), int | float):
            raise TypeError(f"the metric {metric!r} must be one number, got {flat[metric]!r}")
    return result


def _check_lost_constant(searcher: Any, config: dict[str, Any], error: str) -> None:
    """Raise if the last line of a traceback suggests that `OptunaSearch` dropped a constant."""
    missing = re.fullmatch(r"KeyError: '(.*)'", error)
    if missing and missing[1] not in config and optuna_study(searcher) is not None:
        raise ValueError(
            f"the objective raised {error}, and its config holds only {list(flatten(config))}. "
            "OptunaSearch drops the constants of a space; write one as tune.choice([value])"
        )


def _limit(num_trials: Any, searcher: Any) -> float:
    if num_trials == "auto":
        num_trials = None if isinstance(searcher, GridSearch) else 20
    if num_trials is None and isinstance(searcher, RandomSearch):
        raise ValueError("a RandomSearch never ends, so num_trials cannot be None")
    limit = math.inf if num_trials is None else check_int("num_trials", num_trials, 1)
    return min(limit, searcher._size or 0) if isinstance(searcher, GridSearch) else limit


def _width(executor: Any, max_concurrent: int | None, scheduler: Any) -> int:
    if executor is None:
        if max_concurrent is not None:
            raise ValueError("max_concurrent needs an executor, such as ProcessPoolExecutor()")
        return 1
    if not isinstance(executor, futures.Executor):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
    if scheduler is not None:
        raise ValueError(
            "a scheduler cannot stop trials that run whole on an executor; leave one of them out, "
            "or give the same objective to Ray Tune (ray.tune.Tuner), which does both"
        )
    if max_concurrent is None:
        return getattr(executor, "_max_workers", None) or os.cpu_count() or 1
    return check_int("max_concurrent", max_concurrent, 1)
