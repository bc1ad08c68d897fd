"""Time our side and its peers in alternating rounds of one pytest-benchmark benchmark.

A busy moment of the machine then slows both sides alike, and leaves their ratio as it was.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytest_benchmark.fixture import BenchmarkFixture

SHORTEST_TURN = 0.05  # in seconds; a quicker job is repeated within its turn


@dataclass(frozen=True)
class Job:
    """A function to time, and how many units of work, such as game steps, a call does."""

    run: Callable[[], Any]
    units: int = 1


def in_turns(
    benchmark: BenchmarkFixture,
    clock: Callable[[], float],
    ours: Job,
    peers: Mapping[str, Job],
    rounds: int,
) -> tuple[list[float], dict[str, list[float]]]:
    """Return the seconds for one unit in each round: ours, and each peer's. All must be warm.

    pytest-benchmark times one function, which is ours. The peers take their turns in the
    `teardown` that follows each of its rounds, so they are no part of its statistics.
    """

    def seconds_a_call(job: Job, calls: int) -> float:
        start = clock()
        for _ in range(calls):
            job.run()
        return (clock() - start) / calls

    def calls_a_turn(job: Job) -> int:
        return math.ceil(SHORTEST_TURN / seconds_a_call(job, 1))

    calls = {name: calls_a_turn(job) for name, job in peers.items()}
    theirs: dict[str, list[float]] = {name: [] for name in peers}

    def peers_turn() -> None:
        for name, job in peers.items():
            if len(theirs[name]) < rounds:  # `pedantic` may add an untimed call at the end
                theirs[name].append(seconds_a_call(job, calls[name]) / job.units)

    benchmark.pedantic(ours.run, teardown=peers_turn, rounds=rounds, iterations=calls_a_turn(ours))
    return [seconds / ours.units for seconds in benchmark.stats.stats.data], theirs


def summarize(ours: Sequence[float], theirs: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """Return our rate in units a second, and its ratio to that of the fastest peer.

    The ratio is taken round by round, and then its median and quartiles.
    """
    summary = {"rate": 1 / np.median(ours)}
    if not theirs:
        return summary
    peer = min(theirs, key=lambda name: np.median(theirs[name]))
    low, ratio, high = np.percentile(np.divide(theirs[peer], ours), [25, 50, 75])
    return summary | {
        "peer": peer,
        "peer_rate": 1 / np.median(theirs[peer]),
        "ratio": ratio,
        "ratio_quartiles": [low, high],
    }
