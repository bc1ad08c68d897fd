"""`record`: play policies into a dataset, or resume doing so."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs._support.files import FilePath
from coin_envs._support.progress import progress_bar
from coin_envs.core.presets import RulesLike
from coin_envs.core.rules import SEATS, Rules, check_bool, is_two_player_grid
from coin_envs.core.streams import MAX_STREAMS, check_seed
from coin_envs.datasets.folder import TO_OVERWRITE, Folder, claim
from coin_envs.datasets.manifest import Manifest
from coin_envs.datasets.reading import EpisodeDataset
from coin_envs.datasets.shards import Shard, shard_files, step_bytes, to_stored, write_shard
from coin_envs.engine.threads import in_order, usable_cores
from coin_envs.policies.loading import TablePolicy, seat_policies
from coin_envs.policies.play.episodes import Trace, blocks, default_episodes, trace
from coin_envs.policies.protocol import Policy, name_of

_JOB_BYTES = 18 * 2**22  # the most that is played at once: 2**22 steps of two players on a grid
_SHARD_EPISODES, _SHARD_BYTES = 100_000, 2**28  # in a default shard; the bytes bound larger games
_REPLAYED_EPISODES = 8192
_REPLAYED_SHARDS = 32
_ROUNDING = 1e-5  # a network's probabilities may differ this much on another machine


def record(
    path: FilePath,
    red: Any,
    blue: Any,
    *others: Any,
    episodes: int | None = None,
    rules: RulesLike | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    shard_size: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **fields: Any,
) -> EpisodeDataset:
    """Play a policy in each seat, and store the episodes in a folder.

    The episodes are those that `rollout` gives for the same seed. If a recording stops, the same
    call resumes it, provided that the settings and the policies are unchanged.

    Args:
        path: The dataset's folder. It must be new or empty, unless `overwrite` is true.
        red: Red's policy, as anything that `as_policy` takes.
        blue: Blue's policy.
        *others: Those of further seats. The last policy given fills the remaining seats.
        episodes: How many to record. The default is a million, and far fewer in the larger games.
        rules: A preset's name, a `Rules` or a dict. By default, those that the policies were made
            for, or "default" if they do not know.
        seed: The seed of the games, and of the policies' random actions.
        executor: Plays batches in parallel. Only the calling process writes to `path`.
        shard_size: The most episodes in one shard, which is also the most that a crash loses.
            The default is 100,000, or in the larger games as many as fit in 256 MiB.
        overwrite: Whether to replace a complete dataset, or a recording that cannot be resumed.
            A complete dataset stays readable until the new one is complete.
        progress: Whether to show a bar on standard error when this takes long.
        **fields: Fields of the rules to change, such as `max_steps=16`.

    Returns:
        The finished dataset, opened.

    Raises:
        ValueError: If the folder is in use, or holds something that this call may not replace.
        OSError: If the disk is full. Make room and repeat the call.
    """
    rules, policies = seat_policies((red, blue, *others), rules, fields)
    check_int("max_steps of a recording", rules.max_steps, 1, _JOB_BYTES // step_bytes(rules))
    count = default_episodes(rules, 1_000_000) if episodes is None else episodes
    count = check_int("episodes", count, 1, MAX_STREAMS)
    size = _default_shard(rules) if shard_size is None else check_int("shard_size", shard_size, 1)
    if not (executor is None or hasattr(executor, "submit")):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
    plan = _Plan(policies, rules, check_seed(seed), count, size)
    with claim(path, check_bool("overwrite", overwrite)) as folder:
        try:
            shards = _resumable(folder, plan)
        except ValueError:
            if not overwrite:
                raise
            shards = {}
        with progress_bar("episodes" if progress else None, count) as advance:
            advance(sum(shard.episodes for shard in shards.values()))
            _record_missing(folder, plan, shards, executor, advance)
        ordered = tuple(shards[index] for index in plan.shards)
        folder.finish(Manifest(rules, plan.names, plan.seed, ordered))
        return EpisodeDataset(folder.path)


def _default_shard(rules: Rules) -> int:
    fitting = _SHARD_BYTES // (rules.max_steps * step_bytes(rules))
    return _SHARD_EPISODES if is_two_player_grid(rules) else min(_SHARD_EPISODES, fitting)


@dataclass(frozen=True)
class _Plan:
    policies: tuple[Policy, ...]
    rules: Rules
    seed: int
    episodes: int
    shard_size: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(name_of, self.policies))

    @property
    def shards(self) -> range:
        return range(-(-self.episodes // self.shard_size))

    def settings(self) -> dict[str, Any]:
        """What a resumed recording must have in common with the first, as JSON values."""
        found = {"episodes": self.episodes, "seed": self.seed, "shard_size": self.shard_size}
        tables = {
            f"{SEATS[player]}_table": _fingerprint(policy, self.rules, player)
            for player, policy in enumerate(self.policies)
        }
        names = dict(zip(SEATS, self.names, strict=False))
        return {**self.rules.to_dict(), **found, **names, **tables}

    def jobs(self, shard: int) -> Iterator[range]:
        """A shard's episodes, in the batches in which they are played."""
        episodes = range(self.episodes)[shard * self.shard_size :][: self.shard_size]
        size = _JOB_BYTES // (self.rules.max_steps * step_bytes(self.rules))
        for block in blocks(self.rules, episodes):
            yield from (block[first : first + size] for first in range(0, len(block), size))

    def play(self, job: range) -> Trace:
        return trace(self.policies, self.rules, self.seed, job)


