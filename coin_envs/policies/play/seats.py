"""`Seat`, a policy that plays one side of a batch, and `play`, the loop over seats and steps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from coin_envs.core import streams
from coin_envs.core.packed_game import unpack_board
from coin_envs.core.rules import Rules
from coin_envs.engine.cpu.games import restore
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.play.memory import put, take
from coin_envs.policies.play.views import view_of
from coin_envs.policies.protocol import Policy, ask
from coin_envs.policies.translation import check_game, in_seat, table_at_hand

_ALL = slice(None)


class Seat:
    """One player of N games. Call `choose` once before each step.

    A game's memory starts afresh whenever its `t` is 0, so games may be reset at any time. Scripts
    and tables are played by a kernel, and any other policy through its `act`.

    Args:
        policy: What plays.
        tracked: The games.
        player: The seat: 0 for red, 1 for blue.
    """

    def __init__(self, policy: Policy, tracked: TrackedBatch, player: int) -> None:
        policy = in_seat(policy, player)
        check_game(policy, tracked.rules)
        self.policy, self.tracked, self.player = policy, tracked, player
        self._table = table_at_hand(policy, tracked.rules, player)
        self._rows = np.zeros(tracked.count, np.uint32)  # the table's row for each game
        self._probs = np.empty((0, 0))
        self._memory: Any = np.zeros((2, tracked.count), np.uint32) if self._table else None

    def __setstate__(self, saved: dict[str, Any]) -> None:
        restore(self, saved)

    def choose(self, mask: np.ndarray | None = None) -> None:
        """Set the player's next action, at least in the games where `mask`, bool (N,), is true."""
        if self._table is not None:
            self.tracked.choose_from_table(self.player, self._table, self._memory, self._rows)
        elif mask is None or mask.all():
            self._recall_and_act(_ALL)
        elif mask.any():
            self._recall_and_act(np.flatnonzero(mask))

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

    def _recall_and_act(self, games: Any) -> None:
        """Act in some games with their memory, or with a fresh one where an episode starts."""
        new = self.tracked.t[games] == 0
        if new.all():
            return self._act(games, self.policy.initial_memory(len(new)))
        memory = self._memory if games is _ALL else take(self._memory, games)
        if memory is None or not new.any():
            return self._act(games, memory)
        initial = self.policy.initial_memory(int(new.sum()))
        if initial is not None:
            return self._act(games, put(memory, len(new), np.flatnonzero(new), initial))
        # The memory starts as None, which cannot share an array with the other games' memory.
        indices = np.arange(self.tracked.count)[games]
        self._act(indices[~new], take(self._memory, indices[~new]))
        self._act(indices[new], None)

    def _act(self, games: Any, memory: Any) -> None:
        tracked = self.tracked
        t, last = tracked.t[games].copy(), tracked.last_step[games].copy()
        view = view_of(tracked.rules, self.player, unpack_board(*tracked.boards[:, games]), t, last)
        self._probs, memory = ask(self.policy, view, memory, len(t))
        if games is _ALL:
            self._memory = memory
        elif memory is not None:
            self._memory = put(self._memory, tracked.count, games, memory)
        words = tracked.action_words()[self.player, games]
        cuts = streams.action_cuts(self._probs).T
        tracked.set_actions(self.player, streams.cut_action(np, cuts, words), games)


def play(
    policies: Sequence[Policy], rules: Rules, seed: int, episodes: range
) -> Iterator[tuple[TrackedBatch, list[Seat]]]:
    """Play the episodes with those indices as one batch, with a policy in each seat.

    Yields:
        The games and their seats: once at the start, and again after each step.
    """
    tracked = TrackedBatch(rules, len(episodes))
    tracked.restart(seed, first=episodes.start)
    seats = [Seat(policy, tracked, player) for player, policy in enumerate(policies)]
    yield tracked, seats
    for _ in range(rules.max_steps):
        for seat in seats:
            seat.choose()
        tracked.play(observe=False)
        yield tracked, seats
