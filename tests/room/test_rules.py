"""What `RoomRules` and a room's state take, and what they refuse."""

import dataclasses
import json
import math
import pickle

import numpy as np
import pytest

from coin_envs import CoinGameBatch, make_rules
from coin_envs.core.room.params import MOST_DARTS, room_params
from coin_envs.core.room.rules import MOST_GROWTH, MOST_NEW_COINS, MOVES


def test_one_number_sets_both_and_rules_survive_json():
    rules = make_rules("socialjax", grid_size=np.int8(9), growth=0.001, obs_dtype=np.uint8)
    assert (rules.grid_size, rules.growth) == ((9, 9), (0.001, 0.001))
    assert rules.obs_shape == (11, 11, 14) and rules.num_actions == 7
    assert make_rules(**json.loads(json.dumps(rules.to_dict()))) == rules
    assert hash(pickle.loads(pickle.dumps(rules))) == hash(rules)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"grid_size": 3}, "from 4 to 32, got 3"),
        ({"grid_size": (8, 33)}, "from 4 to 32, got 33"),
        ({"grid_size": (8, 8, 8)}, "rows, columns"),
        ({"grid_size": 8.5}, "must be an integer"),
        ({"growth": (0.001, 0.2)}, "from 0 to 0.1, got 0.2"),
        ({"growth": math.nan}, "from 0 to 0.1"),
        ({"growth": "0.01"}, "must be a number"),
        ({"growth": 0.011, "grid_size": 32}, "22.53 coins a step.*limit is 21"),
        ({"moves": list(MOVES)}, "2 to 8 names"),
        ({"moves": ["up", "up"]}, "each once"),
        ({"moves": ["forwards", "stay"]}, "did you mean 'forward'"),
        ({"dynamics": "melting_pot"}, "did you mean 'meltingpot'"),
        ({"obs_view": "egocentric"}, "own, socialjax"),
    ],
)
def test_bad_fields_are_refused(fields, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_rules("meltingpot", **fields)


def test_no_allowed_growth_runs_out_of_darts():
    cells = MOST_NEW_COINS / (2 * MOST_GROWTH)
    mean = -math.log(1 - 2 * MOST_GROWTH) * cells
    lost = sum(math.exp(-mean) * mean**k / math.factorial(k) for k in range(MOST_DARTS + 1, 150))
    assert lost < 2e-12
    cuts = room_params(make_rules("socialjax", grid_size=32, growth=0.01)).dart_cuts
    assert sum(map(int, cuts)) / 2**32 == pytest.approx(-1024 * math.log(0.98), abs=1e-8)


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("positions", (0, 1), (2, 11), "outside the room"),
        ("positions", (1, 1), (-1, 0), "outside the room"),
        ("positions", (slice(None), 1), (5, 5), "share a cell"),
        ("headings", (1, 1), 4, "heading"),
        ("coins", (slice(None), 1, 5, 5), True, "both colors"),
        ("coins", (0, 1, 1, 1), True, "stands on a coin"),
        ("took", (1, slice(None), 1), True, "two coins"),
    ],
)
def test_impossible_boards_are_refused(name, index, value, message):
    games = CoinGameBatch(3, rules="socialjax")
    games.reset(seed=0)
    changed = getattr(games.get_state(), name)
    changed[index] = value
    with pytest.raises(ValueError, match=f"game 1 .*{message}"):
        games.set_state(dataclasses.replace(games.get_state(), **{name: changed}))
