"""`run`: drive an objective through a whole study."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from contextlib import ExitStack, closing
from typing import Any

from coin_envs._support.checks import check_int
from coin_envs._support.progress import progress_bar
from coin_envs._support.tables import printable
from coin_envs.trials.borrowed import identity, searcher_metrics, unwrapped
from coin_envs.trials.journal import open_journal
from coin_envs.trials.objective import Failure, Objective, mistake, reports, whole_trial
from coin_envs.trials.optuna_search import check_lost_constant
from coin_envs.trials.resume import PATIENCE, JournaledRunner
from coin_envs.trials.searchers import GridSearch, RandomSearch
from coin_envs.trials.study import Study, last_line
from coin_envs.trials.trial import Trial

_logger = logging.getLogger(__name__)

# Ray's errors for a dead worker. Any other error of an executor is not blamed on the trial.
_WORKER_DIED = {"NodeDiedError", "OutOfMemoryError", "WorkerCrashedError"}


def run(
    objective: Objective,
    search_alg: Any,
    *,
    num_trials: int | None = 20,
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
        num_trials: How many trials to run, failed ones included. With `None`, the study runs until
            the searcher has no more configs.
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
        TypeError: If the objective gives something other than a dict, or a metric is not a number.
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function of a config, got {objective!r}")
    limit = _limit(num_trials, search_alg)
    width = _width(executor, max_concurrent, scheduler)
    runner = JournaledRunner(search_alg, scheduler, metric, mode)
    metrics = [metric, *searcher_metrics(search_alg)]
    with ExitStack() as stack:
        if journal is not None:
            study = {"metric": metric, "mode": runner._mode, **identity(search_alg, scheduler)}
            runner.resume(stack.enter_context(open_journal(journal, study)))
        stack.callback(runner.abandon)
        kept = runner.count_ended()
        total = None if limit == math.inf else max(int(limit), kept)
        advance = stack.enter_context(progress_bar("trials" if progress else None, total))
        advance(kept)
        loop = _Loop(runner, objective, metrics, limit, advance)
        if executor is None:
            loop.in_turn()
        else:
            loop.side_by_side(executor, width)
        trials = [trial for trial in runner.get_trials() if trial.is_finished()]
    if len(trials) < limit and not runner.finished:
        _logger.warning(
            "the study ends after %d trials: the searcher had no config %d times in a row",
            len(trials),
            PATIENCE,
        )
    return Study(trials, metric, runner._mode)


class _Loop:
    """Starts trials and feeds their reports to the runner, until `limit` have ended."""

    def __init__(
        self,
        runner: JournaledRunner,
        objective: Objective,
        metrics: Sequence[str],
        limit: float,
        advance: Callable[..., None],
    ) -> None:
        self.runner, self.objective, self.metrics = runner, objective, metrics
        self.limit, self.advance = limit, advance

    def in_turn(self) -> None:
        while (trial := self._next(0)) is not None:
            with closing(reports(self.objective, trial.config)) as stream:
                self._feed(trial, stream)

    def side_by_side(self, executor: futures.Executor, width: int) -> None:
        running: dict[futures.Future[Any], Trial] = {}
        try:
            while True:
                while len(running) < width and (trial := self._next(len(running))) is not None:
                    call = (self.objective, trial.config, self.metrics)
                    running[executor.submit(whole_trial, *call)] = trial
                if not running:
                    return
                while not (done := [future for future in running if future.done()]):
                    self.advance(0)
                    futures.wait(running, 0.2, futures.FIRST_COMPLETED)
                # Good trials go on record before an executor's error ends the study.
                for future in sorted(done, key=lambda f: f.cancelled() or bool(f.exception())):
                    self._feed(running.pop(future), _collect(future))
        finally:
            for future in running:
                future.cancel()

    def _next(self, running: int) -> Trial | None:
        has_room = self.runner.count_ended() + running < self.limit
        return self.runner.next_trial() if has_room else None

    def _feed(self, trial: Trial, stream: Iterable[Any]) -> None:
        for report in stream:
            if (error := mistake(report, self.metrics)) is not None:
                raise error
            if isinstance(report, Failure):
                reason = printable(last_line(report.traceback))
                if not self.runner.count_ended():
                    check_lost_constant(unwrapped(self.runner._searcher), trial.config, reason)
                self.runner.stop_trial(trial, report.traceback)
                _logger.warning("trial %s failed: %s", trial.trial_id, reason)
            else:
                self.runner.process_trial_result(trial, report)
            if trial.status != Trial.RUNNING:
                break
            self.advance(0)
        self.runner.stop_trial(trial)
        self.advance()


def _collect(future: futures.Future[Any]) -> list[Any]:
    error = future.exception()
    if type(error).__name__ in _WORKER_DIED:
        return [Failure(f"{error}\n{type(error).__name__}: the trial's worker died")]
    return future.result()


def _limit(num_trials: int | None, searcher: Any) -> float:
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
