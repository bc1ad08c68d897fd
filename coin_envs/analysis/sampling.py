"""Estimate outcomes from episodes, in memory that does not grow with their number."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from coin_envs.analysis.intervals import Z95
from coin_envs.analysis.outcome import Outcome, figures_of_picks, kept_steps, outcome_of
from coin_envs.core.picks import rewards_of
from coin_envs.core.rules import Rules
from coin_envs.core.table import Table
from coin_envs.engine.table_play import play_tables
from coin_envs.policies.play.episodes import block_size, default_episodes
from coin_envs.policies.play.seats import Match, play
from coin_envs.policies.protocol import Policy
from coin_envs.policies.translation import table_at_hand

_FIRST_ROUND = 200  # the fewest episodes whose variance may end the sampling
_MOST_STEPS = 10**9  # that a tolerance may need, unless the caller limits the episodes
_MOST_GAMES = 2**16  # in a batch of several matches
_TABLE_STEPS = 2**26  # that two tables play between two updates of the progress bar

Advance = Callable[[int], object]  # is told of more episodes played
# Calls each job on an executor, and yields the results in the jobs' order.
Runner = Callable[[Sequence[Callable[[], list["Totals"]]]], Iterable[list["Totals"]]]


class Lineup(NamedTuple):
    """A policy for each seat, and the seed of the episodes that they play."""

    policies: Sequence[Policy]
    seed: int


class Block(NamedTuple):
    """The figures of n episodes. An axis of 3 holds rewards, own coins and others' coins.

    Attributes:
        sums: (3, P, n), in each episode.
        by_step: (kept steps, 3, P), at each step, summed over the episodes.
        discounted: (P,), the discounted rewards, summed over the episodes.
    """

    sums: np.ndarray
    by_step: np.ndarray
    discounted: np.ndarray


class Totals(NamedTuple):
    """Sums over episodes, from which means and intervals follow. `squares` are of the returns."""

    episodes: int = 0
    sums: np.ndarray = np.zeros(())
    squares: np.ndarray = np.zeros(())
    by_step: np.ndarray = np.zeros(())
    discounted: np.ndarray = np.zeros(())

    @classmethod
    def of(cls, block: Block) -> "Totals":
        """Sum a block's episodes."""
        squares = np.einsum("pn,pn->p", block.sums[0], block.sums[0])
        return cls(block.sums.shape[-1], block.sums.sum(axis=-1), squares, *block[1:])

    def plus(self, other: "Totals") -> "Totals":
        """Return the totals of both sets of episodes."""
        return Totals._make(a + b for a, b in zip(self, other, strict=True))  # type: ignore[operator]

    def outcome(self, rules: Rules) -> Outcome:
        """Return the means over the episodes."""
        count = self.episodes
        ci95 = normal_interval(count, self.sums[0], self.squares) / rules.max_steps
        means = (each / count for each in (self.sums, self.discounted, self.by_step))
        return outcome_of(rules, *means, ci95=ci95, episodes=count)


