"""What the dataset tests share."""

import json

import numpy as np

from coin_envs.datasets import record

FIELDS = ("obs", "actions", "rewards", "took_own", "took_other", "action_prob")


def assert_holds(data, episodes):
    """The dataset is those episodes, bit for bit."""
    batch = data[:]
    assert data.rules == episodes.rules
    assert list(batch) == [*FIELDS, "episode"]
    assert batch["episode"].tolist() == list(range(len(episodes)))
    for name in FIELDS:
        ours, theirs = batch[name], getattr(episodes, name)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        assert ours.tobytes() == theirs.tobytes(), name


def contents(folder):
    """The bytes of each visible file."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def same_files_on(executor, folder):
    """Whether a recording on the executor has the bytes of one in this process."""
    pair, options = ("tit_for_tat", "random"), {"episodes": 900, "shard_size": 100}
    record(folder / "here", *pair, **options)
    with executor:
        record(folder / "there", *pair, **options, executor=executor)
    return contents(folder / "here") == contents(folder / "there")


def edit_manifest(folder, change):
    path = folder / "manifest.json"
    entries = json.loads(path.read_text())
    change(entries)
    path.write_text(json.dumps(entries))


class Mover:
    """A policy with fixed probabilities, which calls `event` at its `at`th step."""

    name = "mover"

    def __init__(self, probs=(0.4, 0.3, 0.2, 0.1), at=None, event=None):
        self.probs, self.at, self.event, self.calls = probs, at, event, 0

    def initial_memory(self, n):
        return None

    def act(self, view, memory):
        self.calls += 1
        if self.calls == self.at:
            self.event()
        return np.tile(self.probs, (len(view.t), 1)), None


def interrupt():
    raise KeyboardInterrupt
