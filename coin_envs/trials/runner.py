"""Ask and tell: carry trials' results to a searcher, a scheduler and a journal."""

import math
import time
import traceback
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from coin_envs._support.checks import check_name
from coin_envs._support.fingerprints import fingerprint
from coin_envs.trials import searchers
from coin_envs.trials.journal import Journal, decode, encode, holds_objects
from coin_envs.trials.trial import Trial, copied, flatten

PATIENCE = 100  # a searcher that has no config this many times in a row counts as exhausted
_NEED_CHECKPOINTS = ("HyperBand", "PopulationBased", "ResourceChanging")  # how their names begin
# For each searcher object: the trials that it has met, and whether it was told of their end.
_MET: weakref.WeakKeyDictionary[Any, dict[str, bool]] = weakref.WeakKeyDictionary()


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
            _prepare_scheduler(scheduler, metric, self._mode)
        _prepare_searcher(search_alg, metric, self._mode)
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
        if trial._alias is not None:
            _call(self._searcher, event, trial._alias, *args, **kwargs)

    def _tell_scheduler(self, event: str, trial: Trial, *args: Any) -> Any:
        return _call(self._scheduler, event, self, trial, *args)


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

    def _ask(self, times: int = 1) -> Trial | None:
        for _ in range(0 if self.finished else times):
            trial_id = f"{self._prefix}_{self._asked:05d}"
            self._asked += 1
            if (config := self._searcher.suggest(trial_id)) is not None:
                self.finished = isinstance(config, str) and config == searchers.FINISHED
                return None if self.finished else Trial(config, trial_id)
        return None


class JournaledRunner(SequentialTrialRunner):
    """The runner behind `run`. Until `resume` gives it a journal, it writes nothing.

    A searcher's state cannot be stored without pickle, so it is rebuilt: the searcher is asked
    again for each old trial and told the old results. Once its answers differ from the journal,
    it is given the remaining trials as evaluated points instead, except those that it already has.
    """

    def __init__(self, search_alg: Any, scheduler: Any, metric: str, mode: str) -> None:
        super().__init__(search_alg, scheduler, metric, mode)
        self._journal: Journal | None = None
        self._waiting: deque[Trial] = deque()  # trials to start before the searcher is asked again
        self._overruled: Trial | None = None  # an old trial that the scheduler would now stop
        self._met: dict[str, bool] = {}
        with suppress(TypeError):  # the searcher cannot be hashed, or has no weak references
            self._met = _MET.setdefault(searchers.unwrapped(search_alg), {})

    def next_trial(self) -> Trial | None:
        """Start a trial that was cut off, or else a new one. `None` if the searcher has none."""
        trial = self._waiting.popleft() if self._waiting else self._ask(PATIENCE)
        if trial is not None:
            if trial.trial_id not in self._trials:
                self.add_trial(trial)
            trial._start()
            self._met[trial.trial_id] = False
            objects = self._journal and _objects(trial.config)
            self._log("start", trial, trial.start_time, config=trial.config, objects=objects)
        return trial

    def count_ended(self) -> int:
        return len(self._trials) - len(self._live)

    def abandon(self) -> None:
        """Tell the searcher that the unfinished trials failed. The journal keeps them open."""
        self._journal, self._met = None, {}
        for trial in self.get_live_trials():
            self.stop_trial(trial, "cut off")

    def resume(self, journal: Journal) -> None:
        """Take over the trials in `journal`, and write to it from now on."""
        asking = self._needs_asking(journal)
        attempts: dict[str, list[dict[str, Any]]] = {}
        for event in journal.events:
            trial_id = event["trial"]
            if event["event"] == "start":
                if trial_id not in attempts:
                    asking = self._recall(journal, event, asking)
                attempts[trial_id] = []  # an earlier attempt's results do not count
            attempts[trial_id].append(event)
            if event["event"] == "end":
                self._replay(self._trials[trial_id], attempts[trial_id])
        for trial in reversed(self.get_live_trials()):
            if trial._alias or encode(trial.config) == attempts[trial.trial_id][0]["config"]:
                self._waiting.appendleft(trial)
            else:  # its config held an object of which only the text is left
                del self._trials[trial.trial_id], self._live[trial.trial_id]
        self._journal = journal

    def _needs_asking(self, journal: Journal) -> bool:
        """Return false if the searcher has old trials, from an earlier call or its storage."""
        if isinstance(self._searcher, searchers.IndexedSearch):
            self._searcher._next = 0
            return True
        configs = {e["trial"]: decode(e["config"]) for e in journal.events if "config" in e}
        if not self._met:
            ended = {e["trial"]: configs[e["trial"]] for e in journal.events if e["event"] == "end"}
            self._met |= dict.fromkeys(searchers.stored_trials(self._searcher, ended), True)
        return self._met.keys().isdisjoint(configs)

    def _recall(self, journal: Journal, start: dict[str, Any], asking: bool) -> bool:
        """Add the trial of a start event. Return whether the searcher has suggested it again."""
        again = self._ask(PATIENCE) if asking else None
        same = again and encode(again.config) == start["config"]
        same = again and same and start.get("objects") in (None, _objects(again.config))
        if again and (same or isinstance(self._searcher, searchers.IndexedSearch)):
            again.trial_id = start["trial"]
            self.add_trial(again)
            return True
        if asking and not journal.space_compared:
            raise journal.refusal(
                f"cannot be resumed: {type(self._searcher).__name__} does not repeat its trials, "
                "and its space cannot be compared. Use a new searcher with the same space and seed"
            )
        if again is not None:
            self._waiting.append(again)
        self.add_trial(trial := Trial(decode(start["config"]), start["trial"]))
        trial._alias = None
        return False

    def _replay(self, trial: Trial, events: list[dict[str, Any]]) -> None:
        """Report an old trial's results again. The scheduler cannot change how it ended."""
        start, *results, end = events
        for event in results:
            if self._report(trial, decode(event["result"])) == "STOP":
                self._overruled = trial
            trial.last_update_time = event["time"]
        self._end(trial, end["error"], early=end["stopped_early"])
        trial.start_time, trial.end_time = start["time"], end["time"]

    def _report(self, trial: Trial, result: Mapping[str, Any]) -> Any:
        decision = super()._report(trial, result)
        self._log("result", trial, trial.last_update_time, result=trial.last_result)
        return decision

    def _end(self, trial: Trial, error: str | None, *, early: bool) -> None:
        super()._end(trial, error, early=early)
        if trial._alias is None and not self._met.get(trial.trial_id):
            self._add_evaluated_point(trial)
        self._met[trial.trial_id] = True
        self._log("end", trial, trial.end_time, error=error, stopped_early=early)

    def _log(self, event: str, trial: Trial, time: float | None, **fields: Any) -> None:
        if self._journal is not None:
            self._journal.append({"event": event, "trial": trial.trial_id, "time": time, **fields})

    def _tell_scheduler(self, event: str, trial: Trial, *args: Any) -> Any:
        # Median stopping fails on a result of a trial that it believes it has stopped.
        if trial is self._overruled and event == "on_trial_result":
            return None
        return super()._tell_scheduler(event, trial, *args)

    def _add_evaluated_point(self, trial: Trial) -> None:
        metric = getattr(self._searcher, "metric", None)
        value = trial._value(metric if isinstance(metric, str) else self._metric)
        if math.isnan(value):
            return
        try:
            self._searcher.add_evaluated_point(flatten(trial.config), value)
        except (AttributeError, NotImplementedError, TypeError, ValueError):
            warnings.warn(
                f"{type(self._searcher).__name__} did not repeat the journal's trials and cannot "
                "be handed them, so it may suggest some again; resume with a new, seeded searcher",
                stacklevel=1,
            )


