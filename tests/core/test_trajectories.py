"""A preset's trajectory for a seed never changes. A failure here is a broken promise."""

import hashlib
import json
from pathlib import Path

import pytest

from coin_envs import CoinGameBatch, rollout
from tests.games import TWO_PLAYER_PRESETS, play

STORED = Path(__file__).parents[1] / "data/trajectories.json"


def fingerprint(name):
    games = CoinGameBatch(33, rules=name)
    stepped = [games.reset(seed=2**33 + 7), *play(games, 2 * games.rules.max_steps + 3)]
    episodes = rollout("tit_for_tat", "random", episodes=33, rules=name, seed=7)
    played = [episodes.obs, episodes.actions, episodes.rewards, episodes.action_prob]
    digests = {
        kind: hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        for kind, arrays in {"step": stepped, "rollout": played}.items()
    }
    return {**digests, "rules": json.dumps(games.rules.to_dict())}


@pytest.mark.parametrize("name", TWO_PLAYER_PRESETS)
def test_the_stored_trajectory(name):
    assert fingerprint(name) == json.loads(STORED.read_text())[name]
