"""Checks on arguments, with errors that name the value and the near miss."""

import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any

_MOST_GIB = 32
_NEAR = 0.75  # the least similarity of a name that is suggested: one wrong letter in four


def unknown_name(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """Return the error for a name that is not among `known`. It suggests one that is near.

    Near means nearly the same letters, or that `name` is the first word of just one known name.
    """
    names, typed = list(known), str(name).lower()
    near = difflib.get_close_matches(typed, names, n=1, cutoff=_NEAR)
    near = near or [each for each in names if each.startswith(f"{typed}_")]
    hint = f"did you mean {near[0]!r}?" if len(near) == 1 else f"expected one of {', '.join(names)}"
    return ValueError(f"unknown {kind} {name!r}; {hint}")


def check_name(kind: str, name: object, known: Iterable[str]) -> str:
    """The member of `known` that `name` spells, in any letter case and with `-` for `_`."""
    names = list(known)
    if not isinstance(name, str):
        raise TypeError(f"{kind} must be one of {', '.join(names)}; got {name!r}")
    spelled = name.strip().lower().replace("-", "_")
    if spelled not in names:
        raise unknown_name(kind, name, names)
    return spelled


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an `int` from `low` to `high`. NumPy integers count; booleans do not."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = int(value)
    if number < low or (high is not None and number > high):
        span = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {span}, got {number}")
    return number


def check_number(name: str, value: Any, high: float = math.inf) -> float:
    """`value` as a finite `float` from 0 to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not (0 <= float(value) <= high and math.isfinite(value)):
        span = "finite and at least 0" if high == math.inf else f"from 0 to {high}"
        raise ValueError(f"{name} must be {span}, got {value}")
    return float(value)


def check_bytes(what: str, size: int, advice: str) -> None:
    """Refuse what no memory is likely to hold, before any of it is allocated."""
    if size > _MOST_GIB * 2**30:
        raise ValueError(
            f"{what} would need {size // 2**30:,} GiB, and the limit is {_MOST_GIB} GiB; {advice}"
        )


def check_version(path: object, version: int, newest: int) -> None:
    """Refuse a file whose format is newer than `newest`, the newest that this release reads."""
    if version > newest:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {newest}; upgrade coin-envs"
        )
