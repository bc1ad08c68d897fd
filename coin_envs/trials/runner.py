"""Ask and tell: carry trials' results to a searcher and a scheduler."""

import time
import traceback
import uuid
from collections.abc import Mapping
from typing import Any

from coin_envs._support.checks import check_name
from coin_envs.trials.borrowed import prepare_scheduler, prepare_searcher
from coin_envs.trials.searchers import FINISHED
from coin_envs.trials.trial import Trial
from coin_envs.trials.values import copied, flatten


class BaseTrialRunner:
    """Keeps track of trials, and passes their results on to a searcher and a scheduler.

    The searcher is told of each trial's end exactly once.

    Args:
        search_alg: A searcher, with `suggest` and `on_trial_complete`.
        scheduler: A scheduler of Ray Tune, or `None`.
        metric: The key of the result to optimize. A searcher or scheduler that has none gets it.
        mode: "min" or "max". It is passed on in the same way.

    Raises:
        ValueError: If the searcher or scheduler has the opposite mode, or needs checkpoints.
    """

    def __init__(
        self, search_alg: Any, scheduler: Any = None, metric: str = "loss", mode: str = "min"
    ) -> None:
        if not isinstance(metric, str):
            raise TypeError(f"metric must be the name of one key in a result, got {metric!r}")
        self._metric, self._mode = metric, check_name("mode", mode, ("min", "max"))
        if scheduler is not None:
            prepare_scheduler(scheduler, metric, self._mode)
        prepare_searcher(search_alg, metric, self._mode)
        self._searcher, self._scheduler = search_alg, scheduler
        self._trials: dict[str, Trial] = {}
        self._live: dict[str, Trial] = {}

    def get_trials(self) -> list[Trial]:
        """Return every trial, in the order in which they were added."""
        return list(self._trials.values())

    def get_live_trials(self) -> list[Trial]:
        """Return the trials that have not ended."""
        return list(self._live.values())

    def add_trial(self, trial: Trial) -> None:
        """Add a new trial.

        Args:
            trial: A pending trial. Its id must be the one that you gave the searcher's `suggest`.

        Raises:
            ValueError: If the trial was already added or started.
        """
        if not isinstance(trial, Trial):
            raise TypeError(f"expected a Trial, such as Trial(config, trial_id); got {trial!r}")
        if trial.trial_id in self._trials or trial.status != Trial.PENDING:
            raise ValueError(f"trial {trial.trial_id} was already added or started")
        self._trials[trial.trial_id] = self._live[trial.trial_id] = trial
        self._tell_scheduler("on_trial_add", trial)

    def process_trial_result(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Record a result and pass it on. The scheduler may then end or pause the trial.

        Args:
            trial: One of this runner's trials. A paused trial is resumed. If it has ended, the
                result is ignored.
            result: A dict of metrics. It is copied.
        """
        self._check_own(trial)
        if not isinstance(result, Mapping):
            raise TypeError(f"a result must be a dict of metrics, got {result!r}")
        if trial.is_finished():
            return
        decision = self._report(trial, result)
        if decision == "STOP":
            self._end(trial, None, early=True)
        elif decision == "PAUSE":
            trial.status = Trial.PAUSED

    def stop_trial(self, trial: Trial, error: BaseException | str | None = None) -> None:
        """End a trial. Stopping it again does nothing.

        Args:
            trial: One of this runner's trials.
            error: An exception or a message, if the trial failed.
        """
        self._check_own(trial)
        if trial.is_finished():
            return
        if isinstance(error, BaseException):
            error = "".join(traceback.format_exception(error))
        text = None if error is None or error is False else str(error)
        self._end(trial, text, early=text is None and trial.status == Trial.PAUSED)

    def _check_own(self, trial: Trial) -> None:
        if not isinstance(trial, Trial):
            raise TypeError(f"expected a Trial, got {trial!r}")
        if self._trials.get(trial.trial_id) is not trial:
            raise ValueError(f"trial {trial.trial_id} is not this runner's; call add_trial first")

    def _report(self, trial: Trial, result: Mapping[str, Any]) -> Any:
        """Record and pass on a result, and return the scheduler's decision."""
        trial._record(result)
        message = _message(trial)
        self._tell_searcher("on_trial_result", trial, message)
        return self._tell_scheduler("on_trial_result", trial, message)

    def _end(self, trial: Trial, error: str | None, *, early: bool) -> None:
        # The status changes first, so that a listener that raises is not told a second time.
        trial.status = Trial.TERMINATED if error is None else Trial.ERROR
        trial.error, trial.stopped_early, trial.end_time = error, early, time.time()
        self._live.pop(trial.trial_id)
        # Given a failed trial's last result, Optuna would count the trial as complete.
        message = _message(trial) if error is None else None
        self._tell_searcher("on_trial_complete", trial, message, error=error is not None)
        if error is not None:
            self._tell_scheduler("on_trial_error", trial)
        elif early or message is None:
            self._tell_scheduler("on_trial_remove", trial)
        else:
            self._tell_scheduler("on_trial_complete", trial, message)

    def _tell_searcher(self, event: str, trial: Trial, *args: Any, **kwargs: Any) -> None:
        _call(self._searcher, event, self._searcher_id(trial), *args, **kwargs)

    def _tell_scheduler(self, event: str, trial: Trial, *args: Any) -> Any:
        return _call(self._scheduler, event, self, trial, *args)

    def _searcher_id(self, trial: Trial) -> str:
        return trial.trial_id


class SequentialTrialRunner(BaseTrialRunner):
    """A `BaseTrialRunner` that asks the searcher for trials, one at a time, for you to evaluate.

    Args:
        search_alg, scheduler, metric, mode: As for `BaseTrialRunner`.

    Attributes:
        finished: Whether the searcher has said that it has no more configs.
    """

    def __init__(
        self, search_alg: Any, scheduler: Any = None, metric: str = "loss", mode: str = "min"
    ) -> None:
        super().__init__(search_alg, scheduler, metric, mode)
        self.finished = False
        self._current: Trial | None = None
        # Searchers remember ids, so each question gets a new one, also across runners.
        self._prefix, self._asked = uuid.uuid4().hex[:6], 0

    @property
    def running_trial(self) -> Trial | None:
        """The trial from the last `step` while it is running, and otherwise `None`."""
        current = self._current
        return current if current is not None and current.status == Trial.RUNNING else None

    def step(self) -> Trial | None:
        """Ask the searcher once for a config, and start a trial with it.

        Returns:
            The running trial, or `None` if the searcher had no config. `finished` then says whether
            that is final, or only for now.
        """
        self._current = trial = self._ask()
        if trial is not None:
            self.add_trial(trial)
            trial._start()
        return trial

    def _ask(self) -> Trial | None:
        if self.finished:
            return None
        trial_id = f"{self._prefix}_{self._asked:05d}"
        self._asked += 1
        config = self._searcher.suggest(trial_id)
        self.finished = isinstance(config, str) and config == FINISHED
        return None if config is None or self.finished else Trial(config, trial_id)


def _call(part: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    """A searcher or scheduler of the user's own may leave out the events that it has no use for."""
    return getattr(part, method)(*args, **kwargs) if hasattr(part, method) else None


def _message(trial: Trial) -> dict[str, Any] | None:
    """The last result as searchers read it. FLAML looks for the config in both of these forms."""
    if trial.last_result is None:
        return None
    config = copied(trial.config)
    return {**flatten(trial.last_result), **flatten(config, "config/"), "config": config}
