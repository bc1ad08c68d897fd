"""Indexing by one item or a batch, which datasets, splits and flat transitions share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from coin_envs._support.checks import check_bytes
from coin_envs.core.rules import SEATS, Rules
from coin_envs.policies.play.episodes import Trace, episode_bytes

Item = dict[str, Any]

_PIECE_BYTES = 2**23  # read at once, since a read also builds the other players' observations
_STEP_FIELDS = ("actions", "rewards", "took_own", "took_other", "action_prob")
ARRAYS = ("obs", *_STEP_FIELDS)  # those of an `Episodes`


class Items(ABC):
    """A sequence of dicts of arrays, which torch takes as a map-style dataset."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _read(self, positions: np.ndarray) -> Item:
        """The items at valid positions, int64 (n,), as a batch."""

    def __getitem__(self, index: Any) -> Item:
        """Read one item, or a batch of them.

        Args:
            index: An integer, a slice, a list or array of integers, or a boolean array.

        Returns:
            A dict of new arrays. Unless `index` is one integer, each has a leading batch axis.

        Raises:
            IndexError: If an index is out of range.
            ValueError: If a file is damaged, or the batch would take more than 32 GiB.
        """
        positions = read_index(index, len(self))
        batch = self._read(positions.reshape(-1))
        return batch if positions.ndim else _row(batch, 0)

    def __getitems__(self, indices: list[int]) -> list[Item]:
        """A `DataLoader` fetches a whole batch through this, in one read."""
        if type(self).__getitem__ is not Items.__getitem__:  # a subclass makes its own items
            return [self[index] for index in indices]
        batch = self[indices]
        return [_row(batch, row) for row in range(len(indices))]

    def __iter__(self) -> Iterator[Item]:
        return (self[position] for position in range(len(self)))


class Transitions(Items):
    """One player's steps, episode after episode. `EpisodeDataset.transitions` makes it.

    Args:
        read: Reads parts of episodes from the dataset.
        rules: The dataset's rules.
        episodes: int64 (n,), the episodes to use.
        player: The seat, counted from 0.
    """

    def __init__(
        self, read: Callable[..., Trace], rules: Rules, episodes: np.ndarray, player: int
    ) -> None:
        self._read_trace, self._rules, self._episodes, self._player = read, rules, episodes, player

    def __len__(self) -> int:
        return len(self._episodes) * self._rules.max_steps

    def __repr__(self) -> str:
        return f"<{len(self):,} transitions of {SEATS[self._player]}>"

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


def check_read_size(rules: Rules, count: int, steps: int) -> None:
    """Refuse a read that no memory is likely to hold."""
    size = count * episode_bytes(rules, steps)
    advice = "read fewer at a time, or shorter windows with build_splits(seq_length=)"
    check_bytes(f"{count:,} item(s) of {steps:,} steps", size, advice)


def read_index(index: Any, length: int) -> np.ndarray:
    """Return the positions that an index selects: int64 (n,), or a scalar for one integer."""
    if isinstance(index, slice):
        return np.arange(*index.indices(length), dtype=np.int64)
    wanted = np.asarray(index)
    if wanted.dtype == bool and wanted.ndim == 1:
        if len(wanted) != length:
            raise IndexError(f"a boolean index needs {length:,} entries, got {len(wanted):,}")
        return np.flatnonzero(wanted)
    if (
        isinstance(index, tuple)
        or wanted.ndim > 1
        or (wanted.size and wanted.dtype.kind not in "iu")
    ):
        got = f"{wanted.dtype} {wanted.shape}" if wanted.ndim else repr(index)
        raise TypeError(
            "an index is an integer, a slice, or a list or flat array of integers or booleans; "
            f"got {'a tuple' if isinstance(index, tuple) else got}"
        )
    if (outside := wanted[(wanted < -length) | (wanted >= length)]).size:
        raise IndexError(f"index {outside[0]} is out of range for {length:,} items")
    wanted = wanted.astype(np.int64)
    return np.where(wanted < 0, wanted + length, wanted)


def _row(batch: Item, row: int) -> Item:
    return {k: _row(v, row) if isinstance(v, dict) else v[row] for k, v in batch.items()}
