"""A study's trials: the best one, a table, a CSV and a plot."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.tables import Grid, Report, plot_label, write_csv
from coin_envs.trials.trial import Trial, describe, flatten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = 100


@dataclass(frozen=True, repr=False)
class Study(Report):
    """The result of `run`. It prints as a table.

    Attributes:
        trials: The trials that have ended, in the order in which they started.
        metric: The key of the result that was optimized.
        mode: "min" or "max".
        columns: The keys of configs and results that the table shows before the metric. By
            default, all those of the configs.
    """

    trials: list[Trial]
    metric: str
    mode: str
    columns: tuple[str, ...] = ()

    @property
    def best(self) -> Trial | None:
        """The trial with the best last result, or the earliest of them on a tie.

        Trials that failed or gave NaN do not count. If there are no others, this is `None`.
        """
        best = min(self.trials, key=self._rank, default=None)
        return None if best is None or math.isnan(best._value(self.metric)) else best

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a CSV with a row for each trial: its id, status, config, last result and error.

        Args:
            path: The file to write. If the writing fails, whatever was there stays.
        """
        configs = [flatten(trial.config, "config/") for trial in self.trials]
        results = [flatten(trial.last_result or {}, "result/") for trial in self.trials]
        names = _names([*configs, {f"result/{self.metric}": None}, *results])
        rows = []
        for trial, config, result in zip(self.trials, configs, results, strict=True):
            values = {**config, **result}
            cells = [_cell(values.get(name, "")) for name in names]
            rows.append([trial.trial_id, trial.status, trial.stopped_early, *cells, trial.error])
        write_csv(path, ["trial_id", "status", "stopped_early", *names, "error"], rows)

    def plot(self) -> "Figure":
        """Return a matplotlib figure of each trial's last value, and of the best value so far."""
        from matplotlib.ticker import MaxNLocator

        from coin_envs._support.figures import new_figure

        values = np.array([trial._value(self.metric) for trial in self.trials], float)
        best = (np.fmin if self.mode == "min" else np.fmax).accumulate(values)
        numbers = np.arange(1, len(values) + 1)
        figure = new_figure(6.4, 4)
        axes = figure.subplots()
        axes.step(numbers, best, where="post", label="best so far", zorder=3)
        axes.scatter(numbers, values, s=14, color="0.6", label="each trial")
        axes.set(xlabel="trial", ylabel=f"{plot_label(self.metric)} ({self.mode})")
        finite = values[np.isfinite(values)]
        if finite.size and 0 < 1000 * finite.min() < finite.max():
            axes.set_yscale("log")  # or the best values would lie flat on the axis
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
        return figure

    def _rank(self, trial: Trial) -> tuple[bool, float]:
        value = trial._value(self.metric)
        return (True, 0) if math.isnan(value) else (False, value if self.mode == "min" else -value)

    def _report(self) -> list[str | Grid]:
        shown = set(sorted(self.trials, key=self._rank)[:_ROWS])
        trials = [trial for trial in self.trials if trial in shown]
        names = self.columns or _names(flatten(trial.config) for trial in trials)
        best, rows = self.best, []
        for trial in trials:
            config, result = flatten(trial.config), flatten(trial.last_result or {})
            values = [(result | config).get(name, "") for name in names]
            values += [result.get(name, "") for name in (self.metric, "training_iteration")]
            note = "stopped early" if trial.stopped_early else last_line(trial.error or "")[:60]
            if trial is best:
                note = f"best, {note}" if note else "best"
            seconds = result.get("time_total_s", "")
            cells = [*map(_short, values), _short(seconds, ".2f"), note]
            rows.append([trial.trial_id, trial.status, *cells])
        header = ["trial", "status", *names, self.metric, "iterations", "seconds", "note"]
        return [Grid(header, rows, left=2), self._summary()]

    def _summary(self) -> str:
        failed = sum(trial.status == Trial.ERROR for trial in self.trials)
        count = len(self.trials)
        text = f"{count} trial{'' if count == 1 else 's'}, {failed} failed"
        if count > _ROWS:
            text += f", the best {_ROWS} shown"
        if (best := self.best) is None:
            return f"{text}; no best"
        return f"{text}; {self.mode} {self.metric} {_short(best._value(self.metric))}"


def last_line(traceback: str) -> str:
    """The end of a traceback, which says what went wrong."""
    return traceback.strip().rpartition("\n")[2]


def _names(rows: Iterable[dict[str, Any]]) -> list[str]:
    return list({name: None for row in rows for name in row})


def _cell(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return value if isinstance(value, str | int | float) else describe(value)


def _short(value: Any, float_format: str = ".5g") -> str:
    cell = _cell(value)
    return format(cell, float_format) if isinstance(cell, float) else str(cell)
