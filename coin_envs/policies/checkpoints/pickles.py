"""Read the pickles of an RLlib checkpoint, without running what they name.

A pickle is a program that imports names and calls them. Here every name is replaced by a `Record`,
which only keeps the arguments that it is called with. `plain` copies values out of those records.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

ARGUMENTS, WEIGHTS = "class_and_ctor_args.pkl", "module_state.pkl"


class Record(dict):
    """An object in a pickle: the name that would have made it, the arguments and its state.

    A pickle fills some objects as it does a dict, and others as it does a list.
    """

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __call__(self, *args: Any) -> "Record":
        return Record(*args)  # a pickled function is built by calling what a call returned

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def extend(self, items: Any) -> None:
        self.args += tuple(items)


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name == "_make_skeleton_class":  # how cloudpickle stores a class of the user's script
            return lambda _, class_name, *rest: _record_class(f"__main__.{class_name}")
        return _record_class(f"{module}.{name}")


def _record_class(name: str) -> type:
    return type("Record", (Record,), {"name": name})


def read_pickle(path: Path) -> Any:
    """Return what a pickle holds, with a `Record` in place of every object."""
    with open(path, "rb") as file:
        return _Reader(file).load()


def plain(item: Any) -> Any:
    """Convert pickled arrays, NumPy scalars and plain values. Rules become their dict."""
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, list | tuple):
        return type(item)(map(plain, item))
    match item.name.split(".") if isinstance(item, Record) else type(item).__name__:
        case "dict" | ["collections", "OrderedDict"] | [*_, "EnvContext"]:
            return {key: plain(value) for key, value in item.items()}
        case ["coin_envs", "core", *_] if item.name.endswith("Rules"):
            return plain(item.state)
        case ["numpy", *_, "scalar"]:
            return _array(item.args[1], item.args[0], (), "C").item()
        case ["numpy", *_, "_frombuffer"]:
            return _array(*item.args)
        case ["numpy", *_, "_reconstruct"]:
            _, shape, dtype, fortran, data = item.state
            return _array(data, dtype, shape, "F" if fortran else "C")
    raise ValueError(f"it holds {getattr(item, 'name', type(item))}, which is not a plain value")


def _array(data: bytes, dtype: Record, shape: tuple[int, ...], order: Any) -> np.ndarray:
    # `frombuffer` refuses dtypes that hold Python objects.
    return np.frombuffer(data, dtype.state[1] + dtype.args[0]).reshape(shape, order=order)
