"""Random numbers: each is a function of the seed, game, episode, step and purpose."""

import secrets
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs.core.params import Word

# What a game draws random words for. The numbers are part of every stored trajectory.
START_PLAYERS, START_COINS, SETTLE, ACTIONS, NOISE = range(5)
MAX_STREAMS = 2**32

# `draw(purpose, block=0)` gives two random words. A purpose has as many blocks as it needs.
Draw: TypeAlias = Callable[..., tuple[Word, Word]]

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


def threefry(key0: Word, key1: Word, x0: Word, x1: Word) -> tuple[Word, Word]:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011)."""
    keys = (key0, key1, key0 ^ key1 ^ _PARITY)
    x0, x1 = x0 + key0, x1 + key1
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            x0 = x0 + x1
            x1 = ((x1 << bits) | (x1 >> (32 - bits))) ^ x0
        x0, x1 = x0 + keys[group % 3], x1 + keys[(group + 1) % 3] + group
    return x0, x1


def draw_words(draw: Draw, purpose: int, count: int) -> list[Word]:
    """The first `count` random words for a purpose."""
    return [word for block in range((count + 1) // 2) for word in draw(purpose, block)][:count]


def stream_key(seed_high: Word, seed_low: Word, index: Word) -> tuple[Word, Word]:
    """The key of game `index` under a seed."""
    return threefry(seed_high, seed_low, index, index & 0)


def check_seed(seed: Any) -> int:
    """`seed` as an integer from 0 to 2**64 - 1."""
    return check_int("seed", seed, 0, 2**64 - 1)


def is_many(seed: Any) -> bool:
    """Whether `seed` is a list or array of seeds."""
    return isinstance(seed, list | tuple | range) or np.ndim(seed) > 0


def check_seeds(seeds: Any, count: int) -> np.ndarray:
    """A seed for each game, as uint64 (count,)."""
    if len(seeds) != count:
        raise ValueError(f"expected one seed for each of {count} games, got {len(seeds)}")
    if isinstance(seeds, np.ndarray) and (seeds.ndim, seeds.dtype) == (1, np.uint64):
        return seeds
    each = seeds.tolist() if hasattr(seeds, "tolist") else seeds
    return np.array([check_seed(seed) for seed in each], np.uint64)


def seed_words(seed: Any, count: int, first: int = 0) -> np.ndarray:
    """The arguments of `stream_key` for `count` games: uint32 (3, count).

    An integer gives streams `first`, `first + 1`, ... of that seed; a list gives stream 0 of each
    of its seeds; `None` draws a random seed.
    """
    words = np.zeros((3, count), np.uint32)
    if is_many(seed):
        seeds = check_seeds(seed, count)
    else:
        seeds = np.array(secrets.randbits(64) if seed is None else check_seed(seed), np.uint64)
        words[2] = np.arange(first, first + count, dtype=np.uint32)
    words[0], words[1] = seeds >> 32, seeds & 0xFFFFFFFF
    return words


def action_cuts(probs: np.ndarray) -> np.ndarray:
    """Turn probabilities (..., A) into the A - 1 thresholds that `cut_action` takes.

    Threshold k is floor(2**31 (p_0 + ... + p_k)). With 31 bits in place of 32, a probability of 1
    still fits in a word, so an action of probability 0 is never drawn.
    """
    total = np.cumsum(probs, axis=-1, dtype=np.float64)
    return (total[..., :-1] / total[..., -1:] * 2**31).astype(np.uint32)


def cut_action(xp: Any, cuts: Any, word: Word) -> Word:
    """The action that `word` draws: the number of thresholds that its top 31 bits reach."""
    action = word & 0
    for cut in cuts:
        action = action + (word >> 1 >= cut)
    return action
