"""`Params` as one array that a kernel reads at run time, so that one kernel serves all rules."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import numpy as np

from coin_envs.core.params import FIRST_FLAG, FIRST_REAL, Params, Word, params_of
from coin_envs.core.rules import Rules

WIDTH = 16  # games in a CPU vector: two AVX2 registers, enough to hide Threefry's latency


@lru_cache(maxsize=256)
def packed_params(rules: Rules) -> np.ndarray:
    """The numbers for a kernel: uint32 (numbers, WIDTH), each ready to be loaded as a vector.

    A flag is all ones or all zeros, and a payoff is the bit pattern of its float32.
    """
    params = params_of(rules)
    words = np.array(params[:FIRST_FLAG], np.uint32)
    flags = -np.array(params[FIRST_FLAG:FIRST_REAL], np.uint32)
    reals = np.array(params[FIRST_REAL:], np.float32).view(np.uint32)
    return np.concatenate([words, flags, reals]).repeat(WIDTH).reshape(-1, WIDTH)


class PackedParams:
    """`Params` inside a kernel. Each is read where it is used, which spares registers."""

    def __init__(self, read_row: Callable[[int], Word]) -> None:
        self._read_row = read_row

    def __getattr__(self, name: str) -> Any:
        row = Params._fields.index(name)
        word = self._read_row(row)
        if row >= FIRST_REAL:
            return word.view(np.float32)
        return word.astype(np.bool_) if row >= FIRST_FLAG else word


def unpack_params(read_row: Callable[[int], Word]) -> Params:
    """The inverse of `packed_params`, given a function that reads one of its rows."""
    return cast(Params, PackedParams(read_row))
