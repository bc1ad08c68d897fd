"""A dataset as one player's flat transitions, for offline learners."""

from collections.abc import Callable

import numpy as np

from coin_envs._support.checks import check_bytes
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.datasets.items import Item, Items
from coin_envs.policies.play.episodes import Trace, episode_bytes

_PIECE_BYTES = 2**23  # read at once, since a read also builds the other player's observations
_STEP_FIELDS = ("actions", "rewards", "took_own", "took_other", "action_prob")


class Transitions(Items):
    """One player's steps, episode after episode. `EpisodeDataset.transitions` makes it.

    Args:
        read: Reads parts of episodes from the dataset.
        rules: The dataset's rules.
        episodes: int64 (n,), the episodes to use.
        player: 0 for red, or 1 for blue.
    """

    def __init__(
        self, read: Callable[..., Trace], rules: Rules, episodes: np.ndarray, player: int
    ) -> None:
        self._read_trace, self._rules, self._episodes, self._player = read, rules, episodes, player

    def __len__(self) -> int:
        return len(self._episodes) * self._rules.max_steps

    def __repr__(self) -> str:
        return f"<{len(self):,} transitions of {PLAYERS[self._player]}>"

    def _read(self, positions: np.ndarray) -> Item:
        count, size = len(positions), max(1, _PIECE_BYTES // episode_bytes(self._rules, 1))
        first = self._read_piece(positions[:size])
        if count <= size:
            return {name: np.ascontiguousarray(array) for name, array in first.items()}
        needed = count * sum(array[0].nbytes for array in first.values())
        check_bytes(f"{count:,} transitions", needed, "read fewer at a time")
        batch = {name: np.empty((count, *a.shape[1:]), a.dtype) for name, a in first.items()}
        for start in range(0, count, size):
            piece = self._read_piece(positions[start : start + size]) if start else first
            for name, array in piece.items():
                batch[name][start : start + size] = array
        return batch

    def _read_piece(self, positions: np.ndarray) -> Item:
        rows, steps = np.divmod(positions, self._rules.max_steps)
        episodes, player = self._episodes[rows], self._player
        played = self._read_trace(episodes, steps[:, None] + np.arange(2)).episodes()
        return {
            "obs": played.obs[:, 0, player],
            **{name: getattr(played, name)[:, 0, player] for name in _STEP_FIELDS},
            "next_obs": played.obs[:, 1, player],
            "terminated": np.zeros(len(steps), bool),
            "truncated": steps == self._rules.max_steps - 1,
            "episode": episodes,
            "step": steps,
        }
