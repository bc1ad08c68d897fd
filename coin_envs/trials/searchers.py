"""Random and grid search, which need no other library."""

import math
import numbers
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.trials.values import copied

FINISHED = "FINISHED"


@dataclass(frozen=True)
class _Interval:
    low: float
    high: float

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, numbers.Real):
                raise TypeError(f"{type(self).__name__}'s {name} must be a number, got {value!r}")
            object.__setattr__(self, name, float(value))
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"{self} needs finite bounds with low < high")

    def _at(self, fraction: float) -> float:
        # Rounding can land just outside.
        return min(max(self._between(fraction), self.low), self.high)

    def _between(self, fraction: float) -> float:
        return self.low * (1 - fraction) + self.high * fraction


class Uniform(_Interval):
    """Floats drawn uniformly from `low` to `high`."""


class LogUniform(_Interval):
    """Floats from `low` to `high` whose logarithm is uniform, as suits a step size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise ValueError(f"{self} needs bounds above 0: give the values, not their exponents")

    def _between(self, fraction: float) -> float:
        return self.low ** (1 - fraction) * self.high**fraction


class IndexedSearch:
    """A searcher whose n-th config depends only on n, so that it can start over and agree."""

    def __init__(self, space: Mapping[str, Any]) -> None:
        if not isinstance(space, Mapping):
            raise TypeError(f"space must be a dict from names to values, got {space!r}")
        self._space = {name: _dimension(name, values) for name, values in space.items()}
        self._size: int | None = None
        self._next = 0

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        """The next config, or `"FINISHED"`."""
        if self._next == self._size:
            return FINISHED
        self._next += 1
        return copied(self._config(self._next - 1))

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Results do not steer this search."""

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Results do not steer this search."""

    def _config(self, index: int) -> dict[str, Any]:
        raise NotImplementedError


class RandomSearch(IndexedSearch):
    """Independent draws from `space`, without end.

    `space` maps each name to a list to choose from, a `Uniform`, a `LogUniform` or a constant.
    """

    def __init__(self, space: Mapping[str, Any], seed: int = 0) -> None:
        super().__init__(space)
        self._seed = check_int("seed", seed, 0, 2**64 - 1)

    def _config(self, index: int) -> dict[str, Any]:
        # Python promises this stream for good, so journals outlive an upgrade.
        draw = random.Random(index << 64 | self._seed).random
        return {
            name: each[int(draw() * len(each))] if isinstance(each, list) else each._at(draw())
            for name, each in self._space.items()
        }


class GridSearch(IndexedSearch):
    """Every combination of the lists in `space`, once, with the last name changing fastest."""

    def __init__(self, space: Mapping[str, Any]) -> None:
        super().__init__(space)
        for name, values in self._space.items():
            if not isinstance(values, list):
                raise TypeError(f"GridSearch needs a list for {name!r}, got {values}")
        self._size = math.prod(len(values) for values in self._space.values())

    def _config(self, index: int) -> dict[str, Any]:
        picks = {}
        for name, values in reversed(self._space.items()):
            index, pick = divmod(index, len(values))
            picks[name] = values[pick]
        return dict(reversed(picks.items()))


def _dimension(name: Any, values: Any) -> Any:
    """`values` as an interval or a list."""
    if not isinstance(name, str):
        raise TypeError(f"the names in a space must be strings, got {name!r}")
    if isinstance(values, _Interval):
        return values
    if isinstance(values, np.ndarray | np.generic):
        values = values.tolist()
    if values is None or isinstance(values, str | numbers.Real):
        return [values]
    if isinstance(values, tuple):
        raise TypeError(
            f"{name!r}: the tuple {values!r} is ambiguous; write {list(values)!r} to choose among "
            f"its items, Uniform(low, high) for a range, or [{values!r}] to pass it as it is"
        )
    if not isinstance(values, list | range):
        raise TypeError(
            f"{name!r} must be a list to choose from, or coin_envs.trials' Uniform or LogUniform; "
            f"got {type(values).__name__}. Put it in a list to pass it as it is"
        )
    if not values:
        raise ValueError(f"{name!r} has no values to choose from")
    return copied(list(values))
