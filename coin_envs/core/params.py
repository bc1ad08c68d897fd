"""`Rules` as the plain numbers that the transition reads, so that one kernel serves them all."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from coin_envs.core.rules import DIRECTIONS, Rules

# One value for each game: a NumPy or JAX array, or the vector lanes of a kernel being compiled.
Word: TypeAlias = Any  # uint32
Flag: TypeAlias = Any  # bool
Real: TypeAlias = Any  # float32 in a game, float64 in the solver

RECIPROCAL_BITS = 20
STEP_BITS = 6


class Params(NamedTuple):
    """The rules as scalars: words first, then flags, then payoffs."""

    side: Word
    cells: Word
    reciprocal: Word  # cell // side == (cell * reciprocal) >> RECIPROCAL_BITS
    max_steps: Word
    actions: Word
    row_steps: Word  # STEP_BITS for each action: how far down it goes; see `params_of`
    column_steps: Word
    noise_share: Word  # of the 2**31 random values, how many replace an action by each action
    cell_stride: Word  # in elements of an observation
    plane_stride: Word
    item_bytes: Word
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
    nine_words: Flag  # an observation is nine cells of four bytes, as in most presets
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
    """The numbers as NumPy scalars, with payoffs of type `real`."""
    side, last = rules.grid_size, rules.obs_layout == "hwc"

    def steps(axis: int) -> int:
        # Steps are unsigned: -1, 0 and 1 are stored plus one with walls, else modulo the side.
        signed = [DIRECTIONS[move][axis] for move in rules.moves]
        each = [step + 1 if rules.edges == "walls" else step % side for step in signed]
        return sum(step << (STEP_BITS * action) for action, step in enumerate(each))

    words = {
        "side": side,
        "cells": side * side,
        "reciprocal": 2**RECIPROCAL_BITS // side + 1,
        "max_steps": rules.max_steps,
        "actions": rules.num_actions,
        "row_steps": steps(0),
        "column_steps": steps(1),
        "noise_share": math.ceil(rules.noise * 2**31 / rules.num_actions),
        "cell_stride": 4 if last else 1,
        "plane_stride": 1 if last else side * side,
        "item_bytes": np.dtype(rules.obs_dtype).itemsize,
    }
    flags = {
        "two_coins": rules.coins == 2,
        "distinct_start": rules.start == "distinct",
        "walls": rules.edges == "walls",
        "noisy": rules.noise > 0,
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
        "nine_words": side == 3 and last and rules.obs_dtype != "float32",
    }
    payoffs = zip(Params._fields[FIRST_REAL:], sum(rules.payoffs, ()), strict=True)
    return Params(
        **{name: np.uint32(value) for name, value in words.items()},
        **{name: np.bool_(value) for name, value in flags.items()},
        **{name: real(value) for name, value in payoffs},
    )


def branch(flag: Flag, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """`yes() if flag else no()`, for a flag that is the same for every game.

    Inside a kernel the flag is only known at run time, and this becomes a jump.
    """
    if isinstance(flag, bool | np.bool_):
        return yes() if flag else no()
    return flag.branch(yes, no)
