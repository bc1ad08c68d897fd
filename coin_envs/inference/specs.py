"""The name, shape and dtype of a model's tensor."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from coin_envs._support.checks import check_int


@dataclass(frozen=True, init=False)
class TensorSpec:
    """An input or output of a model.

    Args:
        name: The model's name for the tensor.
        shape: Its shape, with the batch axis. An axis of any length is `None`, -1 or a name such
            as `"batch"`. A `shape` of `None` leaves even the number of axes open.
        dtype: Its NumPy dtype.
    """

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype

    def __init__(
        self, name: str, shape: Sequence[int | str | None] | None, dtype: DTypeLike = "float32"
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a tensor's name must be a string, got {name!r}")
        if shape is not None and (isinstance(shape, str) or not isinstance(shape, Iterable)):
            raise TypeError(f"the shape of {name!r} must be a tuple like (None, 8), got {shape!r}")
        axes = None if shape is None else tuple(_axis(name, length) for length in shape)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "shape", axes)
        object.__setattr__(self, "dtype", np.dtype(dtype))


SpecLike = TensorSpec | Sequence[Any]


def _axis(name: str, length: int | str | None) -> int | None:
    if length is None or isinstance(length, str) or length == -1:
        return None
    return check_int(f"an axis of {name!r}", length, 0)


def as_specs(items: Iterable[SpecLike]) -> tuple[TensorSpec, ...]:
    """Specs from `TensorSpec`s or (name, shape[, dtype]) tuples, each name once."""
    specs: dict[str, TensorSpec] = {}
    for item in items:
        if isinstance(item, tuple | list) and len(item) in (2, 3):
            item = TensorSpec(*item)
        if not isinstance(item, TensorSpec):
            raise TypeError(f"a tensor is a TensorSpec or (name, shape, dtype), got {item!r}")
        if item.name in specs:
            raise ValueError(f"the tensor {item.name!r} is listed twice")
        specs[item.name] = item
    return tuple(specs.values())


def fits(shape: Sequence[int], declared: Sequence[int | None]) -> bool:
    """Whether `shape` has the declared rank, and the declared length on every fixed axis."""
    return len(shape) == len(declared) and all(
        want in (None, got) for got, want in zip(shape, declared, strict=True)
    )


def row_shape(spec: TensorSpec) -> tuple[int, ...]:
    """One agent's share of a tensor that has the batch first and every other length declared."""
    if not spec.shape or None in spec.shape[1:]:
        raise ValueError(
            f"{spec.name!r} needs a shape with the batch first and every other length given, "
            f"like (None, 4); got {spec.shape}"
        )
    return tuple(length for length in spec.shape[1:] if length is not None)


def batch_layout(spec: TensorSpec) -> tuple[int, tuple[int, ...]]:
    """The batch axis and one agent's shape, for a tensor whose batch need not come first.

    A torch LSTM's state is (layers, batch, size). The batch is the first free axis or, in a graph
    made for one agent, the first of length 1. A further free axis is a sequence of one step.
    """
    shape = spec.shape or ()
    marker = None if None in shape else 1
    if marker not in shape or (len(shape) > 1 and shape[-1] is None):
        raise ValueError(
            f"{spec.name!r} needs a shape with a batch axis and a known size, "
            f"like (None, 128); got {spec.shape}"
        )
    axis = shape.index(marker)
    return axis, tuple(1 if n is None else n for n in shape[:axis] + shape[axis + 1 :])
