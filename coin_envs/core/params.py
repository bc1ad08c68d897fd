"""Rules as the plain numbers that a transition reads, so that one kernel serves many rules."""

import math
from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from coin_envs.core.rules import Rules

# Each of these holds one value for each game. It is a NumPy or JAX array or, while a kernel is
# being compiled, a `codegen.lanes.Lanes`.
Word: TypeAlias = Any  # an unsigned 32-bit integer
Flag: TypeAlias = Any  # a bool
Real: TypeAlias = Any  # float32 in a game, float64 in the solver

RECIPROCAL_BITS = 20
ACTION_BITS = 3  # no game has more than eight actions
_NO_ACTION = 0xFFFF


class Params(SimpleNamespace):
    """Rules as attributes, each a uint32, a bool, a float, or a tuple of one of those."""


def make_params(rules: Any, real: type = np.float32, **own: Any) -> Params:
    """Return the numbers that every game has, and a game's `own`, as NumPy scalars."""
    item_bytes, actions = np.dtype(rules.obs_dtype).itemsize, rules.num_actions
    share = math.ceil(rules.noise * 2**31 / actions)  # of 2**31 values, so many force each action
    pays_own, pays_other, pays_robbed = zip(*rules.payoffs, strict=True)
    values = {
        "obs_bytes": math.prod(rules.obs_shape) * item_bytes,  # kernels expect this one first
        "item_bytes": item_bytes,
        "max_steps": rules.max_steps,
        "actions": actions,
        "noisy": rules.noise > 0,
        "noise_cuts": tuple(min(k + 1, actions) * share for k in range(2**ACTION_BITS)),
        "pays_own": pays_own,
        "pays_other": pays_other,
        "pays_robbed": pays_robbed,
        "penalty_per_coin": rules.players > 2 and rules.penalty_per == "coin",
        "shared_reward": rules.shared_reward,
        **own,
    }

    def convert(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(convert, value))
        if isinstance(value, bool | np.bool_):
            return np.bool_(value)
        return real(value) if isinstance(value, float) else np.uint32(value)

    return Params(**{name: convert(value) for name, value in values.items()})


@lru_cache(maxsize=256)
def params_of(rules: Rules, real: type = np.float32) -> Params:
    """Return the `Params` that `transition.py` and `observation.py` read."""
    side, players, channels_last = rules.grid_size, rules.players, rules.obs_layout == "hwc"
    action_of = {move: action for action, move in enumerate(rules.moves)}
    pooled, others = rules.obs_others == "pooled", players - 1
    planes = [0, *[1] * others, 2, *[3] * others] if pooled else range(2 * players)
    own = {
        "side": side,
        "cells": side * side,
        "reciprocal": 2**RECIPROCAL_BITS // side + 1,  # cell // side is (cell * this) >> those bits
        # The action that moves right, and so on, or a number that is no action.
        **{move: action_of.get(move, _NO_ACTION) for move in ("right", "left", "down", "up")},
        "coin_each": rules.coins > 1,  # whether each player has a coin, or there is a single one
        "walls": rules.edges == "walls",
        "distinct_start": rules.start == "distinct",
        "spawn_avoids": rules.spawn != "anywhere",  # whether a coin cannot appear on some cells
        "spawn_elsewhere": rules.spawn == "elsewhere",
        "random_owner": rules.next_owner == "random",
        "pickup_both": rules.pickup == "both",
        "tie_random": rules.tie == "random",
        "tie_red": rules.tie == "red",
        "tie_blue": rules.tie == "blue",
        "shared_view": rules.obs_view == "shared",
        "egocentric": rules.obs_view == "egocentric",
        "pooled": pooled,
        "channels_last": channels_last,
        # In a flat observation: the distance between cells, and where the plane of each player and
        # then of each coin starts.
        "cell_stride": planes[-1] + 1 if channels_last else 1,
        "plane_starts": tuple(plane * (1 if channels_last else side * side) for plane in planes),
        # The two formats that the CPU has faster ways to write.
        "small_bytes": side == 3 and channels_last and rules.obs_dtype != "float32",
        "small_floats": side == 3 and rules.obs_dtype == "float32",
    }
    return make_params(rules, real, **own)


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
