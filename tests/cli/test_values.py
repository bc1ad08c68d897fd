import json
import os
import subprocess
import sys

import pytest

from coin_envs import PRESETS, make_rules
from coin_envs.cli import values
from coin_envs.policies import save_policy

PLACES = {
    "play random random --method exact --json --seed {}": lambda out: out["seed"],
    "play random random --method sample --json --episodes {}": lambda out: out["episodes"],
    "rules --json --set max_steps={}": lambda out: out["max_steps"],
}


@pytest.mark.parametrize("line", PLACES)
def test_every_number_is_read_by_one_rule(cli, line):
    for text in ("2000", "2,000", "2_000", "2e3", "2000.0", "02000"):
        assert PLACES[line](json.loads(cli(line.format(text)))) == 2000
    for text in ("2.000", "2.000.000", "0,5", "1,5", "0,001"):
        assert "ambiguous" in cli(line.format(text), 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.100", 0.1),
        ("0.000", 0),
        ("-.5", -0.5),
        ("1e-3", 0.001),
        ("1e23", 10**23),
        ("Yes", True),
        ("gru", "gru"),
        ("1e99999999999", "1e99999999999"),
        ("[[1,100,-2],[1e1, 1, -.5]]", [[1, 100, -2], [10.0, 1, -0.5]]),
        ("(1,1),(2,2)", ((1, 1), (2, 2))),
    ],
)
def test_values(text, value):
    assert repr(values.read_value(text)) == repr(value)


def test_lists():
    assert values.whole_numbers("0,1, 5-7") == [0, 1, 5, 6, 7]
    assert values.read_values("64,128,gru") == [64, 128, "gru"]
    for read, text in (
        (values.whole_numbers, "1,000"),
        (values.read_values, "0,9"),
        (values.read_values, "512,1,024"),
        (values.read_value, "[[10.000,1,-2],[1,1,-2]]"),
    ):
        with pytest.raises(ValueError, match="ambiguous"):
            read(text)
    for text in ("3-1", "0-99999999999"):
        with pytest.raises(ValueError, match="range"):
            values.whole_numbers(text)


@pytest.mark.parametrize(
    "line", ["record {} grim data --episodes 2", "play {} grim", "league a={}", "probe {} --at 1"]
)
def test_a_policy_plays_under_its_own_rules_unless_others_are_named(cli, line):
    own = make_rules("loqa", max_steps=9)
    save_policy("grim", "p.npz", rules=own)
    expected = {
        "": own,
        "--set noise=0.5": make_rules(own, noise=0.5),
        "--rules pola": PRESETS["pola"],
    }
    for flags, rules in expected.items():
        printed = json.loads(cli(f"{line.format('p.npz')} {flags} --json --force"))
        assert make_rules(printed["rules"]) == rules


def test_output_that_is_not_utf8():
    line = [sys.executable, "-m", "coin_envs", "play", "grim", "grim", "--episodes", "9"]
    done = subprocess.run(line, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert done.returncode == 0 and b"\n-----" in done.stdout


def test_short_help(cli):
    assert cli("-h") == cli("--help") and "--episodes" in cli("play -h")
