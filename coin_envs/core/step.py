"""`Step`: what a step of a batch returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_bytes, check_int
from coin_envs.core.rules import Rules
from coin_envs.core.variant import variant_of

Layout = dict[str, tuple[tuple[int, ...], np.dtype]]


@dataclass(frozen=True, eq=False)
class Step:
    """The result of one step of N games, with the P players first: index 0 is red and 1 is blue.

    The fields are NumPy arrays on the CPU, torch tensors on CUDA and JAX arrays under JAX.

    Attributes:
        obs: `rules.obs_dtype` (P, N, *rules.obs_shape), the board after the step.
        rewards: float32 (P, N).
        truncated: bool (N,), whether the game has reached `max_steps`.
        took_own: bool (P, N), whether the player took its own coin.
        took_other: bool (P, N), whether it took another player's.
    """

    obs: Any
    rewards: Any
    truncated: Any
    took_own: Any
    took_other: Any

    @property
    def took(self) -> Any:
        """Who took whose coin: bool (P, P, N), by taker and then by owner."""
        if len(self.took_own) != 2:
            raise ValueError("a Step of more than two players must be one that step() returned")
        took = self.took_other[[0, 0, 1, 1]]
        took[[0, 3]] = self.took_own
        return took.reshape(2, *self.took_own.shape)


@dataclass(frozen=True, eq=False)
class StepWithTook(Step):
    """A `Step` that stores `took`. With more than two players, the other fields do not imply it."""

    took: Any = None


def step_layout(rules: Rules, count: int) -> Layout:
    """The shape and dtype of each field of a `Step`, in order."""
    flags, players = np.dtype(np.bool_), rules.players
    layout: Layout = {
        "obs": ((players, count, *rules.obs_shape), np.dtype(rules.obs_dtype)),
        "rewards": ((players, count), np.dtype(np.float32)),
        "truncated": ((count,), flags),
        "took_own": ((players, count), flags),
        "took_other": ((players, count), flags),
    }
    return layout | {"took": ((players, players, count), flags)} if players > 2 else layout


def check_size(rules: Rules, num_envs: Any, name: str = "num_envs") -> int:
    """`num_envs` as an `int`, if one step of that many games fits in 32 GiB."""
    count = check_int(name, num_envs, 1)
    fields = step_layout(rules, count).values()
    state_and_actions = 4 * (variant_of(rules).words + 4) + 8 * rules.players
    size = count * state_and_actions + sum(math.prod(s) * d.itemsize for s, d in fields)
    check_bytes(f"one step of {count:,} games", size, f"lower {name} or grid_size")
    return count
