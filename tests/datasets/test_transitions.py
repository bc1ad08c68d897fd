"""A dataset as one player's flat transitions."""

import pickle

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.datasets import build_splits, record
from tests.datasets.parts import FIELDS
from tests.games import assert_same

PAIR = ("tit_for_tat", "random")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return record(tmp_path_factory.mktemp("data"), *PAIR, episodes=25, shard_size=10)


@pytest.mark.parametrize(("rules", "count", "player"), [("pax", 7, 0), ("loqa", 500, 1)])
def test_they_are_the_players_steps_in_order(tmp_path, rules, count, player):
    options = {"episodes": count, "rules": rules}
    data, played = record(tmp_path, *PAIR, shard_size=300, **options), rollout(*PAIR, **options)
    steps = [(e, t) for e in range(count) for t in range(played.rules.max_steps)]
    episode, step = np.array(steps).T
    expected = {name: getattr(played, name)[episode, step, player] for name in FIELDS}
    expected |= {"next_obs": played.obs[episode, step + 1, player], "episode": episode}
    expected |= {"step": step, "truncated": np.roll(step == 0, -1), "terminated": step < 0}
    transitions = data.transitions(("red", "blue")[player])
    assert_same(transitions[:], expected)
    for index in (-1, [90, 3, 3], []):
        assert_same(transitions[index], {name: array[index] for name, array in expected.items()})


def test_some_episodes(data):
    valid = build_splits(data, "80,20")[1]
    for episodes in (valid.indices, data.returns()[:, 0] > 0, slice(3, 5), 7):
        batch = data.transitions("blue", episodes=episodes)[:]
        assert_same(batch["rewards"], data[episodes]["rewards"][..., 1].ravel())
    with pytest.raises(IndexError, match="25"):
        data.transitions(episodes=[25])
    with pytest.raises(ValueError, match="player"):
        data.transitions("green")


def test_they_go_into_a_data_loader(data):
    torch = pytest.importorskip("torch")
    transitions = pickle.loads(pickle.dumps(data.transitions()))
    batches = list(torch.utils.data.DataLoader(transitions, batch_size=64))
    assert_same(torch.cat([b["next_obs"] for b in batches]).numpy(), transitions[:]["next_obs"])


def test_a_huge_read_is_refused(tmp_path):
    data = record(tmp_path, "random", "random", episodes=1, rules=make_rules(grid_size=64))
    with pytest.raises(ValueError, match="limit is 32 GiB"):
        data.transitions(episodes=[0] * 60_000)[:]
