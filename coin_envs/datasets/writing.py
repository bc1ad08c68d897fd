"""`write`: store episodes that were played elsewhere."""

import itertools
from collections.abc import Iterable, Iterator
from operator import itemgetter

from coin_envs._support.checks import check_int
from coin_envs._support.files import FilePath
from coin_envs.core.presets import differences, make_rules
from coin_envs.core.rules import Rules, check_bool
from coin_envs.datasets.compacting import checked_arrays, compact
from coin_envs.datasets.folder import TO_OVERWRITE, claim
from coin_envs.datasets.manifest import Manifest
from coin_envs.datasets.reading import EpisodeDataset
from coin_envs.datasets.shards import write_shard
from coin_envs.policies.play.episodes import Episodes, Trace, episode_bytes

_CHECK_BYTES = 2**23  # of episodes that are checked at once


def write(
    path: FilePath,
    episodes: Episodes | Iterable[Episodes],
    *,
    shard_size: int = 100_000,
    overwrite: bool = False,
) -> EpisodeDataset:
    """Store episodes that you played yourself as a dataset.

    Every step is checked against the episodes' rules. If one fails, nothing is stored.

    Args:
        path: The dataset's folder. It must be new or empty, unless `overwrite` is true.
        episodes: An `Episodes`, or an iterable of them that all have the same rules.
        shard_size: The most episodes in one shard.
        overwrite: Whether to replace a dataset or an unfinished recording. A dataset stays
            readable until the new one is complete, so `episodes` may be read from it.

    Returns:
        The finished dataset, opened.

    Raises:
        TypeError: If `episodes` are not `Episodes`, or an array has the wrong kind of values.
        ValueError: If a step is impossible under the rules; the message names the episode and the
            step. Also if the folder is in use, or holds something that this call may not replace.
    """
    size = check_int("shard_size", shard_size, 1)
    source = episodes if isinstance(episodes, Iterable) else [episodes]
    with claim(path, check_bool("overwrite", overwrite)) as folder:
        if not overwrite and folder.unfinished()[1]:
            raise ValueError(
                f"{folder.path} holds an unfinished recording; to replace it, use {TO_OVERWRITE}"
            )
        batches = map(_check_type, source)
        first = next(batches, None)
        if first is None:
            raise ValueError("there are no episodes to write")
        rules = make_rules(first.rules)
        pieces = _pieces(rules, itertools.chain([first], batches), size)
        shards = tuple(
            write_shard(folder.path, index, rules, map(itemgetter(1), group))
            for index, group in itertools.groupby(pieces, itemgetter(0))
        )
        if not shards:
            raise ValueError("there are no episodes to write")
        folder.begin({}, {})
        for shard in shards:
            folder.publish(shard)
        folder.finish(Manifest(rules, None, None, shards))
        return EpisodeDataset(folder.path)


def _check_type(batch: object) -> Episodes:
    if not isinstance(batch, Episodes):
        raise TypeError(
            f"write takes coin_envs.Episodes or an iterable of them, got {type(batch).__name__}"
        )
    return batch


def _pieces(
    rules: Rules, batches: Iterable[Episodes], shard_size: int
) -> Iterator[tuple[int, Trace]]:
    """Checked traces, each within one shard, and that shard's index."""
    most, done = max(1, _CHECK_BYTES // episode_bytes(rules, rules.max_steps)), 0
    for batch in batches:
        if changed := differences(make_rules(batch.rules), rules):
            raise ValueError(f"a dataset has one set of rules, but episode {done} has {changed}")
        arrays, start = checked_arrays(rules, batch), 0
        while start < len(batch):
            count = min(most, len(batch) - start, shard_size - done % shard_size)
            piece = {name: array[start : start + count] for name, array in arrays.items()}
            yield done // shard_size, compact(rules, piece, done)
            start, done = start + count, done + count
