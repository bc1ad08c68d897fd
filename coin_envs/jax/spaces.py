"""Spaces for the JaxMARL adapter."""

import sys
from dataclasses import dataclass
from typing import Any

from coin_envs._support.extras import require

jax = require("jax", "jax")


@dataclass(frozen=True)
class Discrete:
    """The integers below `n`."""

    n: int
    shape = ()
    dtype = jax.numpy.int32

    def sample(self, key: Any) -> Any:
        return jax.random.randint(key, (), 0, self.n, self.dtype)

    def contains(self, x: Any) -> Any:
        return (x >= 0) & (x < self.n)


@dataclass(frozen=True)
class Box:
    """Arrays of whole numbers from `low` to `high`."""

    low: int
    high: int
    shape: tuple[int, ...]
    dtype: Any

    def sample(self, key: Any) -> Any:
        return jax.random.randint(key, self.shape, self.low, self.high + 1).astype(self.dtype)

    def contains(self, x: Any) -> Any:
        return ((x >= self.low) & (x <= self.high)).all()


def space_classes() -> Any:
    """These classes, or JaxMARL's in a program that uses it: its wrappers test for its own."""
    return sys.modules.get("jaxmarl.environments.spaces", sys.modules[__name__])