def _objects(config: dict[str, Any]) -> str | None:
    """Return a checksum of a config that its JSON does not describe in full."""
    return fingerprint(config) if holds_objects(config) else None


def _prepare_searcher(searcher: Any, metric: str, mode: str) -> None:
    """Check `searcher`, and tell it the metric and mode where it has none."""
    needed = ("suggest", "on_trial_complete")
    if isinstance(searcher, type) or not all(hasattr(searcher, name) for name in needed):
        raise TypeError(
            "search_alg must be a searcher with suggest() and on_trial_complete(), "
            f"such as RandomSearch(space); got {searcher!r}"
        )
    inner = searchers.unwrapped(searcher)
    own_metric, own_mode = _own_goal(inner, getattr(inner, "mode", None), metric, mode)
    if searchers.optuna_study(inner) is not None:
        searchers.prepare_optuna(inner, own_metric or metric, own_mode or mode)
    elif not (own_metric and own_mode):
        _call(inner, "set_search_properties", own_metric or metric, own_mode or mode, {})


def _prepare_scheduler(scheduler: Any, metric: str, mode: str) -> None:
    """Check `scheduler`, and tell it the metric and mode where it has none."""
    if isinstance(scheduler, type) or not hasattr(scheduler, "on_trial_result"):
        raise TypeError(
            f"scheduler must be a scheduler, such as ASHAScheduler(); got {scheduler!r}"
        )
    if any(each.__name__.startswith(_NEED_CHECKPOINTS) for each in type(scheduler).__mro__):
        raise ValueError(
            f"{type(scheduler).__name__} needs checkpoints, which this runner does not keep; "
            "use ASHAScheduler or MedianStoppingRule here, or run it under Ray Tune"
        )
    texts = (each for each in searchers.attributes(scheduler) if isinstance(each, str))
    own_mode = next((text for text in texts if text in ("min", "max")), None)
    own_metric, own_mode = _own_goal(scheduler, own_mode, metric, mode)
    if not (own_metric and own_mode):
        # A scheduler ignores the whole call if it names something that it already has.
        goal = (None if own_metric else metric, None if own_mode else mode)
        _call(scheduler, "set_search_properties", *goal)


def _own_goal(part: Any, own_mode: Any, metric: str, mode: str) -> tuple[Any, Any]:
    """Return the metric and mode that `part` was made with. Refuse the opposite of the study's."""
    own_metric = getattr(part, "metric", None)
    if own_metric == "_metric":  # what Ray puts in when it is given a mode alone
        own_metric = None
    if own_metric in (None, metric) and own_mode not in (None, mode):
        raise ValueError(
            f"{type(part).__name__} has mode={own_mode!r} for {metric!r}, "
            f"but the study has mode={mode!r}; give both the same"
        )
    return own_metric, own_mode


def _call(part: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    """A searcher or scheduler of the user's own may leave out the events that it has no use for."""
    return getattr(part, method)(*args, **kwargs) if hasattr(part, method) else None


def _message(trial: Trial) -> dict[str, Any] | None:
    """The last result as searchers read it. FLAML looks for the config in both of these forms."""
    if trial.last_result is None:
        return None
    config = copied(trial.config)
    return {**flatten(trial.last_result), **flatten(config, "config/"), "config": config}
