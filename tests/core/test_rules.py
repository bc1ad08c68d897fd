import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given

from coin_envs import PRESETS, Rules, make_rules
from tests.games import any_rules

BOTH = "both_players_can_pick_the_same_coin"


@given(any_rules)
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
        ({BOTH: True, "tie": "red"}, "contradicts"),
        ({BOTH: False, "tie": "both"}, "contradicts"),
    ],
)
def test_bad_rules_name_the_cause(fields, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_rules(**fields)
