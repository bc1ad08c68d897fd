"""Random and grid search, and how to set up the searchers of Ray Tune and FLAML.

Those are recognized by the names of their classes, so that neither library is imported.
"""

import math
import numbers
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.trials.trial import copied, flatten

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
    if isinstance(values, _Interval):  # rounding can land just outside
        return min(max(values._between(fraction), values.low), values.high)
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
    if _holds_distribution(values):
        raise TypeError(
            f"a choice of {name!r} is or holds a distribution, which would not be drawn from; "
            "give the distribution a name of its own in the space"
        )
    if not values:
        raise ValueError(f"{name!r} has no values to choose from")
    return values if isinstance(values, range) else copied(list(values))


def length(values: list[Any] | range) -> int:
    """Return the number of values. Unlike `len`, this also takes `range(2**64)`."""
    return values.index(values[-1]) + 1 if isinstance(values, range) and values else len(values)


def is_a(value: Any, *classes: str) -> bool:
    """Return whether `value` is an instance of a class with one of those names."""
    return any(each.__name__ in classes for each in type(value).__mro__)


def is_distribution(value: Any) -> bool:
    """Return whether `value` is a distribution of this package, Ray Tune, FLAML or Optuna."""
    return is_a(value, "_Interval", "Domain", "BaseDistribution")


def _holds_distribution(value: Any) -> bool:
    if isinstance(value, dict | list | tuple | set):
        return any(map(_holds_distribution, value.values() if isinstance(value, dict) else value))
    return is_distribution(value)


def unwrapped(searcher: Any) -> Any:
    """Return the searcher inside any of Ray Tune's wrappers."""
    while is_a(searcher, "ConcurrencyLimiter", "Repeater"):
        searcher = searcher.searcher
    return searcher


def attributes(part: Any) -> list[Any]:
    """Return the values that a searcher or scheduler holds.

    Ray Tune has no accessor for a space, an Optuna study or a scheduler's mode. They are picked
    from this list by their types, which are public, so that no private name is relied on.
    """
    return list(getattr(unwrapped(part), "__dict__", {}).values())


def space_of(searcher: Any) -> dict[str, Any] | None:
    """Return the searcher's space, or `None` if it holds no dict of distributions."""
    if isinstance(inner := unwrapped(searcher), IndexedSearch):
        return inner._space
    held = (getattr(each, "space", each) for each in attributes(inner))  # FLAML's is one deeper
    return next((e for e in held if isinstance(e, dict) and _holds_distribution(e)), None)


def optuna_study(searcher: Any) -> Any:
    """Return the `optuna.Study` of an `OptunaSearch`, and `None` for any other searcher."""
    held = attributes(searcher) if is_a(unwrapped(searcher), "OptunaSearch") else []
    return next((each for each in held if is_a(each, "Study")), None)


def prepare_optuna(searcher: Any, metric: str, mode: str) -> None:
    """Make an `OptunaSearch` keep its constants, and give it that metric and mode."""
    from optuna.distributions import CategoricalDistribution

    study, space = optuna_study(searcher), space_of(searcher) or {}
    for name, value in space.items():
        space[name] = value if is_distribution(value) else CategoricalDistribution([value])
    if (searcher.metric, searcher.mode) == (metric, mode):
        return
    if any(is_a(each, "BaseStorage") for each in attributes(searcher)):
        raise ValueError("an OptunaSearch with storage= must be given its metric= and mode=")
    # Once it has a space it ignores `set_search_properties`, so it has to be initialized again.
    space = space or next(filter(callable, attributes(searcher)))
    type(searcher).__init__(searcher, space, metric=metric, mode=mode, sampler=study.sampler)
    optuna_study(searcher).add_trials(study.trials)  # its points_to_evaluate


def stored_trials(searcher: Any, configs: Mapping[str, Any]) -> list[str]:
    """Return the ids of those `configs` that a new `OptunaSearch` has loaded from its storage."""
    if (study := optuna_study(searcher)) is None:
        return []
    import optuna

    names = sorted({name for trial in study.trials for name in trial.params})

    def key(values: Mapping[str, Any]) -> str:
        return repr([values.get(name) for name in names])

    held, found = Counter(key(t.params) for t in study.trials if t.state.is_finished()), []
    for trial_id, config in configs.items():
        if held[match := key(flatten(config))]:
            held[match] -= 1
            found.append(trial_id)
    if found:  # A seeded sampler starts over, and would draw them again. Move it past them.
        scratch = optuna.create_study(sampler=study.sampler, directions=study.directions)
        for old in study.trials:
            state = None if old.values else optuna.trial.TrialState.FAIL
            scratch.tell(scratch.ask(old.distributions), old.values, state)
    return found
