"""`Seat`: a policy that plays one side of a `TrackedBatch` and keeps its memory."""

from typing import Any

import numpy as np

from coin_envs.core import streams
from coin_envs.core.packed_game import unpack_board
from coin_envs.engine.cpu.games import restore
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.protocol import Policy, ask
from coin_envs.policies.translation import check_game, table_at_hand
from coin_envs.policies.views import view_of


class Seat:
    """Call `choose` once before each step. A game's memory clears itself when its `t` is 0."""

    def __init__(self, policy: Policy, tracked: TrackedBatch, player: int) -> None:
        check_game(policy, tracked.rules)
        self.policy, self.tracked, self.player = policy, tracked, player
        self._table = table_at_hand(policy, tracked.rules, player)
        self._rows = np.zeros(tracked.count, np.uint32)
        self._probs = np.empty((0, 0))
        self._memory: Any = np.zeros((2, tracked.count), np.uint32) if self._table else None

    def __setstate__(self, saved: dict[str, Any]) -> None:
        restore(self, saved)

    def choose(self, mask: np.ndarray | None = None) -> None:
        """Choose the player's next action, at least for the masked games."""
        tracked = self.tracked
        if self._table is None:
            self._ask(slice(None) if mask is None or mask.all() else np.flatnonzero(mask))
        else:
            tracked.choose_from_table(self.player, self._table, self._memory, self._rows)

    def action_prob(self) -> np.ndarray:
        """The probability of each action just chosen for all games: float64 (N,), or NaN."""
        actions = self.tracked.actions(self.player)
        if self._table is not None:
            probs = self._table.probs
            return probs.ravel().take(self._rows.astype(np.intp) * probs.shape[-1] + actions)
        if getattr(self.policy, "gives_actions", False):
            return np.full(len(actions), np.nan)
        return self._probs[np.arange(len(actions)), actions]

    def _ask(self, games: Any) -> None:
        tracked = self.tracked
        t, last = tracked.t[games].copy(), tracked.last_step[games].copy()
        count, board = len(t), unpack_board(*tracked.boards[:, games])
        view = view_of(tracked.rules, self.player, board, t, last)
        self._probs, memory = ask(self.policy, view, self._recall(games, t == 0), count)
        if count == tracked.count or memory is None:
            self._memory = memory
        else:
            self._memory = np.array(self._memory)
            self._memory[games] = memory
        words = tracked.action_words()[self.player, games]
        cuts = streams.action_cuts(self._probs).T
        tracked.set_actions(self.player, streams.cut_action(np, cuts, words), games)

    def _recall(self, games: Any, new: np.ndarray) -> Any:
        """The memory of those games, which starts afresh for the `new` ones."""
        if new.all():
            return self.policy.initial_memory(len(new))
        if self._memory is None or (isinstance(games, slice) and not new.any()):
            return self._memory
        memory = np.array(self._memory)[games]
        if new.any():
            memory[new] = self.policy.initial_memory(int(new.sum()))
        return memory
