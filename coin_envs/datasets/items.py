"""Indexing, as a dataset and its splits share it: one item, or many as a batch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from coin_envs._support.checks import check_bytes
from coin_envs.core.rules import Rules
from coin_envs.policies.play.episodes import episode_bytes

Item = dict[str, Any]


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
