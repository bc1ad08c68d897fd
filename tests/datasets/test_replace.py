"""Replacing a dataset leaves the old or the new one readable, wherever it stops."""

import itertools
import json
import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from coin_envs import rollout
from coin_envs.datasets import EpisodeDataset, record, write
from tests.datasets.parts import Mover, assert_holds, contents, edit_manifest, interrupt

PAIR = ("defect", "random")


def played(seed, episodes=4):
    return rollout(*PAIR, episodes=episodes, seed=seed)


def by_record(folder, seed, episodes=4):
    return record(folder, *PAIR, episodes=episodes, seed=seed, shard_size=2, overwrite=True)


def by_write(folder, seed, episodes=4):
    return write(folder, played(seed, episodes), shard_size=2, overwrite=True)


both_ways = pytest.mark.parametrize("store", [by_record, by_write])


@contextmanager
def before_each_change(hook):
    """Call `hook` with the paths of each rename and each removal, before it happens."""

    def watched(real):
        return lambda *paths: hook(*map(Path, paths)) or real(*paths)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("unlink", "replace"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


def mapped(folder):
    """As on Windows while a reader has the folder's present shards open."""
    in_use = set(folder.glob("*.npy"))

    def refuse(*paths):
        if in_use.intersection(paths):
            raise PermissionError("the file is in use")

    return before_each_change(refuse)


def version(folder):
    return json.loads((folder / "manifest.json").read_text())["version"]


@both_ways
def test_a_kill_at_any_moment(tmp_path, store):
    """A copy of the folder before each change stands for a process that was killed there."""
    folder, copies, seen = tmp_path / "data", [], []
    store(folder, 0, 6)
    store(tmp_path / "fresh", 1)
    with before_each_change(
        lambda *_: copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))
    ):
        store(folder, 1)
    for copy in [*copies, folder]:
        data = EpisodeDataset(copy)
        assert_holds(data, played(0, 6) if len(data) == 6 else played(1))
        seen.append((len(data), version(copy)))
        store(copy, 1)
        assert contents(copy) == contents(tmp_path / "fresh")
    assert [state for state, _ in itertools.groupby(seen)] == [(6, 1), (4, 2), (4, 1)]


@both_ways
@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
def test_an_error_at_any_moment(tmp_path, store, error):
    store(tmp_path / "old", 0)
    for at in itertools.count():
        folder, calls = shutil.copytree(tmp_path / "old", tmp_path / str(at)), itertools.count()

        def fail(*_, at=at, calls=calls):
            if next(calls) == at:
                raise error

        with before_each_change(fail), suppress(error):
            store(folder, 1, 2)
        data = EpisodeDataset(folder)
        assert_holds(data, played(0) if len(data) == 4 else played(1, 2))
        if next(calls) <= at:
            break
    assert at > 10


@both_ways
def test_files_that_cannot_be_deleted(tmp_path, store):
    readers = [store(tmp_path, 0)]
    for seed in (1, 2):
        with mapped(tmp_path):
            readers.append(store(tmp_path, seed))
    for seed, reader in enumerate(readers):
        assert_holds(reader, played(seed))
    assert version(tmp_path) == 2
    assert_holds(store(tmp_path, 3), played(3))
    assert (version(tmp_path), len(contents(tmp_path))) == (1, 7)


def test_a_replacement_that_stops_keeps_the_old_dataset_and_resumes(tmp_path):
    by_write(tmp_path, 0)
    options = {"episodes": 6, "shard_size": 2, "overwrite": True}
    with pytest.raises(KeyboardInterrupt):
        record(tmp_path, Mover(at=50, event=interrupt), "random", **options)
    assert_holds(EpisodeDataset(tmp_path), played(0))
    for path in tmp_path.glob("new-*.npy"):
        os.utime(path, ns=(0, 0))
    data = record(tmp_path, Mover(), "random", **options)
    assert_holds(data, rollout(Mover(), "random", episodes=6))
    kept = [path.stat().st_mtime_ns == 0 for path in sorted(tmp_path.glob("*.steps.npy"))]
    assert kept == [True, True, False]


def test_an_old_file_never_passes_for_a_new_one(tmp_path):
    by_write(tmp_path, 0)
    with mapped(tmp_path):
        by_write(tmp_path, 1)
    next(tmp_path.glob("new-*00001.steps.npy")).unlink()
    with pytest.raises(ValueError, match=r"shard-00001\.steps\.npy has changed"):
        EpisodeDataset(tmp_path)
    edit_manifest(tmp_path, lambda entries: entries.update(prefix="../"))
    with pytest.raises(ValueError, match=r"manifest\.json.*not a prefix"):
        EpisodeDataset(tmp_path)


@both_ways
def test_every_file_is_on_the_disk_before_the_manifest(tmp_path, store, monkeypatch):
    synced, unsynced = set(), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))

    def check(*paths):
        if paths[-1].name == "manifest.json":
            files = [paths[0], *tmp_path.glob("*.npy")]
            unsynced.append([path.name for path in files if path.stat().st_ino not in synced])

    with before_each_change(check):
        store(tmp_path, 0)
    assert unsynced == [[]]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for store, path in ((by_record, "~/a"), (by_write, "~/b"), (by_write, "~notes")):
        store(path, 0)
        assert EpisodeDataset(path).path == tmp_path / path.removeprefix("~/")
