import json
import os
import subprocess
import sys

import pytest

from coin_envs import PRESETS, make_rules
from coin_envs.cli import main, values
from coin_envs.cli.options import rules_flags
from coin_envs.policies import TablePolicy, save_policy

PLACES = {
    "play random random --method exact --json --seed {}": lambda out: out["seed"],
    "play random random --json --episodes {}": lambda out: out["episodes"],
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
        ("[[1,100,-2],[1e1, 1, -.5]]", [[1, 100, -2], [10, 1, -0.5]]),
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


def test_the_flags_of_any_rules_give_them_back(cli):
    odd = make_rules("pax", payoffs=[[1.05, 10, -2], [0, 1, 1e-7]], moves=["up", "left"])
    for rules in (*PRESETS.values(), odd):
        assert make_rules(**json.loads(cli(f"rules --json {rules_flags(rules)}"))) == rules


@pytest.mark.parametrize(
    "line", ["record {} grim data --episodes 2", "play {} grim", "league a={}", "probe {} --at 1"]
)
def test_a_policy_under_other_rules_gets_a_note(line, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_policy(TablePolicy.from_policy("grim", rules=make_rules("loqa", max_steps=9)), "p.npz")
    words, flags = line.format("p.npz").split(), "--rules loqa --set max_steps=9"
    assert main(words) == 0
    assert capsys.readouterr().err.count(flags) == 1
    assert main([*words, *flags.split(), "--force"]) == 0
    assert "other rules" not in capsys.readouterr().err


def test_output_that_is_not_utf8():
    line = [sys.executable, "-m", "coin_envs", "play", "grim", "grim", "--episodes", "9"]
    done = subprocess.run(line, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert done.returncode == 0 and b"\n-----" in done.stdout


def test_short_help(cli):
    assert cli("-h") == cli("--help") and "--episodes" in cli("play -h")
