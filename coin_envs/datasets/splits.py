"""`build_splits`: train, validation and test sets of a dataset, each in its final order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int, check_name
from coin_envs._support.files import FilePath
from coin_envs.core.rules import check_bool
from coin_envs.core.streams import check_seed
from coin_envs.datasets.bounds import NAMES, Weights, bounds_of, read_weights
from coin_envs.datasets.items import Item, Items, check_read_size
from coin_envs.datasets.reading import EpisodeDataset, spell_out

_SHUFFLES = ("epoch", "full", "none")
_MOST_ITEMS = 2**30
_RETURN_ROUNDING = 1e-12  # of the largest payoff: three coins of 0.1 tie with one of 0.3


class Split(Items):
    """Whole episodes. Indexed like an `EpisodeDataset`.

    Attributes:
        data: The dataset.
        indices: int64 (n,), each item's episode.
        name: "train", "valid" or "test".
    """

    def __init__(self, data: EpisodeDataset, indices: np.ndarray, *, name: str) -> None:
        self.data, self.indices, self.name = data, indices, name

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<{self.name} split: {len(self):,} items of {self.data.path}>"

    def _read(self, positions: np.ndarray) -> Item:
        return self.data._read(self.indices[positions])


class PairSplit(Split):
    """Pairs of episodes. `indices` is int64 (n, 2): the chosen one, then the rejected."""

    def _read(self, positions: np.ndarray) -> Item:
        chosen, rejected = self.indices[positions].T.copy()
        return {"chosen": self.data._read(chosen), "rejected": self.data._read(rejected)}


class WindowSplit(Split):
    """Windows of `seq_length` steps. `indices` is int64 (n, 2): episode, then first step."""

    def __init__(
        self, data: EpisodeDataset, indices: np.ndarray, *, name: str, seq_length: int
    ) -> None:
        super().__init__(data, indices, name=name)
        self.seq_length = seq_length

    def _read(self, positions: np.ndarray) -> Item:
        rules = self.data.rules
        check_read_size(rules, len(positions), self.seq_length)
        episodes, starts = self.indices[positions].T.copy()
        times = starts[:, None] + np.arange(self.seq_length + 1)
        padding = times > rules.max_steps
        batch = spell_out(self.data._trace(episodes, np.minimum(times, rules.max_steps)), episodes)
        for name, array in batch.items():
            if name != "episode":
                array[padding if name == "obs" else padding[:, 1:]] = 0
        return {**batch, "start_step": starts, "mask": ~padding[:, 1:]}


def build_splits(
    path: FilePath | EpisodeDataset,
    splits: Weights,
    *,
    num_samples: int | Sequence[int | None] | None = None,
    seq_length: int | None = None,
    shuffle: str = "epoch",
    seed: int = 42,
    where: Any = None,
    pairwise: bool = False,
    score: Any = None,
    dataset_cls: Callable[..., Any] | None = None,
    rank: int | None = None,
    world_size: int | None = None,
) -> tuple[Any, Any, Any]:
    """Split a dataset into train, validation and test sets.

    Each split takes consecutive episodes, by `split_bounds`, and is then shuffled.

    Args:
        path: A dataset's folder, or an `EpisodeDataset` of E episodes.
        splits: Up to three weights, as for `split_bounds`.
        num_samples: The least number of items in each split, over all ranks: one number or three.
            A split is repeated for as many whole epochs as that takes.
        seq_length: Cuts episodes into windows of L steps and L + 1 observations, padded with zeros.
            Items gain `start_step`, and `mask`, bool (L,), which is true on real steps.
        shuffle: "epoch" for a fresh order in each epoch, "full" across epochs, or "none".
        seed: The seed of the shuffle. It does not change which split an episode is in.
        where: bool (E,), the episodes to keep. It is applied before splitting.
        pairwise: Whether an item is a pair of episodes, `chosen` and `rejected`, of which the
            first has the higher score. Pairs with equal scores are dropped.
        score: Numbers (E,) by which pairs are ranked. By default, red's return.
        dataset_cls: Makes each split, as `dataset_cls(data, indices, name=)`. `indices` is int64:
            episodes (n,), or (n, 2) of episode and start step, or of chosen and rejected.
        rank: This process's index in distributed training. It gets an equal share of each split,
            padded by repeating items.
        world_size: The number of processes. It goes together with `rank`.

    Returns:
        The train, validation and test split, with `None` for a weight of zero. A split is indexed
        like an `EpisodeDataset`, and `split.indices` holds its final order.

    Raises:
        ValueError: If options contradict each other, `where` keeps no episode, or an empty split
            is asked for samples.
    """
    weights, least = read_weights(splits), _minimums(num_samples)
    shuffle, seed = check_name("shuffle", shuffle, _SHUFFLES), check_seed(seed)
    rank, world_size = _check_ranks(rank, world_size)
    if seq_length is not None:
        seq_length = check_int("seq_length", seq_length, 1, 2**28)
    if check_bool("pairwise", pairwise) and seq_length is not None:
        raise ValueError("pairwise=True compares whole episodes, and does not go with seq_length")
    if score is not None and not pairwise:
        raise ValueError("score= ranks pairs, and needs pairwise=True")
    data = path if isinstance(path, EpisodeDataset) else EpisodeDataset(path)
    episodes = _selected(data, where)
    bounds = bounds_of(weights, len(episodes))
    ranking = _ranking(data, score, episodes) if pairwise else None
    make = _maker(pairwise, seq_length) if dataset_cls is None else dataset_cls

    def build(i: int) -> Any:
        items, rng = episodes[bounds[i] : bounds[i + 1]], np.random.default_rng([i, seed])
        if ranking is not None:
            items = _pairs(items if shuffle == "none" else rng.permutation(items), *ranking)
        if seq_length is not None:
            items = _windows(items, range(0, data.rules.max_steps, seq_length))
        if least[i] and not len(items):
            raise ValueError(f"the {NAMES[i]} split is empty, so it cannot give {least[i]} samples")
        order = _share(_order(len(items), least[i], shuffle, rng), rank, world_size)
        return make(data, items[order], name=NAMES[i])

    train, valid, test = (build(i) if weight else None for i, weight in enumerate(weights))
    return train, valid, test


def _minimums(num_samples: Any) -> list[int]:
    each = list(num_samples) if np.ndim(num_samples) else [num_samples] * len(NAMES)
    if len(each) != len(NAMES):
        raise ValueError(f"num_samples must be one number or three, got {num_samples!r}")
    return [0 if n is None else check_int("num_samples", n, 0, _MOST_ITEMS) for n in each]


def _check_ranks(rank: Any, world_size: Any) -> tuple[int, int]:
    if rank is None and world_size is None:
        return 0, 1
    if rank is None or world_size is None:
        raise ValueError("rank= and world_size= go together")
    world_size = check_int("world_size", world_size, 1, _MOST_ITEMS)
    return check_int("rank", rank, 0, world_size - 1), world_size


def _over_episodes(data: EpisodeDataset, name: str, values: Any, kinds: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in kinds:
        wanted = "booleans" if kinds == "b" else "numbers"
        raise TypeError(f"{name} must be an array of {wanted} over episodes, got {array.dtype}")
    if array.shape != (len(data),):
        raise ValueError(f"{name} must have shape {(len(data),)}, got {array.shape}")
    return array


def _selected(data: EpisodeDataset, where: Any) -> np.ndarray:
    if where is None:
        return np.arange(len(data))
    episodes = np.flatnonzero(_over_episodes(data, "where", where, "b"))
    if not len(episodes):
        raise ValueError("where= keeps no episode")
    return episodes


def _ranking(data: EpisodeDataset, score: Any, episodes: np.ndarray) -> tuple[np.ndarray, float]:
    """Each episode's score, and the difference up to which two of them tie."""
    if score is None:
        return data.returns()[:, 0], _RETURN_ROUNDING * np.abs(data.rules.payoffs).max()
    scores = _over_episodes(data, "score", score, "biuf")
    if (unknown := episodes[np.isnan(scores[episodes])]).size:
        raise ValueError(f"the score of episode {unknown[0]} is NaN; leave it out with where=")
    return scores, 0


