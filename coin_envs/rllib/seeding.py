"""Seeds for RLlib's environments, such that a seeded run never plays the same games twice."""

import hashlib
import inspect
import itertools
import secrets
import weakref
from collections.abc import Iterator
from typing import Any

from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.env_runner import EnvRunner

# Counts the environments that each runner or context has made. The key is its id, since a context
# is unhashable and must not be changed. One count for the whole process would keep a second run in
# that process from repeating the first.
_COUNTS: dict[int, Iterator[int]] = {}


def mix(*parts: Any) -> int:
    """Return a 64-bit seed that depends on every part and on their order."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


def calling_runner(method: str) -> Any:
    """Return the env runner whose `method` has led to this call, or `None`.

    RLlib gives training and evaluation the same `EnvContext`, and gives all environments of a
    runner the same index. Only the runner knows the difference, and it is not passed on.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == method and isinstance(frame.f_locals.get("self"), EnvRunner):
            return frame.f_locals["self"]
    return None


class Place:
    """Where an environment stands in a run. It is mixed into the seeds that the environment gets.

    Args:
        config: The environment's config. A plain dict outside a runner changes no seed.
        seed: The config's seed.
        runner: The env runner that is making the environment, or `None`.
    """

    def __init__(self, config: Any, seed: int | None, runner: Any) -> None:
        self.in_runner = runner is not None
        self._parts: tuple[Any, ...] | None = None
        self._last_seed: int | None = None
        self._episodes = 0
        if runner is not None:
            self._parts = (*runner_parts(runner, seed), _count(runner))
        elif isinstance(config, EnvContext):
            # With the config's seed, because RLlib's pre-check resets every environment with 42.
            indices = int(config.worker_index or 0), int(config.vector_index)
            self._parts = (seed, *indices, _count(config))

    def own_seed(self, seed: int | None) -> int | None:
        """Return the seed for the games, given a caller's. `None` goes on with the old streams."""
        if not self.in_runner:
            return seed if seed is None or self._parts is None else mix(seed, *self._parts)
        # A runner repeats its seed after each request for whole episodes, and after a restore from
        # a checkpoint. So every episode gets a seed that depends on how far the run has come.
        self._last_seed = self._last_seed if seed is None else seed
        self._episodes += 1
        runner = calling_runner("_sample")
        steps = 0 if runner is None else int(runner.num_env_steps_sampled_lifetime)
        return mix(self._last_seed, self._parts, self._episodes, steps)


def runner_parts(runner: Any, seed: int | None) -> tuple[Any, ...]:
    """Return what sets a runner's games apart, given the seed of the environment's config."""
    if seed is None and runner.config.seed is None:
        seed = secrets.randbits(64)
    return seed, runner._seed, runner.worker_index or 0, int(runner.config.in_evaluation)


def _count(maker: Any) -> int:
    if id(maker) not in _COUNTS:
        _COUNTS[id(maker)] = itertools.count()
        weakref.finalize(maker, _COUNTS.pop, id(maker))
    return next(_COUNTS[id(maker)])
