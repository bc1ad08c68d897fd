"""Recording beside `rollout`, and reading, on 100,000 episodes of 20 steps."""

import itertools

import numpy as np
import pytest

from benchmarks.turns import Job
from coin_envs import rollout
from coin_envs.datasets import build_splits, record, write

PAIR = ("tit_for_tat", "defect")
EPISODES = 100_000


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return record(tmp_path_factory.mktemp("data"), *PAIR, episodes=EPISODES, progress=False)


@pytest.fixture
def new_folder(tmp_path):
    return map(tmp_path.joinpath, map(str, itertools.count())).__next__


@pytest.mark.tour
def test_record(compare, new_folder):
    job = Job(lambda: record(new_folder(), *PAIR, episodes=EPISODES, progress=False))
    beside = {"rollout": Job(lambda: rollout(*PAIR, episodes=EPISODES))}
    data, episodes = compare("record 100,000 episodes", job, beside, least=1 / 2, rounds=11)
    assert len(data) == EPISODES and (data[:100]["obs"] == episodes.obs[:100]).all()


def test_write(compare, new_folder):
    episodes = rollout(*PAIR, episodes=10_000)
    job = Job(lambda: write(new_folder(), episodes))
    (data,) = compare("write 10,000 episodes", job, rounds=5)
    assert (data[:]["rewards"] == episodes.rewards).all()


@pytest.mark.tour
def test_read(compare, data):
    wanted = np.random.default_rng(0).choice(EPISODES, 256, replace=False)
    (batch,) = compare("read 256 episodes", Job(lambda: data[wanted]))
    assert batch["obs"].sum() == 256 * 21 * 2 * 3


def test_read_windows(compare, data):
    windows = build_splits(data, "100", seq_length=8)[0]
    (batch,) = compare("read 256 windows of 8 steps", Job(lambda: windows[:256]))
    assert batch["obs"].sum() == (batch["mask"].sum() + 256) * 2 * 3
