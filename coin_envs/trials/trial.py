"""One config being tried, and how the values in configs and results are copied and named."""

import math
import re
import time
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np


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
        self._values: dict[str, list[float]] = {}
        self._alias: str | None = self.trial_id  # its id in the searcher, if that knows it

    @property
    def metric_analysis(self) -> dict[str, dict[str, float]]:
        """For each numeric metric: `min`, `max`, `avg`, `last`, `last-5-avg` and `last-10-avg`."""
        return {name: _statistics(values) for name, values in self._values.items()}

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
                self._values.setdefault(name, []).append(value)

    def _value(self, metric: str) -> float:
        """`metric` in the last result. NaN if there is none, or if the trial failed."""
        if self.last_result is None or self.status == Trial.ERROR:
            return math.nan
        value = flatten(self.last_result).get(metric)
        return value if isinstance(value, int | float) else math.nan


def _statistics(values: list[float]) -> dict[str, float]:
    numbers = [value for value in values if not math.isnan(value)] or [math.nan]
    parts = {"avg": values, "last-5-avg": values[-5:], "last-10-avg": values[-10:]}
    means = {name: sum(part) / len(part) for name, part in parts.items()}
    return {"min": min(numbers), "max": max(numbers), "last": values[-1], **means}


def copied(value: Any) -> Any:
    """`value` with its dicts, lists and arrays copied. Other objects are shared."""
    if isinstance(value, Mapping):
        return {key: copied(item) for key, item in value.items()}
    if type(value) is list:
        return [copied(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) else value


def snapshot(result: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `result` in which NumPy, torch and JAX scalars are Python's own."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return snapshot(value)
        return value.item() if getattr(value, "shape", None) == () else copied(value)

    return {key: plain(value) for key, value in result.items()}


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dicts as one, with keys such as `eval/loss`, which is how Ray Tune names them."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}/"))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def describe(value: Any) -> str:
    """Text for any object that is the same in the next process."""
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(describe, value)))}}}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
