"""Sampled expectations, in blocks, in memory that does not grow with the number of episodes."""

from collections.abc import Callable, Iterator
from statistics import NormalDist

import numpy as np

from coin_envs.analysis.outcome import Outcome, outcome_of
from coin_envs.codegen.compiling import kernel
from coin_envs.codegen.packed_params import WIDTH, packed_params
from coin_envs.core.picks import reward_weights, unpack_picks
from coin_envs.core.rules import Rules
from coin_envs.core.streams import seed_words
from coin_envs.core.table import Table
from coin_envs.engine import threads
from coin_envs.engine.cpu.table_kernels import play_episodes
from coin_envs.policies.episodes import blocks, seat_players
from coin_envs.policies.protocol import Policy
from coin_envs.policies.translation import table_at_hand

# A block's sums of products of (1, *picks), uint64 (5, 5), and its sum of discounted picks (4,).
Sums = tuple[np.ndarray, np.ndarray]
_BLOCK_STEPS = 2**18  # about a millisecond of work


def sample(
    red: Policy,
    blue: Policy,
    rules: Rules,
    episodes: int,
    seed: int,
    discount: float,
    advance: Callable[[int], None],
) -> Outcome:
    """The mean of the episodes that `rollout` would give. `advance` hears of each block."""
    red_table, blue_table = table_at_hand(red, rules, 0), table_at_hand(blue, rules, 1)
    if red_table and blue_table:
        parts = _fused_blocks(red_table, blue_table, rules, range(episodes), seed, discount)
    else:
        parts = (
            _block(red, blue, rules, each, seed, discount)
            for each in blocks(rules, range(episodes))
        )
    # Python's integers keep the sums exact, so the result does not depend on the blocks.
    moments, discounted = np.zeros((5, 5), object), np.zeros(4)
    for products, weighted in parts:
        moments += products.astype(object)
        discounted += weighted
        advance(int(products[0, 0]))
    picks = (moments[0, 1:] / episodes).astype(float)
    discounted = picks if discount == 1 else discounted / episodes
    return outcome_of(rules, picks, discounted, _half_width(rules, moments), episodes)


def _half_width(rules: Rules, moments: np.ndarray) -> np.ndarray:
    count, sums = moments[0, 0], moments[0, 1:]
    if count == 1:
        return np.full(2, np.nan)
    covariance = (count * moments[1:, 1:] - np.outer(sums, sums)) / (count * (count - 1))
    weights = reward_weights(rules) / rules.max_steps
    variance = np.diag(weights @ covariance.astype(float) @ weights.T)
    return NormalDist().inv_cdf(0.975) * np.sqrt(np.maximum(variance, 0) / count)


def _block(
    red: Policy, blue: Policy, rules: Rules, block: range, seed: int, discount: float
) -> Sums:
    tracked, seats = seat_players(red, blue, rules, seed, block)
    discounted = np.zeros(4)
    for t in range(rules.max_steps):
        for seat in seats:
            seat.choose()
        tracked.play(observe=False)
        if discount != 1:
            discounted += discount**t * np.sum(unpack_picks(tracked.last_step), axis=1)
    return _products(tracked.pick_counts), discounted


def _fused_blocks(
    red: Table, blue: Table, rules: Rules, episodes: range, seed: int, discount: float
) -> Iterator[Sums]:
    """Two tables play inside one kernel, a block on each thread."""
    packed, tables = packed_params(rules), (*red.arrays, *blue.arrays)
    size = WIDTH * max(1, _BLOCK_STEPS // rules.max_steps // WIDTH)

    def play(block: range) -> Sums:
        counts, discounted = np.empty((4, len(block)), np.uint32), np.zeros(4)
        seeds = seed_words(seed, len(block), block.start)
        play_episodes(packed, seeds, rules.max_steps, discount, counts, discounted, *tables)
        return _products(counts), discounted

    jobs = (episodes[first : first + size] for first in episodes[::size])
    return threads.in_order(threads.pool(), play, jobs, 4 * threads.usable_cores())


@kernel
def _products(counts: np.ndarray) -> np.ndarray:
    products = np.zeros((5, 5), np.uint64)
    products[0, 0] = counts.shape[1]
    for i in range(4):
        for j in range(i + 1):
            plain = total = np.uint64(0)
            for k in range(counts.shape[1]):
                plain += counts[i, k]
                total += np.uint64(counts[i, k]) * counts[j, k]
            products[0, i + 1] = products[i + 1, 0] = plain
            products[i + 1, j + 1] = products[j + 1, i + 1] = total
    return products
