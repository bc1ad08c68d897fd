"""`Rules` as the plain numbers that the transition reads, so that one kernel serves them all."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from coin_envs.core.rules import Rules

# Each of these holds one value for each game. It is a NumPy or JAX array or, while a kernel is
# being compiled, a `codegen.lanes.Lanes`.
Word: TypeAlias = Any  # an unsigned 32-bit integer
Flag: TypeAlias = Any  # a bool
Real: TypeAlias = Any  # float32 in a game, float64 in the solver

RECIPROCAL_BITS = 20
_NO_ACTION = 0xFFFF


class Params(NamedTuple):
    """The rules as scalars: integers first, then flags, then payoffs."""

    obs_bytes: Word  # of one game, for both players; the kernels look for it in the first row
    side: Word
    cells: Word
    reciprocal: Word  # cell // side == (cell * reciprocal) >> RECIPROCAL_BITS
    max_steps: Word
    actions: Word  # how many there are
    right: Word  # the action that moves right, or a number that is no action
    left: Word
    down: Word
    up: Word
    noise_share: Word  # how many of 2**31 random values force each one of the actions
    cell_stride: Word  # the distance between cells in a flat observation, in elements
    plane_stride: Word
    item_bytes: Word  # the size of one element
    two_coins: Flag
    walls: Flag
    noisy: Flag
    distinct_start: Flag
    spawn_avoids: Flag  # whether there are cells on which a coin cannot appear
    spawn_elsewhere: Flag
    random_owner: Flag
    pickup_both: Flag
    tie_random: Flag
    tie_red: Flag
    tie_blue: Flag
    shared_reward: Flag
    shared_view: Flag
    egocentric: Flag
    small_bytes: Flag  # whether an observation is 3x3, channels last, and of bytes
    small_floats: Flag  # whether it is 3x3 and of float32
    red_own: Real
    red_other: Real
    red_robbed: Real
    blue_own: Real
    blue_other: Real
    blue_robbed: Real


FIRST_FLAG = Params._fields.index("two_coins")
FIRST_REAL = Params._fields.index("red_own")


@lru_cache(maxsize=256)
def params_of(rules: Rules, real: type = np.float32) -> Params:
    """Return the `Params` of `rules` as NumPy scalars, with payoffs of type `real`."""
    side, channels_last = rules.grid_size, rules.obs_layout == "hwc"
    action_of = {move: action for action, move in enumerate(rules.moves)}
    words = {
        "obs_bytes": 2 * math.prod(rules.obs_shape) * np.dtype(rules.obs_dtype).itemsize,
        "side": side,
        "cells": side * side,
        "reciprocal": 2**RECIPROCAL_BITS // side + 1,
        "max_steps": rules.max_steps,
        "actions": rules.num_actions,
        **{move: action_of.get(move, _NO_ACTION) for move in ("right", "left", "down", "up")},
        "noise_share": math.ceil(rules.noise * 2**31 / rules.num_actions),
        "cell_stride": 4 if channels_last else 1,
        "plane_stride": 1 if channels_last else side * side,
        "item_bytes": np.dtype(rules.obs_dtype).itemsize,
    }
    flags = {
        "two_coins": rules.coins == 2,
        "walls": rules.edges == "walls",
        "noisy": rules.noise > 0,
        "distinct_start": rules.start == "distinct",
        "spawn_avoids": rules.spawn != "anywhere",
        "spawn_elsewhere": rules.spawn == "elsewhere",
        "random_owner": rules.next_owner == "random",
        "pickup_both": rules.pickup == "both",
        "tie_random": rules.tie == "random",
        "tie_red": rules.tie == "red",
        "tie_blue": rules.tie == "blue",
        "shared_reward": rules.shared_reward,
        "shared_view": rules.obs_view == "shared",
        "egocentric": rules.obs_view == "egocentric",
        "small_bytes": side == 3 and channels_last and rules.obs_dtype != "float32",
        "small_floats": side == 3 and rules.obs_dtype == "float32",
    }
    payoffs = zip(Params._fields[FIRST_REAL:], sum(rules.payoffs, ()), strict=True)
    return Params(
        **{name: np.uint32(value) for name, value in words.items()},
        **{name: np.bool_(value) for name, value in flags.items()},
        **{name: real(value) for name, value in payoffs},
    )


def branch(flag: Flag, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """Return `yes() if flag else no()`, for a flag that is the same for every game.

    Inside a kernel the flag is only known at run time, and this becomes a jump.
    """
    if isinstance(flag, bool | np.bool_):
        return yes() if flag else no()
    return flag.branch(yes, no)


def narrow(value: Word) -> Word:
    """Declare that `value` fits in 16 bits, as a cell or an action does. Arrays pass unchanged.

    A CPU kernel then holds twice as many in each register, and computes with them modulo 2**16
    until they meet a value of 32 bits, such as a field of `Params`.
    """
    return value.with_bits(16) if hasattr(value, "with_bits") else value


def widen(value: Word) -> Word:
    """Undo `narrow`, before arithmetic whose result needs more than 16 bits."""
    return value.with_bits(32) if hasattr(value, "with_bits") else value
