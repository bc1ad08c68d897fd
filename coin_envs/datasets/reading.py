"""`EpisodeDataset`: a dataset on disk, read by episode."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from coin_envs._support.files import FilePath, user_path
from coin_envs.core.picks import PICK_CODES, reward_weights, rewards_of, unpack_picks, unpack_steps
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules, check_player
from coin_envs.datasets.items import ARRAYS, Item, Items, Transitions, check_read_size, read_index
from coin_envs.datasets.manifest import MANIFEST, read_manifest
from coin_envs.datasets.shards import (
    FIELDS,
    ShardFile,
    from_stored,
    is_sound,
    layout_of,
    shard_files,
    words_of_steps,
)
from coin_envs.policies.play.episodes import Trace

_MAPPED_FILES = 96  # each holds a file descriptor, and macOS allows a process 256
_SCAN_STEPS = 2**18


class EpisodeDataset(Items):
    """The episodes in a folder that `record` or `write` made.

    `data[i]` is a dict for one episode of T steps. On the axis of the P players, 0 is red.
    `obs` is (T + 1, P, *obs_shape). `actions`, `rewards`, `took_own`, `took_other` and
    `action_prob` are (T, P), with the dtypes of `Episodes`. `episode` is the int64 index. A slice,
    a list of integers or a boolean array gives a batch, in which each array has a leading axis.

    The files are memory-mapped, and a pickled dataset holds only its path. So a dataset can go
    straight into torch's `DataLoader`, also with workers.

    Args:
        path: The dataset's folder.

    Attributes:
        path: The folder, as an absolute path.
        rules: The rules of the episodes.
        policies: The name of each seat's policy, or `None` if `write` made it.
        seed: The recording's seed, or `None` if `write` made it.

    Raises:
        FileNotFoundError: If there is nothing at `path`.
        ValueError: If the dataset is unfinished, damaged or of a newer format.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = user_path(path).absolute()
        manifest, self._sha256 = read_manifest(self.path)
        self.rules: Rules = manifest.rules
        self.policies, self.seed = manifest.policies, manifest.seed
        self._files = [
            shard_files(self.path, manifest.prefix, index, shard, self.rules)
            for index, shard in enumerate(manifest.shards)
        ]
        if read_manifest(self.path)[1] != self._sha256:
            raise ValueError(f"{self.path} was replaced while it was being opened; open it again")
        self._starts = np.cumsum([0, *(shard.episodes for shard in manifest.shards)])
        self._map = lru_cache(_MAPPED_FILES)(ShardFile.map)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __repr__(self) -> str:
        return f"<{len(self):,} episodes under {describe(self.rules)} in {self.path}>"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_files", "_starts", "_map")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        EpisodeDataset.__init__(self, saved["path"])
        if self._sha256 != saved["_sha256"]:
            raise ValueError(f"{self.path / MANIFEST} has changed since the dataset was opened")
        vars(self).update(saved)

    def verify(self) -> None:
        """Read every file, and compare it with its checksum in the manifest.

        Raises:
            ValueError: If a file has changed. The message names the first such file.
        """
        for files in self._files:
            for file in files.values():
                file.verify()

    def returns(self) -> np.ndarray:
        """Sum the rewards of each episode, without building any observations.

        Returns:
            float64 (E, P): each player's undiscounted return in each of the E episodes.
        """
        totals = np.empty((len(self), self.rules.players))
        for episodes in self._batches(_SCAN_STEPS // self.rules.max_steps):
            totals[episodes] = _returns(self.rules, self._gather("steps", episodes))
        return totals

    def transitions(self, player: str | int = "red", *, episodes: Any = None) -> Transitions:
        """View the dataset as one player's transitions (s, a, r, s'), for offline learning.

        Args:
            player: A seat, such as "red" or "blue".
            episodes: The episodes to use, as indices, a slice or a boolean array (E,). By
                default, all of them.

        Returns:
            A sequence with one item for each step, episode after episode. It is indexed like
            the dataset and reads only what you ask for, so `[:]` gives everything as flat arrays.
            An item is a dict: `obs` and `next_obs` have `rules.obs_shape`; `actions`, `rewards`,
            `took_own`, `took_other`, `action_prob`, `terminated` (always false), `truncated`
            (true on an episode's last step), `episode` and `step` are scalars.

        Raises:
            IndexError: If an episode is out of range.
        """
        chosen = read_index(slice(None) if episodes is None else episodes, len(self))
        seat = check_player(player, self.rules.players)
        return Transitions(self._trace, self.rules, chosen.reshape(-1), seat)

    def to_parquet(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Export the dataset as a Parquet file. This needs the `export` extra.

        There is a row for each episode and a column for each key. Arrays are flattened in C order.

        Args:
            path: The file to write. If the export fails, whatever was there stays.
            overwrite: Whether to replace a file that exists.

        Raises:
            ValueError: If the file exists, its folder does not, or an episode exceeds 256 MiB.
        """
        from coin_envs.datasets.export import export_parquet

        export_parquet(self, user_path(path), overwrite)

    def _read(self, positions: np.ndarray) -> Item:
        check_read_size(self.rules, len(positions), self.rules.max_steps)
        return spell_out(self._trace(positions), positions)

    def _batches(self, size: int) -> Iterator[np.ndarray]:
        """All episodes' indices in order, `size` at a time but at least one."""
        size = max(1, size)
        return (np.arange(at, min(at + size, len(self))) for at in range(0, len(self), size))

    def _trace(self, episodes: np.ndarray, times: np.ndarray | None = None) -> Trace:
        """Read `episodes` (n,): whole, or the boards at `times` (n, L + 1) and their L steps."""
        gather = partial(self._gather, episodes=episodes, times=times)
        return from_stored(self.rules, {field: gather(field) for field in FIELDS})

    def _gather(
        self, field: str, episodes: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        length = self.rules.max_steps if times is None else times.shape[1] - 1
        out = np.empty(*layout_of(self.rules, field, len(episodes), length))
        if times is not None and field != "boards":
            times = np.minimum(times[:, :-1], self.rules.max_steps - 1)
        shards = self._starts.searchsorted(episodes, side="right") - 1
        for shard, places in _groups(shards):
            file = self._files[shard][field]
            memory, array = self._map(file)
            file.check_size(memory.size())  # reading past the end of a cut file is a bus error
            rows = episodes[places] - self._starts[shard]
            out[places] = array[rows] if times is None else array[rows[:, None], times[places]]
        if not is_sound(self.rules, field, out):
            place = next(i for i, row in enumerate(out) if not is_sound(self.rules, field, row))
            raise self._files[shards[place]][field].error(
                f"is damaged: episode {episodes[place]} holds a value outside the game"
            )
        return out


def spell_out(trace: Trace, episodes: np.ndarray) -> Item:
    """Turn a trace into a batch of items, with observations and rewards."""
    played = trace.episodes()
    return {**{name: getattr(played, name) for name in ARRAYS}, "episode": episodes}


def _returns(rules: Rules, steps: np.ndarray) -> np.ndarray:
    """Sum the rewards of stored steps: float64 (n, P). The order of the steps changes no bit."""
    if rules.players > 2:  # a penalty for each coin is not linear in the counts of picks
        took = unpack_steps(rules.players, words_of_steps(rules, steps))[0]
        return np.sort(rewards_of(rules, took, np.float64)).sum(axis=-1).T
    cells = steps % PICK_CODES + PICK_CODES * np.arange(len(steps))[:, None]
    counts = np.bincount(cells.ravel(), minlength=PICK_CODES * len(steps))
    picks = np.stack(unpack_picks(np.arange(PICK_CODES)), axis=1).astype(np.float64)
    taken = counts.reshape(-1, PICK_CODES) @ picks
    return (taken[:, None] * reward_weights(rules)).sum(axis=-1)


def _groups(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct value, with the places that hold it."""
    order = values.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(values[order], prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(order)], strict=False):
        yield values[order[start]], order[start:stop]
