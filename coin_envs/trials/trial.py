"""One configuration being tried: its status, times and running statistics."""

import math
import time
import uuid
from collections.abc import Mapping
from typing import Any

from coin_envs.trials.values import copied, flatten, snapshot


class Trial:
    """One config that is being evaluated, with its results. Only a runner should change it.

    Args:
        config: The values to try, as a dict. It is copied.
        trial_id: A unique name. By default, a random one.

    Attributes:
        status: "PENDING", "RUNNING", "PAUSED", "TERMINATED" or "ERROR".
        last_result: The latest dict of metrics, or `None`.
        start_time, last_update_time, end_time: Seconds since the epoch, or `None` until then.
        error: The traceback if the trial failed, and otherwise `None`.
        stopped_early: Whether the scheduler ended the trial.
    """

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    TERMINATED = "TERMINATED"
    ERROR = "ERROR"

    def __init__(self, config: Mapping[str, Any], trial_id: str | None = None) -> None:
        if not isinstance(config, Mapping):
            raise TypeError(f"a trial's config must be a dict, got {config!r}")
        self.trial_id = uuid.uuid4().hex[:12] if trial_id is None else trial_id
        self.config: dict[str, Any] = copied(config)
        self.status = Trial.PENDING
        self.last_result: dict[str, Any] | None = None
        self.start_time: float | None = None
        self.last_update_time: float | None = None
        self.end_time: float | None = None
        self.error: str | None = None
        self.stopped_early = False
        self._reports = 0
        self._metrics: dict[str, _Running] = {}

    @property
    def metric_analysis(self) -> dict[str, dict[str, float]]:
        """For each numeric metric: `min`, `max`, `avg`, `last`, `last-5-avg` and `last-10-avg`."""
        return {name: running.summary() for name, running in self._metrics.items()}

    def is_finished(self) -> bool:
        """Return whether the trial has ended, with or without an error."""
        return self.status in (Trial.TERMINATED, Trial.ERROR)

    def __repr__(self) -> str:
        return f"Trial({self.trial_id}, {self.status}, {self.config}, {self.last_result})"

    def _start(self) -> None:
        self.status = Trial.RUNNING
        if self.start_time is None:
            self.start_time = time.time()

    def _record(self, result: Mapping[str, Any]) -> None:
        self._start()
        assert self.start_time is not None
        self._reports += 1
        self.last_update_time = time.time()
        self.last_result = snapshot(result)
        self.last_result.setdefault("training_iteration", self._reports)
        self.last_result.setdefault("time_total_s", self.last_update_time - self.start_time)
        for name, value in flatten(self.last_result).items():
            if isinstance(value, int | float):
                if name not in self._metrics:
                    self._metrics[name] = _Running()
                self._metrics[name].add(value)

    def _value(self, metric: str) -> float:
        """`metric` in the last result. NaN if there is none, or if the trial failed."""
        if self.last_result is None or self.status == Trial.ERROR:
            return math.nan
        value = flatten(self.last_result).get(metric)
        return value if isinstance(value, int | float) else math.nan


class _Running:
    """One metric's statistics, in constant space. min and max ignore NaN; the means do not."""

    __slots__ = ("count", "high", "low", "recent", "total")

    def __init__(self) -> None:
        self.count, self.total = 0, 0.0
        self.low = self.high = math.nan
        self.recent: tuple[float, ...] = ()

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self.recent = (*self.recent[-9:], value)
        self.low = value if math.isnan(self.low) or value < self.low else self.low
        self.high = value if math.isnan(self.high) or value > self.high else self.high

    def summary(self) -> dict[str, float]:
        return {
            "min": self.low,
            "max": self.high,
            "avg": self.total / self.count,
            "last": self.recent[-1],
            **{f"last-{n}-avg": sum(self.recent[-n:]) / len(self.recent[-n:]) for n in (5, 10)},
        }
