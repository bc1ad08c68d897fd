"""`Params` as one array that a kernel reads at run time, so that one kernel serves many rules."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from coin_envs.codegen.processor import CACHE_LINE
from coin_envs.core.params import Params, Word

WIDTH = 32  # the most games in a vector, on any processor
ROW = WIDTH + WIDTH // 2  # words in a row of `packed_params`


def packed_params(params: Params) -> np.ndarray:
    """Return `params` for a kernel: uint32 (numbers, ROW).

    A row repeats its number `WIDTH` times in 32 bits and then `WIDTH` times in 16, so that either
    can be loaded as a vector. A flag is all ones or all zeros, and a float32 keeps its bits.
    """
    fields = map(np.atleast_1d, vars(params).values())
    words = [-each.astype(np.uint32) if each.dtype == bool else each for each in fields]
    rows = np.concatenate([each.view(np.uint32) for each in words])[:, None].repeat(WIDTH, axis=1)
    packed = aligned_empty((len(rows), ROW), np.dtype(np.uint32))
    return np.concatenate([rows, rows.astype(np.uint16).view(np.uint32)], axis=1, out=packed)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Do `np.empty`, starting on a cache line: a vector that spans two lines is slower to move."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


class PackedParams:
    """`Params` inside a kernel. Each field is loaded where it is used, which saves registers."""

    def __init__(self, example: Params, read_row: Callable[[int], Word], fixed_flags: bool) -> None:
        self._fields, self._read_row, self._fixed_flags = vars(example), read_row, fixed_flags
        starts = itertools.accumulate(map(np.size, self._fields.values()), initial=0)
        self._rows = dict(zip(self._fields, starts, strict=False))

    def __getattr__(self, name: str) -> Any:
        field, row = self._fields[name], self._rows[name]
        if isinstance(field, tuple):
            return _Entries(self._read, field, row)
        if self._fixed_flags and isinstance(field, np.bool_):
            return field
        return self._read(field, row)

    def _read(self, example: Any, row: int) -> Any:
        word = self._read_row(row)
        if isinstance(example, np.bool_):  # CUDA's simulator reads NumPy scalars
            return word != 0 if isinstance(word, np.generic) else word.as_flag()
        return word.view(np.float32) if isinstance(example, np.float32) else word


class _Entries(Sequence[Any]):
    """A tuple of `Params` inside a kernel."""

    def __init__(self, read: Callable[[Any, int], Any], example: tuple[Any, ...], row: int) -> None:
        self._read, self._example, self._rows = read, example, range(row, row + len(example))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return self._read(self._example[index], self._rows[index])


def unpack_params(
    example: Params, read_row: Callable[[int], Word], fixed_flags: bool = False
) -> Params:
    """Invert `packed_params`, given params of the same types, and a function that reads a row.

    With `fixed_flags`, the flags are those of `example`, so only one side of a branch is compiled.
    """
    return cast(Params, PackedParams(example, read_row, fixed_flags))