def normal_interval(count: int, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return the half-width of the 95% interval of a mean, given the sum and the sum of squares."""
    variance = np.maximum(squares - sums**2 / count, 0) / (count - 1 or np.nan)
    return Z95 * np.sqrt(variance / count)


def sample(
    lineups: Sequence[Lineup],
    rules: Rules,
    run: Runner | None,
    advance: Advance,
    *,
    episodes: int | None,
    discount: float,
    tolerance: float | None,
) -> list[Outcome]:
    """For each lineup, average the first episodes that `rollout` gives for its seed.

    With a `tolerance`, episodes are played in rounds. An interval shrinks with the square root of
    their number, so each round predicts how many are needed in all, and the next plays up to that.
    Without a `run`, the games are played in this thread.
    """

    def allowed(needed: float) -> int:
        if episodes is None and needed * rules.max_steps > _MOST_STEPS:
            raise ValueError(
                f"a tolerance of {tolerance:g} needs about {needed:.2g} episodes, past the limit "
                f"of {_MOST_STEPS:.0e} steps; raise the tolerance, or give the most episodes"
            )
        return math.ceil(min(needed, episodes or math.inf))

    first = allowed(_first_round(rules, tolerance)) if tolerance else sample_size(rules, episodes)
    totals, goals = [Totals()] * len(lineups), [first] * len(lineups)
    while True:
        wanted = {i: range(totals[i].episodes, goal) for i, goal in enumerate(goals)}
        batches = _batches(
            {i: Match(*lineups[i], each) for i, each in wanted.items() if each}, rules
        )
        if not batches:
            return [each.outcome(rules) for each in totals]
        jobs = [partial(_totals, list(batch.values()), rules, discount) for batch in batches]
        results = run(jobs) if run else (job(advance) for job in jobs)
        for batch, played in zip(batches, results, strict=True):
            for i, more in zip(batch, played, strict=True):
                totals[i] = totals[i].plus(more)
                if run:  # a job elsewhere cannot reach our progress bar
                    advance(more.episodes)
                if tolerance and totals[i].episodes == goals[i]:
                    excess = float(totals[i].outcome(rules).ci95.max()) / tolerance
                    if excess > 1:  # a margin of a tenth saves most further rounds
                        goals[i] = allowed(1.1 * goals[i] * excess * excess)


def sample_size(rules: Rules, episodes: int | None) -> int:
    """Return how many episodes to sample without a tolerance."""
    return episodes or default_episodes(rules, 100_000)


def play_blocks(
    matches: Sequence[Match], rules: Rules, discount: float, advance: Advance = lambda count: None
) -> list[Block]:
    """Play the matches as one batch, asking the policies at each step. Return a block for each.

    A batch can take a minute, so each step counts as its share of the episodes for `advance`.
    """
    firsts = np.cumsum([0, *(len(match.episodes) for match in matches)])
    sums, discounted = (
        np.zeros((3, rules.players, firsts[-1])),
        np.zeros((rules.players, len(matches))),
    )
    by_step = np.zeros((kept_steps(rules), 3, rules.players, len(matches)))
    with _one_torch_thread():
        for t, (tracked, _) in enumerate(islice(play(matches, rules), 1, None)):
            took = tracked.took
            own = took.diagonal().T
            step = np.stack([rewards_of(rules, took, np.float64), own, took.sum(axis=1) - own])
            sums += step
            by_step[t : t + 1] = by_match = np.add.reduceat(step, firsts[:-1], axis=-1)
            discounted += discount**t * by_match[0]
            before, after = (tracked.count * each // rules.max_steps for each in (t, t + 1))
            advance(after - before)
    parts = np.split(sums, firsts[1:-1], axis=-1)
    return [Block(part, by_step[..., i], discounted[:, i]) for i, part in enumerate(parts)]


def _batches(matches: dict[int, Match], rules: Rules) -> list[dict[int, Match]]:
    """Take the next episodes of each match, and group the matches to play side by side.

    A network takes far less time for many games at once than for a few at a time. Two tables play
    alone, since they have a faster loop.
    """
    size, alone = block_size(rules), []
    batches: list[tuple[dict[int, Match], Counter[object]]] = []
    for i, match in matches.items():
        if _tables(match, rules):
            most = max(1, _TABLE_STEPS // rules.max_steps)
            alone.append({i: match._replace(episodes=match.episodes[:most])})
            continue
        match = match._replace(episodes=match.episodes[:size])
        count, seats = len(match.episodes), [(p, id(each)) for p, each in enumerate(match.policies)]
        for batch, games in batches:  # noqa: B007
            if games["all"] + count <= _MOST_GAMES and all(games[s] + count <= size for s in seats):
                break
        else:
            batches.append((batch := {}, games := Counter()))
        batch[i] = match
        games.update(dict.fromkeys(["all", *seats], count))
    return [batch for batch, _ in batches] + alone


def _totals(
    matches: Sequence[Match], rules: Rules, discount: float, advance: Advance = lambda count: None
) -> list[Totals]:
    """Play one of `_batches`."""
    tables, (_, seed, episodes) = _tables(matches[0], rules), matches[0]
    if not tables:
        return [Totals.of(block) for block in play_blocks(matches, rules, discount, advance)]
    totals, weights = Totals(), figures_of_picks(rules)
    with closing(
        play_tables(*tables, rules, episodes, seed, discount, kept_steps(rules))
    ) as blocks:
        for counts, by_step, discounted in blocks:
            steps = np.einsum("kpi,ti->tkp", weights, by_step)
            totals = totals.plus(Totals.of(Block(weights @ counts, steps, weights[0] @ discounted)))
            advance(counts.shape[-1])
    return [totals]


def _tables(match: Match, rules: Rules) -> tuple[Table, Table] | None:
    red, blue = (table_at_hand(match.policies[player], rules, player) for player in (0, 1))
    return (red, blue) if red and blue else None


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """On a busy machine torch's threads spin while they wait for each other, and take minutes."""
    torch = sys.modules.get("torch")
    if torch is None or (threads := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _first_round(rules: Rules, tolerance: float) -> float:
    """Return how many episodes to play before their variance is trusted.

    A kind of episode that is rarer than 1 in n may not show in n episodes. It could still move the
    mean by about the largest payoff over n, so n is chosen to keep that within the tolerance.
    """
    return max(_FIRST_ROUND, float(np.abs(rules.payoffs).max()) / tolerance)
