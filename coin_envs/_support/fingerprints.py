"""Checksums of functions and objects, by which a resumed call is told from another call."""

import hashlib
import inspect
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np


def fingerprint(value: Any, *, strict: bool = False) -> str:
    """Return a checksum of what `value` holds, which is the same in the next process.

    An object counts by the state that pickle would store. One that pickle refuses, such as a lock,
    counts by its class. With `strict`, it raises `TypeError` instead.
    """
    seen: dict[int, tuple[Any, str]] = {}  # it keeps each item alive, so that ids stay distinct

    def digest(item: Any) -> str:
        if item is None or isinstance(item, str | bytes | int | float | complex | PurePath):
            return repr(item)
        if id(item) not in seen:
            seen[id(item)] = item, "cycle"
            parts = content(item)
            text = repr(list(map(digest, parts)) if isinstance(parts, list) else parts)
            seen[id(item)] = item, hashlib.sha256(text.encode()).hexdigest()[:16]
        return seen[id(item)][1]

    def content(item: Any) -> Any:
        if inspect.isfunction(item):
            return [function_name(item), unbind(item)[2]]
        if inspect.isclass(item) or inspect.ismodule(item):
            return item.__name__
        if inspect.iscode(item):
            return [item.co_code, item.co_names, item.co_consts]
        if isinstance(item, set | frozenset):
            return sorted(map(digest, item))
        if type(item) in (list, tuple, dict):
            return list(item.items() if isinstance(item, dict) else item)
        if is_dataclass(item) and hasattr(item, "to_dict"):  # rules, which later gain fields
            return [type(item), item.to_dict()]
        try:
            if hasattr(item, "data_ptr"):  # the pickle of a torch tensor holds its address
                return [item.detach().cpu().to_dense().double().numpy()]
            if isinstance(item, np.ndarray) and not item.dtype.hasobject:
                return (
                    item.shape,
                    item.dtype.str,
                    hashlib.sha256(item.ravel().view("u1").data).digest(),
                )
            reduced = item.__reduce_ex__(4)
        except Exception as error:  # classes refuse to be pickled with errors of any kind
            if strict and not hasattr(item, "__name__"):
                raise TypeError(f"a {type(item).__name__} cannot be compared: {error}") from None
            return type(item).__name__, getattr(item, "__name__", None)
        if isinstance(reduced, str):
            return reduced
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]

    return digest([value])


def unbind(function: Any) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Return the function behind a callable, its bound arguments, and its defaults and closure."""
    if isinstance(function, partial):
        inner, arguments, variables = unbind(function.func)
        given = {f"argument {i}": value for i, value in enumerate(function.args)}
        return inner, arguments | given | function.keywords, variables
    if not inspect.isfunction(function):
        owner = function.__self__ if inspect.ismethod(function) else function
        state = None if inspect.isclass(owner) else owner.__getstate__()
        named = function if hasattr(function, "__qualname__") else type(function)
        return named, state if isinstance(state, dict) else {"self": owner}, {}
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    variables = {each.name: each.default for each in parameters if each.default is not each.empty}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            variables[name] = cell.cell_contents
    if function.__name__ == "<lambda>":  # as in a loop of `lambda config: train(config, size)`
        scope = function.__globals__
        variables |= {name: scope[name] for name in function.__code__.co_names if name in scope}
    return function, {}, variables


def function_name(function: Any) -> str:
    """A function's name. A lambda has none, so its code stands in."""
    if not function.__qualname__.endswith("<lambda>") or not inspect.isfunction(function):
        return function.__qualname__
    return f"<lambda {fingerprint(function.__code__)}>"
