"""`Step`: what a step of a batch returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_bytes, check_int
from coin_envs.core.rules import Rules

_STATE_AND_ACTION_BYTES = 24 + 16

Layout = dict[str, tuple[tuple[int, ...], np.dtype]]


@dataclass(frozen=True, eq=False)
class Step:
    """The result of one step of N games, players first: index 0 is red and 1 is blue.

    The fields are NumPy arrays on the CPU, torch tensors on CUDA and JAX arrays under JAX.

    Attributes:
        obs: `rules.obs_dtype` (2, N, *rules.obs_shape), the board after the step.
        rewards: float32 (2, N).
        truncated: bool (N,), whether the game has reached `max_steps`.
        took_own: bool (2, N), whether the player took its own coin.
        took_other: bool (2, N), whether it took the other's.
    """

    obs: Any
    rewards: Any
    truncated: Any
    took_own: Any
    took_other: Any


def step_layout(rules: Rules, count: int) -> Layout:
    """The shape and dtype of each field of a `Step`, in order."""
    flags = np.dtype(np.bool_)
    return {
        "obs": ((2, count, *rules.obs_shape), np.dtype(rules.obs_dtype)),
        "rewards": ((2, count), np.dtype(np.float32)),
        "truncated": ((count,), flags),
        "took_own": ((2, count), flags),
        "took_other": ((2, count), flags),
    }


def check_size(rules: Rules, num_envs: Any, name: str = "num_envs") -> int:
    """`num_envs` as an `int`, if one step of that many games fits in 32 GiB."""
    count = check_int(name, num_envs, 1)
    fields = step_layout(rules, count).values()
    size = count * _STATE_AND_ACTION_BYTES + sum(math.prod(s) * d.itemsize for s, d in fields)
    check_bytes(f"one step of {count:,} games", size, f"lower {name} or grid_size")
    return count
