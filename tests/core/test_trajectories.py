"""A preset's trajectory for a seed never changes. A failure here is a broken promise."""

import hashlib
import json
from pathlib import Path

import pytest

from coin_envs import PRESETS, CoinGameBatch, rollout
from tests.games import TWO_PLAYER_PRESETS, busy, play

STORED = Path(__file__).parents[1] / "data/trajectories.json"
LARGER = STORED.with_name("trajectories_larger.json")


def digest(arrays):
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(array.tobytes())
    return hashed.hexdigest()


def stepped(name):
    games = CoinGameBatch(33, rules=name)
    yield games.reset(seed=2**33 + 7)
    for t in range(min(2 * games.rules.max_steps + 3, 303)):
        yield from play(games, 1, t)


def fingerprint(name):
    episodes = rollout("tit_for_tat", "random", episodes=33, rules=name, seed=7)
    played = [episodes.obs, episodes.actions, episodes.rewards, episodes.action_prob]
    rules = json.dumps(PRESETS[name].to_dict())
    return {"step": digest(stepped(name)), "rollout": digest(played), "rules": rules}


def larger_fingerprint(name):
    """The actions of `random` show the stream of every seat, and those of `defect` its paths."""
    episodes = rollout("defect", "random", episodes=5, rules=busy(name), seed=7)
    played = [episodes.obs, episodes.actions, episodes.rewards, episodes.action_prob]
    rules = PRESETS[name].to_dict()
    return {"step": digest(stepped(name)), "rollout": digest(played), "rules": rules}


@pytest.mark.parametrize("name", TWO_PLAYER_PRESETS)
def test_the_stored_trajectory(name):
    assert fingerprint(name) == json.loads(STORED.read_text())[name]


@pytest.mark.parametrize("name", [name for name in PRESETS if name not in TWO_PLAYER_PRESETS])
def test_the_stored_trajectory_of_a_larger_game(name):
    stored = json.loads(LARGER.read_text())[name]
    assert larger_fingerprint(name) == stored
