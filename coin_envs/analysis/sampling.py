"""Estimate an outcome from episodes, in memory that does not grow with their number."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np

from coin_envs.analysis.intervals import Z95
from coin_envs.analysis.outcome import Outcome, kept_steps, outcome_of
from coin_envs.codegen.compiling import kernel
from coin_envs.core.picks import PICK_CODES, reward_table, reward_weights, unpack_picks
from coin_envs.core.rules import Rules
from coin_envs.engine.table_play import play_tables
from coin_envs.policies.play.episodes import blocks
from coin_envs.policies.play.seats import play
from coin_envs.policies.protocol import Policy
from coin_envs.policies.translation import table_at_hand

_FIRST_ROUND = 200  # the fewest episodes whose variance may end the sampling
_MOST_STEPS = 10**9  # that a tolerance may need, unless the caller limits the episodes
_PICKS_OF_CODE = np.array(unpack_picks(np.arange(PICK_CODES)), np.int64)


class Block(NamedTuple):
    """The picks in a block of n episodes. The axis of length 4 follows `Picks`.

    Attributes:
        counts: uint32 (4, n), in each episode.
        by_step: (kept steps, 4), at each step, summed over the episodes.
        discounted: float64 (4,), discounted and summed over the episodes, unless `discount` is 1.
    """

    counts: np.ndarray
    by_step: np.ndarray
    discounted: np.ndarray


class Totals:
    """Running sums over blocks of episodes, from which means and intervals follow."""

    def __init__(self, rules: Rules, discount: float) -> None:
        self._rules, self._discount = rules, discount
        # The sums of the products of (1, *counts). Python's integers keep them exact, so the
        # result does not depend on how the episodes were cut into blocks.
        self._moments = np.zeros((5, 5), object)
        self._by_step, self._discounted = np.zeros((kept_steps(rules), 4)), np.zeros(4)

    @property
    def episodes(self) -> int:
        """The number of episodes so far."""
        return self._moments[0, 0]

    def add(self, block: Block) -> None:
        """Count in the episodes of a block."""
        self._moments += _products(block.counts).astype(object)
        self._by_step += block.by_step
        self._discounted += block.discounted

    def ci95(self) -> np.ndarray:
        """Return the half-width of the normal interval of each player's reward per step: (2,)."""
        count, sums = self.episodes, self._moments[0, 1:]
        if count == 1:
            return np.full(2, np.nan)
        covariance = (count * self._moments[1:, 1:] - np.outer(sums, sums)) / (count * (count - 1))
        weights = reward_weights(self._rules) / self._rules.max_steps
        variance = np.diag(weights @ covariance.astype(float) @ weights.T)
        return Z95 * np.sqrt(np.maximum(variance, 0) / count)

    def outcome(self) -> Outcome:
        """Return the means over the episodes so far."""
        count = self.episodes
        picks = (self._moments[0, 1:] / count).astype(float)
        discounted = picks if self._discount == 1 else self._discounted / count
        return outcome_of(self._rules, picks, discounted, self._by_step / count, self.ci95(), count)


def sample(
    red: Policy,
    blue: Policy,
    rules: Rules,
    *,
    episodes: int | None,
    seed: int,
    discount: float,
    tolerance: float | None,
    advance: Callable[[int], None],
) -> Outcome:
    """Average the first episodes that `rollout` gives for `seed`.

    With a `tolerance`, episodes are played in rounds. An interval shrinks with the square root of
    their number, so each round predicts how many are needed in all, and the next plays up to that.
    `advance` is told the size of each block that has been played.
    """

    def allowed(needed: float) -> int:
        if episodes is None and needed * rules.max_steps > _MOST_STEPS:
            raise ValueError(
                f"a tolerance of {tolerance:g} needs about {needed:.2g} episodes, past the limit "
                f"of {_MOST_STEPS:.0e} steps; raise the tolerance, or give the most episodes"
            )
        return math.ceil(min(needed, episodes or math.inf))

    totals = Totals(rules, discount)
    goal = allowed(math.inf if tolerance is None else _first_round(rules, tolerance))
    while totals.episodes < goal:
        wanted = range(totals.episodes, goal)
        with closing(play_blocks(red, blue, rules, wanted, seed, discount)) as played:
            for block in played:
                totals.add(block)
                advance(block.counts.shape[1])
        if tolerance is not None and (widest := float(totals.ci95().max())) > tolerance:
            excess = widest / tolerance
            goal = allowed(1.1 * goal * excess * excess)  # a margin saves most rounds
    return totals.outcome()


def play_blocks(
    red: Policy, blue: Policy, rules: Rules, episodes: range, seed: int, discount: float
) -> Generator[Block, None, None]:
    """Play the episodes with those indices, block by block. Two tables play inside one kernel."""
    red_table, blue_table = table_at_hand(red, rules, 0), table_at_hand(blue, rules, 1)
    if red_table and blue_table:
        options = (episodes, seed, discount, kept_steps(rules))
        with closing(play_tables(red_table, blue_table, rules, *options)) as played:
            yield from map(Block._make, played)
    else:
        for block in blocks(rules, episodes):
            yield play_block(red, blue, rules, block, seed, discount)


def play_block(
    red: Policy, blue: Policy, rules: Rules, episodes: range, seed: int, discount: float
) -> Block:
    """Play the episodes with those indices as one batch, asking each policy at each step."""
    by_step, discounted = np.zeros((kept_steps(rules), 4)), np.zeros(4)
    steps = islice(play((red, blue), rules, seed, episodes), 1, None)
    for t, (tracked, _) in enumerate(steps):
        picks = _PICKS_OF_CODE @ np.bincount(tracked.last_step % PICK_CODES, minlength=PICK_CODES)
        by_step[t : t + 1] = picks
        discounted += discount**t * picks
    return Block(tracked.pick_counts, by_step, discounted)


def _first_round(rules: Rules, tolerance: float) -> float:
    """Return how many episodes to play before their variance is trusted.

    A kind of episode that is rarer than 1 in n may not show in n episodes. It could still move the
    mean by about a step's largest reward over n, so n is chosen to keep that within the tolerance.
    """
    largest = float(np.abs(reward_table(rules)).max())
    return max(_FIRST_ROUND, largest / tolerance)


@kernel
def _products(counts: np.ndarray) -> np.ndarray:
    """Sum the products of each two of (1, *counts) over the episodes: uint64 (5, 5)."""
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
