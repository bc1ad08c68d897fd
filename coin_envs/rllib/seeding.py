"""Give each of RLlib's workers and sub-environments a seed of its own."""

import hashlib
import itertools
import weakref
from collections.abc import Iterator
from typing import Any

from ray.rllib.env.env_context import EnvContext

# Counts the environments made from each context. The key is the context's id, since a context is
# unhashable and must not be changed. One count for the whole process would keep a second run in
# that process from repeating the first.
_INSTANCES: dict[int, Iterator[int]] = {}


def take_place(config: Any) -> tuple[int, ...] | None:
    """Return a new environment's (worker, vector index, count), or `None` for a plain dict.

    A runner hands one context, with `vector_index` 0, to all of its sub-environments.
    """
    if not isinstance(config, EnvContext):
        return None
    if id(config) not in _INSTANCES:
        _INSTANCES[id(config)] = itertools.count()
        weakref.finalize(config, _INSTANCES.pop, id(config))
    return int(config.worker_index or 0), int(config.vector_index), next(_INSTANCES[id(config)])


def mix(*parts: int | None) -> int:
    """A 64-bit seed that depends on every part and on their order."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())
