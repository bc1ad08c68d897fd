"""`Params` as one array that a kernel reads at run time, so that one kernel serves all rules."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import numpy as np

from coin_envs.core.params import FIRST_FLAG, FIRST_REAL, Params, Word, params_of
from coin_envs.core.rules import Rules

# The games in a CPU vector. They fill several registers, which gives the processor independent work
# while it waits for the result of an instruction. 16 is slower, and 64 is no faster.
WIDTH = 32
ROW = WIDTH + WIDTH // 2  # words in a row of `packed_params`
_LINE = 64  # bytes in a cache line


@lru_cache(maxsize=256)
def packed_params(rules: Rules) -> np.ndarray:
    """Return the `Params` of `rules` for a kernel: uint32 (fields, ROW).

    A row repeats its field `WIDTH` times in 32 bits and then `WIDTH` times in 16, so that either
    can be loaded as a vector. A flag is all ones or all zeros, and a payoff is its float32's bits.
    """
    params = params_of(rules)
    words = np.array(params[:FIRST_FLAG], np.uint32)
    flags = -np.array(params[FIRST_FLAG:FIRST_REAL], np.uint32)
    reals = np.array(params[FIRST_REAL:], np.float32).view(np.uint32)
    rows = np.concatenate([words, flags, reals]).repeat(WIDTH).reshape(-1, WIDTH)
    packed = aligned_empty((len(rows), ROW), np.dtype(np.uint32))
    return np.concatenate([rows, rows.astype(np.uint16).view(np.uint32)], axis=1, out=packed)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Do `np.empty`, starting on a cache line: a vector that spans two lines is slower to move."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + _LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _LINE)


class PackedParams:
    """`Params` inside a kernel. Each field is loaded where it is used, which saves registers."""

    def __init__(self, read_row: Callable[[int], Word]) -> None:
        self._read_row = read_row

    def __getattr__(self, name: str) -> Any:
        row = Params._fields.index(name)
        word = self._read_row(row)
        if row >= FIRST_REAL:
            return word.view(np.float32)
        if row >= FIRST_FLAG:  # CUDA's simulator reads NumPy scalars
            return word != 0 if isinstance(word, np.generic) else word.as_flag()
        return word


def unpack_params(read_row: Callable[[int], Word]) -> Params:
    """Invert `packed_params`, given a function that reads one of its rows."""
    return cast(Params, PackedParams(read_row))
