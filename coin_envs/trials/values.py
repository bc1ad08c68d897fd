"""Copy, flatten and encode the values that configs and results hold."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_LONG_RANGE = 100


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


def length(values: list[Any] | range) -> int:
    """Return the number of values. Unlike `len`, this also takes `range(2**64)`."""
    return values.index(values[-1]) + 1 if isinstance(values, range) and values else len(values)


def shorten(value: Any) -> Any:
    """Write each long run of evenly spaced integers in a JSON value as {"$range": [...]}.

    The three numbers are the start, stop and step. A `range` counts as the list of its values.
    """
    if isinstance(value, dict):
        return {key: shorten(item) for key, item in value.items()}
    if not isinstance(value, list | range):
        return value
    if length(value) > _LONG_RANGE and _is_run(value):
        step = value[1] - value[0]
        return {"$range": [value[0], value[-1] + step, step]}
    return [shorten(item) for item in value]


def _is_run(values: list[Any] | range) -> bool:
    return isinstance(values, range) or (
        all(type(item) is int for item in values)
        and len({b - a for a, b in itertools.pairwise(values)}) == 1
    )


def describe(value: Any) -> str:
    """Text for any object that is the same in the next process."""
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(describe, value)))}}}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def encode(value: Any) -> Any:
    """`value` as strict JSON. What JSON lacks becomes an object with one key that starts with $."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": encode(list(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"$array": [value.dtype.str, list(value.shape), encode(value.ravel().tolist())]}
    if not isinstance(value, Mapping):
        return {"$text": describe(value)}
    if all(isinstance(key, str) and not key.startswith("$") for key in value):
        return {key: encode(item) for key, item in value.items()}
    return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}


def decode(value: Any) -> Any:
    """The inverse of `encode`, except that other objects come back as their text."""
    match value:
        case list():
            return [decode(item) for item in value]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(decode(items))
        case {"$array": [dtype, shape, items]}:
            return np.array(decode(items), dtype).reshape(shape)
        case {"$text": text}:
            return text
        case {"$dict": pairs}:
            return dict(decode(pairs))
        case dict():
            return {key: decode(item) for key, item in value.items()}
    return value
