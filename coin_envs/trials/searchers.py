"""Random and grid search, which need no other library."""

import math
import numbers
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.trials.values import copied, length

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
    """Floats that are drawn uniformly from an interval, for `RandomSearch`.

    Attributes:
        low: The lower bound.
        high: The upper bound. Both must be finite, with low < high.
    """


class LogUniform(_Interval):
    """Floats whose logarithm is drawn uniformly, as suits a learning rate, for `RandomSearch`.

    Attributes:
        low: The lower bound, as a value and not an exponent. It must be above 0.
        high: The upper bound.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise ValueError(f"{self} needs bounds above 0: give the values, not their exponents")

    def _between(self, fraction: float) -> float:
        return self.low ** (1 - fraction) * self.high**fraction


class IndexedSearch:
    """A searcher whose n-th config depends only on n, so a restart gives the same configs."""

    def __init__(self, space: Mapping[str, Any]) -> None:
        if not isinstance(space, Mapping):
            raise TypeError(f"space must be a dict from names to values, got {space!r}")
        self._space = {name: _dimension(name, values) for name, values in space.items()}
        self._size: int | None = None
        self._next = 0

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        """Return the next config, or "FINISHED" if there is none. `trial_id` is ignored."""
        if self._next == self._size:
            return FINISHED
        self._next += 1
        return copied(self._config(self._next - 1))

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Ignore `trial_id` and its `result`: this search does not depend on results."""

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Ignore `trial_id`, its `result` and `error`: this search does not depend on results."""

    def _config(self, index: int) -> dict[str, Any]:
        raise NotImplementedError


class RandomSearch(IndexedSearch):
    """A searcher that draws each config independently, without end.

    Args:
        space: For each name, a list, range or array to choose from, a `Uniform`, a `LogUniform`,
            or a constant.
        seed: Fixes the sequence of configs.

    Raises:
        TypeError: If a value is none of these. A tuple is ambiguous, so put it in a list.
    """

    def __init__(self, space: Mapping[str, Any], seed: int = 0) -> None:
        super().__init__(space)
        self._seed = check_int("seed", seed, 0, 2**64 - 1)

    def _config(self, index: int) -> dict[str, Any]:
        # Python guarantees this sequence in all versions, so a journal resumes after an upgrade.
        draw = random.Random(index << 64 | self._seed).random
        return {name: _pick(each, draw()) for name, each in self._space.items()}


class GridSearch(IndexedSearch):
    """A searcher that gives every combination of values once. The last name changes fastest.

    Args:
        space: For each name, a list, range or array of values, or a constant.

    Raises:
        TypeError: If a value is none of these. A tuple is ambiguous, so put it in a list.
    """

    def __init__(self, space: Mapping[str, Any]) -> None:
        super().__init__(space)
        for name, values in self._space.items():
            if isinstance(values, _Interval):
                raise TypeError(f"GridSearch needs a list for {name!r}, got {values}")
        self._size = math.prod(map(length, self._space.values()))

    def _config(self, index: int) -> dict[str, Any]:
        picks = {}
        for name, values in reversed(self._space.items()):
            index, pick = divmod(index, length(values))
            picks[name] = values[pick]
        return dict(reversed(picks.items()))


def _pick(values: Any, fraction: float) -> Any:
    if isinstance(values, _Interval):
        return values._at(fraction)
    return values[int(fraction * length(values))]


def _dimension(name: Any, values: Any) -> Any:
    """Return `values` as an interval, a list or a range."""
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
    return values if isinstance(values, range) else copied(list(values))
