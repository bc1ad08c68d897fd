import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coin_envs import PRESETS, Rules, make_rules
from coin_envs.core.presets import describe
from tests.games import any_rules, many_rules

BOTH = "both_players_can_pick_the_same_coin"


@given(any_rules | many_rules | st.sampled_from(list(PRESETS.values())))
def test_rules_round_trip_through_json(rules):
    again = make_rules(**json.loads(json.dumps(rules.to_dict())))
    assert again == rules
    assert hash(again) == hash(rules)


def test_a_dict_is_rules_and_fields_beside_it_win():
    loqa = PRESETS["loqa"]
    assert make_rules(loqa.to_dict()) == loqa
    assert make_rules({"rules": "loqa", "max_steps": 3}, max_steps=4) == make_rules(
        loqa, max_steps=4
    )


def test_the_number_of_players_carries_equal_payoffs_and_a_coin_for_each():
    five = make_rules("reciprocators", players=5)
    assert (five.coins, five.payoffs, five.obs_shape) == (5, ((1, 1, -1.5),) * 5, (10, 3, 3))
    assert describe(five) == "reciprocators with players=5, coins=5"
    assert make_rules("loqa3", players=2) == PRESETS["loqa"]
    assert make_rules("mate4", players=2, grid_size=3) == PRESETS["mate"]
    assert make_rules(players=3, asymmetric=True).payoffs == ((4, 4, -2), (1, 1, -2), (1, 1, -2))


def test_a_rooms_fields_make_a_room():
    assert make_rules(growth=0.01) == make_rules("meltingpot", growth=(0.01, 0.01), players=2)
    assert describe(make_rules("socialjax", max_steps=9)) == "socialjax with max_steps=9"


def test_rules_and_presets_cannot_be_changed():
    with pytest.raises(dataclasses.FrozenInstanceError):
        PRESETS["default"].max_steps = 5
    with pytest.raises(TypeError):
        PRESETS["mine"] = Rules()


def test_input_as_people_type_it():
    typed = make_rules(
        "LOLA-Dice",
        moves=["Left", "UP"],
        grid_size=np.int8(4),
        obs_dtype=np.int8,
        payoffs=np.ones((2, 3), int),
    )
    assert (typed.moves, typed.obs_dtype, typed.obs_shape) == (("left", "up"), "int8", (64,))
    assert json.loads(json.dumps(typed.to_dict()))["payoffs"] == [[1, 1, 1]] * 2


@pytest.mark.parametrize(
    ("fields", "name", "value"),
    [
        ({"asymmetric": True}, "payoffs", ((4, 4, -2), (1, 1, -2))),
        ({"rules": "asymmetric", "asymmetric": False}, "payoffs", ((1, 1, -2),) * 2),
        ({BOTH: False}, "tie", "random"),
        ({BOTH: False, "tie": "blue"}, "tie", "blue"),
        ({"rules": "lola", BOTH: False}, "tie", "red"),
        ({"rules": "lola", BOTH: True}, "tie", "both"),
    ],
)
def test_shorthands(fields, name, value):
    assert getattr(make_rules(**fields), name) == value


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rules": "loka"}, "did you mean 'loqa'"),
        ({"rules": {"coin": 2}}, "did you mean 'coins'"),
        ({"rules": 3}, "a preset's name, a Rules or a dict"),
        ({"gridsize": 4}, "did you mean 'grid_size'"),
        ({"tie": "rnadom"}, "did you mean 'random'"),
        ({"grid_size": 65}, "2 to 64"),
        ({"grid_size": 3.0}, "integer"),
        ({"coins": True}, "integer"),
        ({"max_steps": 2**28}, "max_steps"),
        ({"moves": "left"}, "list of names"),
        ({"moves": ["left", "LEFT"]}, "each once"),
        ({"moves": {"left", "up"}}, "list of names"),
        ({"payoffs": (1, 1, -2)}, "two rows"),
        ({"payoffs": [[1, 1, float("nan")]] * 2}, "finite"),
        ({"payoffs": [[1, 1, 10**400]] * 2}, "finite"),
        ({"shared_reward": "false"}, "True or False"),
        ({"asymmetric": True, "payoffs": [[1, 1, -2]] * 2}, "contradicts"),
        ({"noise": 1.5}, "from 0 to 1"),
        ({"noise": float("nan")}, "from 0 to 1"),
        ({"noise": True}, "number"),
        ({"edges": "wall"}, "did you mean 'walls'"),
        ({"coins": 2, "next_owner": "random"}, "keeps its color"),
        ({"coins": 2, "spawn": "elsewhere"}, "needs coins=1"),
        ({"rules": "mixed_motive", BOTH: False}, "needs tie='both'"),
        ({"rules": "pax", "edges": "walls"}, "would hide them"),
        ({"players": 9}, "2 to 8"),
        ({"players": 4, "coins": 2}, "1, or 4"),
        ({"rules": "lola", "players": 3}, "tie='red' needs two players"),
        ({"players": 3, "pickup": "both"}, "pickup='both' needs two players"),
        ({"rules": "asymmetric", "players": 3}, "a row for each of 3 players"),
        ({"players": 4, "grid_size": 2}, "too small for 4 players and 1 coin"),
        ({"players": 5, "grid_size": 2, "spawn": "anywhere"}, "too small for 5 players to start"),
        ({"rules": "mate4", "obs_view": "shared"}, "has no 'me'"),
        ({"players": 8, "payoffs": [[1e37, 1, 1]] * 2}, "within"),
        ({"rules": "meltingpot", "tie": "red"}, "room has two players and no 'tie'"),
        ({"rules": "meltingpot", "players": 3}, "room has two players"),
        ({"rules": "loqa", "growth": 0.01}, "only a coin room has 'growth'"),
        ({BOTH: True, "tie": "red"}, "contradicts"),
        ({BOTH: False, "tie": "both"}, "contradicts"),
    ],
)
def test_bad_rules_name_the_cause(fields, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_rules(**fields)
