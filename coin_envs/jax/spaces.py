"""The spaces of the JaxMARL adapter: JaxMARL's own if it is installed, and these if not."""

from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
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


def space_classes() -> tuple[Any, Any]:
    """Return the classes `Box` and `Discrete`. JaxMARL's wrappers accept only JaxMARL's own."""
    try:
        with redirect_stdout(StringIO()):  # it prints while it is imported
            from jaxmarl.environments import spaces
    except ImportError:
        return Box, Discrete
    return spaces.Box, spaces.Discrete
