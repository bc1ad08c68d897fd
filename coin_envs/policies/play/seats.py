"""`Seat`, a policy that plays one side of a batch, and `play`, the loop over seats and steps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from coin_envs.core import streams
from coin_envs.core.rules import Rules
from coin_envs.engine.cpu.games import restore
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.play.memory import put, take
from coin_envs.policies.play.views import view_of
from coin_envs.policies.protocol import Policy, ask
from coin_envs.policies.translation import check_game, in_seat, table_at_hand


class Seat:
    """One player of N games. Call `choose` once before each step.

    A game's memory starts afresh whenever its `t` is 0, so games may be reset at any time. Scripts
    and tables are played by a kernel where they can be, and any other policy through its `act`.

    Args:
        policy: What plays.
        tracked: The games.
        player: The seat, counted from 0.
        games: The indices of the games that it plays, if those are not all.
    """

    def __init__(
        self, policy: Policy, tracked: TrackedBatch, player: int, games: np.ndarray | None = None
    ) -> None:
        policy = in_seat(policy, player)
        check_game(policy, tracked.rules)
        self.policy, self.tracked, self.player = policy, tracked, player
        self._games = np.arange(tracked.count) if games is None else games
        self._table = table_at_hand(policy, tracked.rules, player)
        self._rows = np.zeros(tracked.count, np.uint32)  # the table's row for each game
        self._probs = np.empty((0, 0))
        self._memory: Any = np.zeros((2, tracked.count), np.uint32) if self._table else None

    def __setstate__(self, saved: dict[str, Any]) -> None:
        restore(self, saved)

    def choose(self, mask: np.ndarray | None = None) -> None:
        """Set the player's next action, at least in the games where `mask`, bool (N,), is true."""
        tracked, player = self.tracked, self.player
        if self._table is None:
            asked = np.ones(len(self._games), bool) if mask is None else mask[self._games]
            if asked.any():
                self._recall_and_act(np.flatnonzero(asked))
        elif len(self._games) == tracked.count:
            tracked.choose_from_table(player, self._table, self._memory, self._rows)
        else:  # the kernel chooses in all games, so give the other games their actions back
            actions = tracked.actions(player).copy()
            tracked.choose_from_table(player, self._table, self._memory, self._rows)
            actions[self._games] = tracked.actions(player)[self._games]
            tracked.set_actions(player, actions)

    def action_prob(self) -> np.ndarray:
        """Return the probability of each action just chosen: float64 (N,), NaN if it is unknown.

        The last `choose` must have been for all games.
        """
        actions = self.tracked.actions(self.player)
        if self._table is not None:
            probs = self._table.probs
            return probs.ravel().take(self._rows.astype(np.intp) * probs.shape[-1] + actions)
        if getattr(self.policy, "gives_actions", False):
            return np.full(len(actions), np.nan)
        return self._probs[np.arange(len(actions)), actions]

    def _recall_and_act(self, rows: np.ndarray) -> None:
        """Act in some of its games with their memory, or a fresh one where an episode starts."""
        new = self.tracked.t[self._games[rows]] == 0
        if new.all():
            return self._act(rows, self.policy.initial_memory(len(rows)))
        memory = self._memory if len(rows) == len(self._games) else take(self._memory, rows)
        if memory is None or not new.any():
            return self._act(rows, memory)
        initial = self.policy.initial_memory(int(new.sum()))
        if initial is not None:
            return self._act(rows, put(memory, len(rows), np.flatnonzero(new), initial))
        # The memory starts as None, which cannot share an array with the other games' memory.
        self._act(rows[~new], take(self._memory, rows[~new]))
        self._act(rows[new], None)

    def _act(self, rows: np.ndarray, memory: Any) -> None:
        tracked, games = self.tracked, self._games[rows]
        state = (each.take(games, -1) for each in (tracked.boards, tracked.t, tracked.last_steps))
        view = view_of(tracked.rules, self.player, *state)
        self._probs, memory = ask(self.policy, view, memory, len(games))
        if len(rows) == len(self._games):
            self._memory = memory
        elif memory is not None:
            self._memory = put(self._memory, len(self._games), rows, memory)
        words = tracked.action_words()[self.player].take(games)
        cuts = streams.action_cuts(self._probs).T
        tracked.set_actions(self.player, streams.cut_action(np, cuts, words), games)


class Match(NamedTuple):
    """Some episodes of a seed, by their indices, with a policy in each seat."""

    policies: Sequence[Policy]
    seed: int
    episodes: range


def play(matches: Sequence[Match], rules: Rules) -> Iterator[tuple[TrackedBatch, list[Seat]]]:
    """Play matches side by side in one batch. A policy is asked once a step for each of its seats.

    Yields:
        The games, match after match, and their seats: at the start, and again after each step.
    """
    starts, first = [], 0
    places: dict[tuple[int, int], tuple[Policy, list[int]]] = {}
    for policies, seed, episodes in matches:
        tracked = TrackedBatch(rules, len(episodes))
        tracked.restart(seed, first=episodes.start)
        starts.append(tracked.snapshot())
        for player, policy in enumerate(policies):
            games = places.setdefault((player, id(policy)), (policy, []))[1]
            games += range(first, first + len(episodes))
        first += len(episodes)
    tracked = TrackedBatch(rules, first)
    tracked.restore(np.concatenate(starts, axis=1))
    seats = [
        Seat(policy, tracked, player, np.array(games))
        for (player, _), (policy, games) in places.items()
    ]
    yield tracked, seats
    for _ in range(rules.max_steps):
        for seat in seats:
            seat.choose()
        tracked.play(observe=False)
        yield tracked, seats
