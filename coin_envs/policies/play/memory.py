"""A policy's memory of many games: an array (n, ...), or tuples, lists and dicts of such arrays.

Each array stays in its library, NumPy or JAX. The indexing itself is done in NumPy, because JAX
would compile it anew for every number of games.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def map_arrays(function: Callable[..., Any], nest: Any, *others: Any) -> Any:
    """Apply `function` to the arrays at each place of some nests, and keep the nesting.

    Raises:
        ValueError: The nests differ in structure.
    """
    if isinstance(nest, dict):
        if not all(isinstance(each, dict) and each.keys() == nest.keys() for each in others):
            raise ValueError(f"expected a dict with the keys {list(nest)}")
        return {key: map_arrays(function, nest[key], *(o[key] for o in others)) for key in nest}
    if isinstance(nest, tuple | list):
        if not all(isinstance(each, tuple | list) and len(each) == len(nest) for each in others):
            raise ValueError(f"expected a {type(nest).__name__} of {len(nest)} items")
        items = [map_arrays(function, *parts) for parts in zip(nest, *others, strict=True)]
        return getattr(nest, "_make", type(nest))(items)  # a named tuple has `_make`
    return None if nest is None else function(nest, *others)


def repeat(one: Any, count: int) -> Any:
    """Return the memory of `count` games that each have the memory `one`."""
    return map_arrays(lambda part: _like(part, np.asarray(part)[None].repeat(count, axis=0)), one)


def take(memory: Any, games: np.ndarray) -> Any:
    """Return a copy of the memory of some games, given by their indices."""
    return map_arrays(lambda part: _like(part, np.asarray(part)[games]), _listed(memory))


def put(memory: Any, count: int, games: np.ndarray, new: Any) -> Any:
    """Return the memory of `count` games, with that of `games` replaced by `new`.

    If `memory` is `None`, the other games get zeros.
    """

    def merge(rows: Any, old: Any = None) -> Any:
        given = np.asarray(rows)
        kept = np.zeros((count, *given.shape[1:]), given.dtype) if old is None else np.asarray(old)
        # An initial memory of integers may have become floats since; never cut those off.
        merged = kept.astype(np.result_type(kept, given))
        merged[games] = given
        return _like(rows, merged)

    return map_arrays(merge, _listed(new), *([] if memory is None else [_listed(memory)]))


def _listed(memory: Any) -> Any:
    """A plain list with a number for each game is an array, and no nest."""
    is_numbers = isinstance(memory, list) and memory and np.isscalar(memory[0])
    return np.array(memory) if is_numbers else memory


def _like(model: Any, array: np.ndarray) -> Any:
    """Convert a NumPy array to the library that `model` is from."""
    namespace = getattr(model, "__array_namespace__", None)
    return array if namespace is None else namespace().asarray(array)
