"""The spaces of the JaxMARL adapter: JaxMARL's own if it is installed, and these if not."""

import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

from coin_envs.jax.common import jax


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


def space_classes() -> tuple[Any, Any]:
    """Return the classes `Box` and `Discrete`. JaxMARL's wrappers accept only JaxMARL's own."""
    try:
        # Importing it replaces both streams, which would cut a notebook off. This puts them back.
        with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):
            from jaxmarl.environments import spaces
    except ImportError:
        return Box, Discrete
    return spaces.Box, spaces.Discrete