def _maker(pairwise: bool, seq_length: int | None) -> Callable[..., Split]:
    if seq_length is not None:
        return partial(WindowSplit, seq_length=seq_length)
    return PairSplit if pairwise else Split


def _pairs(episodes: np.ndarray, scores: np.ndarray, slack: float) -> np.ndarray:
    pairs = episodes[: len(episodes) // 2 * 2].reshape(-1, 2)
    first, second = scores[pairs].T
    ahead, behind = first > second + slack, second > first + slack
    return np.where(ahead[:, None], pairs, pairs[:, ::-1])[ahead | behind]


def _windows(episodes: np.ndarray, starts: range) -> np.ndarray:
    if (count := len(episodes) * len(starts)) > _MOST_ITEMS:
        raise ValueError(f"a split would hold {count:,} windows, and the limit is {_MOST_ITEMS:,}")
    steps = np.arange(starts.start, starts.stop, starts.step)
    return np.stack(np.broadcast_arrays(episodes[:, None], steps), axis=-1).reshape(-1, 2)


def _order(count: int, least: int, shuffle: str, rng: np.random.Generator) -> np.ndarray:
    """Whole epochs over `count` items."""
    epochs = np.tile(np.arange(count), (-(-least // count) if least else 1, 1))
    if shuffle != "none":
        rng.permuted(epochs, axis=1 if shuffle == "epoch" else None, out=epochs)
    return epochs.ravel()


def _share(order: np.ndarray, rank: int, world_size: int) -> np.ndarray:
    if world_size == 1:
        return order
    padded = -(-len(order) // world_size) * world_size
    return order[np.arange(rank, padded, world_size) % len(order)]