def _record_missing(
    folder: Folder,
    plan: _Plan,
    shards: dict[int, Shard],
    executor: Executor | None,
    advance: Callable[[int], None],
) -> None:
    """Add the shards that `shards` lacks to it and to the folder."""
    kept = dict(shards)
    jobs = (job for index in plan.shards if index not in kept for job in plan.jobs(index))

    def taken(index: int) -> Iterator[Trace]:
        for job in plan.jobs(index):
            yield next(traces)
            advance(len(job))

    with closing(_played(plan, jobs, executor)) as traces:
        for index in (index for index in plan.shards if index not in kept):
            shard = write_shard(folder.path, index, plan.rules, taken(index))
            # Begin only now, so that a policy that fails at once leaves the folder as it was.
            if len(shards) == len(kept):
                folder.begin(plan.rules, plan.settings(), kept)
            folder.publish(shard)
            folder.note(index, shard)
            shards[index] = shard


def _played(
    plan: _Plan, jobs: Iterable[range], executor: Executor | None
) -> Generator[Trace, None, None]:
    """The jobs' traces in order."""
    if executor is None:
        return (plan.play(job) for job in jobs)
    ahead = getattr(executor, "_max_workers", usable_cores()) + 2
    return in_order(executor, plan.play, jobs, ahead)


def _resumable(folder: Folder, plan: _Plan) -> dict[int, Shard]:
    """The intact shards of the same recording. Raises if the folder holds another."""
    theirs, shards = folder.unfinished()
    if not shards:
        return {}
    defaults = vars(Rules())  # `to_dict` leaves out some fields that have their default
    settings, theirs = defaults | plan.settings(), defaults | theirs
    for key in settings | theirs:
        if theirs.get(key) != (ours := settings.get(key)):
            raise _refusal(folder, f"it has {key}={theirs.get(key)!r}, and this call has {ours!r}")
    intact = [index for index in sorted(shards) if _is_intact(folder, plan, index, shards[index])]
    count = min(max(2, _REPLAYED_EPISODES // plan.shard_size), _REPLAYED_SHARDS, len(intact))
    for place in np.linspace(0, len(intact) - 1, count).round().astype(int):
        _replay(folder, plan, intact[place], shards[intact[place]])
    return {index: shards[index] for index in intact}


def _is_intact(folder: Folder, plan: _Plan, index: int, shard: Shard) -> bool:
    try:
        for file in shard_files(folder.path, folder.prefix, index, shard, plan.rules).values():
            file.verify()
    except ValueError:
        return False
    return True


def _replay(folder: Folder, plan: _Plan, index: int, shard: Shard) -> None:
    """Play a shard's first batch again, and refuse to resume if it comes out differently.

    It must be the whole batch, because a network's rounding can depend on the batch size.
    """
    job = next(plan.jobs(index))
    files = shard_files(folder.path, folder.prefix, index, shard, plan.rules)
    same = np.ones(len(job), bool)
    for field, now in to_stored(plan.play(job)).items():
        before = files[field].map()[1][: len(job)]
        close = np.isclose(now, before, rtol=0, atol=_ROUNDING, equal_nan=True)
        same &= close.reshape(len(job), -1).all(axis=1)
    if not same.all():
        raise _refusal(
            folder,
            f"episode {job[same.argmin()]} plays differently now, so a policy has changed, "
            "or draws its own random numbers",
        )


def _refusal(folder: Folder, reason: str) -> ValueError:
    return ValueError(
        f"cannot resume the recording in {folder.path}: {reason}. Its shards are untouched; "
        f"to start afresh, use {TO_OVERWRITE}"
    )


def _fingerprint(policy: Policy, rules: Rules, player: int) -> str | None:
    """A table's checksum. Two tables may differ on boards that no replayed episode reaches."""
    if not isinstance(policy, TablePolicy):
        return None
    table, digest = policy.table(rules, player), hashlib.sha256()
    for array in (table.probs, table.update, table.start):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
