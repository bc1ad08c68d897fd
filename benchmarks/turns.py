"""Time several jobs in turns, so that a busy moment of the machine slows them all alike."""

import gc
import math
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

SHORTEST_TURN = 0.05  # in seconds; a quicker job is repeated within its turn


@dataclass(frozen=True)
class Job:
    """A function to time, and how many units of work, such as game steps, a call does."""

    run: Callable[[], Any]
    units: int = 1


def in_turns(jobs: Mapping[str, Job], rounds: int) -> dict[str, list[float]]:
    """Return each job's seconds for one unit in each round. The jobs must be warm."""
    timers = {
        name: timeit.Timer(job.run, "gc.enable()", globals={"gc": gc}) for name, job in jobs.items()
    }
    calls, seconds = dict.fromkeys(jobs, 1), {name: [] for name in jobs}
    for _ in range(rounds):
        for name, timer in timers.items():
            each = timer.timeit(calls[name]) / calls[name]
            seconds[name].append(each / jobs[name].units)
            calls[name] = math.ceil(SHORTEST_TURN / each)
    return seconds


def row(
    what: str, ours: list[float], theirs: Mapping[str, list[float]], least: float | None
) -> dict[str, Any]:
    """Summarize our times beside the fastest of theirs, for the report.

    The ratio is theirs over ours, taken round by round: its quartiles, with the median between.
    """
    summary = {"what": what, "seconds": np.median(ours), "least": least}
    if not theirs:
        return summary
    best = min(theirs, key=lambda name: np.median(theirs[name]))
    ratio = np.percentile(np.divide(theirs[best], ours), [25, 50, 75]).tolist()
    return summary | {"beside": best, "its_seconds": np.median(theirs[best]), "ratio": ratio}
