"""A runner that writes its events to a journal, and picks up from those of an earlier run."""

import math
import warnings
from collections import deque
from collections.abc import Mapping
from typing import Any

from coin_envs.trials.borrowed import space_of, trials_heard, unwrapped
from coin_envs.trials.journal import Journal
from coin_envs.trials.optuna_search import stored_trials
from coin_envs.trials.runner import SequentialTrialRunner
from coin_envs.trials.searchers import IndexedSearch
from coin_envs.trials.trial import Trial
from coin_envs.trials.values import decode, encode, flatten

PATIENCE = 100  # "not now" this many times in a row counts as a no


class JournaledRunner(SequentialTrialRunner):
    """The runner behind `run`. Until `resume` gives it a journal, it writes nothing.

    A searcher's state cannot be stored without pickle, so it is rebuilt: the searcher is asked
    again for each old trial and told the old results. Once its answers differ from the journal,
    it is given the remaining trials as evaluated points instead, except those that it already has.
    """

    def __init__(self, search_alg: Any, scheduler: Any, metric: str, mode: str) -> None:
        super().__init__(search_alg, scheduler, metric, mode)
        self._journal: Journal | None = None
        self._cut_off: deque[Trial] = deque()
        self._spare: Trial | None = None
        self._strayed = False
        self._heard = trials_heard(search_alg)
        self._overruled: Trial | None = None
        # For each old trial, the id under which the searcher suggested it again, or None.
        self._aliases: dict[str, str | None] = {}

    def next_trial(self) -> Trial | None:
        """Start a trial that was cut off, or else a new one. `None` if the searcher has none."""
        if self._cut_off:
            trial = self._cut_off.popleft()
        else:
            suggested, self._spare = self._spare or self._insist(), None
            if suggested is None:
                return None
            self.add_trial(trial := suggested)
        trial._start()
        self._log("start", trial, trial.start_time, config=trial.config)
        return trial

    def count_ended(self) -> int:
        return len(self._trials) - len(self._live)

    def abandon(self) -> None:
        """Tell the searcher that the unfinished trials failed. The journal keeps them open."""
        self._journal, self._heard = None, set()
        for trial in self.get_live_trials():
            self.stop_trial(trial, "cut off")

    def resume(self, journal: Journal) -> None:
        """Take over the trials in `journal`, and write to it from now on."""
        if isinstance(self._searcher, IndexedSearch):
            self._searcher._next = 0
        else:
            self._skip_known_trials(journal.events)
        attempts: dict[str, list[dict[str, Any]]] = {}
        for event in journal.events:
            trial_id = event["trial"]
            if event["event"] == "start":
                if trial_id not in attempts:
                    self._recall(trial_id, event["config"])
                attempts[trial_id] = []  # an earlier attempt's results do not count
            attempts[trial_id].append(event)
            if event["event"] == "end":
                self._replay(self._trials[trial_id], attempts[trial_id])
        for trial in self.get_live_trials():
            written = attempts[trial.trial_id][0]["config"]
            if self._aliases[trial.trial_id] is not None or encode(trial.config) == written:
                self._cut_off.append(trial)
            else:  # its config held an object of which only the text is left
                del self._trials[trial.trial_id], self._live[trial.trial_id]
        self._journal = journal

    def _skip_known_trials(self, events: list[dict[str, Any]]) -> None:
        """Do not ask again if the searcher has old trials, from an earlier run or its storage."""
        configs = {e["trial"]: decode(e["config"]) for e in events if e["event"] == "start"}
        ended = {e["trial"]: configs[e["trial"]] for e in events if e["event"] == "end"}
        if stored := stored_trials(unwrapped(self._searcher), ended):
            self._heard |= stored
            self._warn_if_space_is_hidden()
        self._strayed = not self._heard.isdisjoint(ended)

    def _warn_if_space_is_hidden(self) -> None:
        if not isinstance(space_of(self._searcher), dict):
            warnings.warn(
                f"{type(self._searcher).__name__} did not repeat the journal's trials, and its "
                "space cannot be compared with the journal's; if it has changed, start a new one",
                stacklevel=1,
            )

    def _insist(self) -> Trial | None:
        for _ in range(PATIENCE):
            if (trial := self._ask()) is not None or self.finished:
                return trial
        return None

    def _recall(self, trial_id: str, config: Any) -> None:
        again = None if self._strayed else self._insist()
        built_in = isinstance(self._searcher, IndexedSearch)
        if again is not None and (built_in or encode(again.config) == config):
            self._aliases[trial_id] = again.trial_id
            self.add_trial(Trial(again.config, trial_id))
        else:
            if not self._strayed:
                self._warn_if_space_is_hidden()
            self._strayed, self._spare = True, self._spare or again
            self._aliases[trial_id] = None
            self.add_trial(Trial(decode(config), trial_id))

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
        self._log("end", trial, trial.end_time, error=error, stopped_early=early)

    def _log(self, event: str, trial: Trial, time: float | None, **fields: Any) -> None:
        if self._journal is not None:
            record = {"event": event, "trial": trial.trial_id, "time": time}
            self._journal.append({**record, **encode(fields)})

    def _searcher_id(self, trial: Trial) -> str:
        return self._aliases.get(trial.trial_id) or trial.trial_id

    def _tell_searcher(self, event: str, trial: Trial, *args: Any, **kwargs: Any) -> None:
        if self._aliases.get(trial.trial_id, trial.trial_id) is not None:
            super()._tell_searcher(event, trial, *args, **kwargs)
        elif event == "on_trial_complete" and trial.trial_id not in self._heard:
            self._add_evaluated_point(trial)
        if event == "on_trial_complete":
            self._heard.add(trial.trial_id)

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
