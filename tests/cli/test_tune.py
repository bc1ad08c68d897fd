"""`coin-envs tune`."""

import json
import os

import pytest

from coin_envs.policies import save_policy

pytest.importorskip("torch")

from coin_envs import learn
from coin_envs.learn import tuning

BRIEF = "tune --steps 320 --param num_envs=8"


def test_two_selfish_learners_are_ranked_by_pick_speed(cli):
    found = json.loads(cli(f"{BRIEF} --trials 4 --journal new/j.jsonl --json"))
    assert found["metric"] == "pick_speed"
    assert found["best"]["pick_speed"] == max(trial["pick_speed"] for trial in found["trials"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--param discount=0.5:2", "discount must be from 0 to 1"),
        ("--param discount=0,9", "ambiguous"),
        ("--param hiden=8,16", "did you mean 'hidden'"),
        ("--param lr=1:2:3", "LOW:HIGH"),
        ("--metric reward", "unknown metric"),
        ("--device gpu", "unknown device"),
        ("--opponent pola_defect --rules mfos", "one coin"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, words, message):
    assert message in cli(f"tune {words}", 2)
    assert not os.listdir()


def test_it_resumes_under_the_opponents_rules_and_says_how_to_train_the_best(cli, monkeypatch):
    save_policy("defect", "blue.npz", rules="lola")
    line = f"{BRIEF} --opponent blue.npz --param hidden=8,16 --param lr=log:1e-3:1e-1"
    first, calls = json.loads(cli(f"{line} --trials 2 --json")), []
    monkeypatch.setattr(tuning, "train", lambda *a, **k: calls.append(k) or learn.train(*a, **k))
    longer = json.loads(cli(f"{line} --trials 3 --json"))
    assert (longer["trials"][:2], len(calls)) == (first["trials"], 1)
    best = max(trial["reward_per_step"] for trial in longer["trials"])
    assert longer["best"]["reward_per_step"] == best
    table, _, advice = cli(f"{line} --trials 3").partition("coin-envs ")
    assert table.startswith("PPO under lola") and "pick_own_color" in table
    assert json.loads(cli(f"{advice} --json"))["reward_per_step"][0] == best


def test_a_journal_is_not_resumed_for_another_task(cli):
    cli(f"{BRIEF} --trials 1")
    for change in ("--rules loqa", "--steps 160", "--opponent grim", "--seed 1"):
        assert "another study" in cli(f"{BRIEF} --trials 2 {change}", 2)


@pytest.mark.parametrize("opponent", ["run/blue.npz", "run"])
def test_a_journal_knows_the_opponent_by_its_files_contents(cli, opponent):
    os.mkdir("run")
    for seat in ("red", "blue"):
        save_policy("defect", f"run/{seat}.npz", rules="default")
    for path in (opponent, os.path.abspath(opponent)):
        cli(f"{BRIEF} --trials 1 --opponent {path}")
    save_policy("cooperate", "run/blue.npz", rules="default")
    assert "opponent" in cli(f"{BRIEF} --trials 1 --opponent {opponent}", 2)
