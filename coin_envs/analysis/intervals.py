"""95% intervals: over sampled episodes, and over the members of a group."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

Z95 = NormalDist().inv_cdf(0.975)


@cache
def student_quantile(freedom: int) -> float:
    """Return the t for which Student's distribution has 95% of its mass between -t and t.

    With t = sqrt(freedom) tan(a), the angle a has a density proportional to cos(a)**(freedom - 1).
    """
    edges = np.linspace(0, math.pi / 2, 100_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def mean_interval(values: Sequence[float] | np.ndarray) -> float:
    """Return the half-width of Student's interval for the mean of two or more values."""
    count = len(values)
    return student_quantile(count - 1) * float(np.std(values, ddof=1)) / math.sqrt(count)


def cross_play_interval(rewards: np.ndarray) -> float:
    """Return the half-width for the mean of a square matrix without its diagonal.

    Pairs that share a member are not independent, and a reward depends on both members. So the
    standard error is the jackknife's: leave out each member in turn, from both seats. For a plain
    mean this gives `mean_interval`. It is NaN for fewer than three members.
    """
    count = len(rewards)
    if count < 3:
        return math.nan
    pairs = rewards - np.diag(np.diag(rewards))
    without = (pairs.sum() - pairs.sum(axis=0) - pairs.sum(axis=1)) / ((count - 1) * (count - 2))
    return (count - 1) * mean_interval(without)


def between_groups_interval(rewards: np.ndarray) -> float:
    """Return the half-width for the mean of a matrix of one group's members against another's.

    The uncertainties from the two groups add in squares. A group of one adds none.
    """
    sides = (rewards.mean(axis=1), rewards.mean(axis=0))
    return math.hypot(*(mean_interval(means) for means in sides if len(means) > 1))
