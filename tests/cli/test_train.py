"""`coin-envs train` and `coin-envs tune`."""

import json
import os
import subprocess
import sys

import pytest

from coin_envs.analysis import evaluate
from coin_envs.cli.train import ALGORITHM_NAMES, PARAM_NAMES
from coin_envs.policies import as_policy, save_policy

pytest.importorskip("torch")

from coin_envs import learn
from coin_envs.learn import tuning
from coin_envs.learn.settings import ALGORITHMS, setting_names

BRIEF = "--steps 320 --param num_envs=8"


@pytest.fixture
def command(cli):
    def run(line, status=0):
        printed = cli(line, status)
        return json.loads(printed) if "--json" in line and not status else printed

    return run


@pytest.fixture
def no_training(monkeypatch):
    for module in (learn, tuning):
        monkeypatch.setattr(module, "train", lambda *_, **__: pytest.fail("it trained"))


def hide_onnx(monkeypatch):
    for name in ("onnx", "onnxruntime", "onnxscript"):
        monkeypatch.setitem(sys.modules, name, None)


def test_train_saves_tables_that_play_without_onnx(command, monkeypatch):
    hide_onnx(monkeypatch)
    trained = command(f"train {BRIEF} --rules pola --out runs/a --json")
    assert sorted(os.listdir("runs/a")) == ["blue.npz", "curve.png", "history.csv", "red.npz"]
    played = command("play runs/a/red.npz runs/a/blue.npz --rules pola --method exact --json")
    assert played["reward_per_step"] == pytest.approx(trained["reward_per_step"], abs=1e-7)
    assert "runs/a/blue.npz" in command("league runs/a/blue.npz defect")
    assert "--force" in command(f"train {BRIEF} --out runs/a", 2)
    command(f"train {BRIEF} --out runs/a --force")
    assert as_policy("runs/a/red.npz").rules.max_steps == 20


def test_each_seed_gets_a_folder(command):
    line = "train --algorithm exact-adalign --param updates=2 --set grid_size=2 --json"
    runs = command(f"{line} --seeds 3,5 --out new/runs")["runs"]
    assert sorted(os.listdir("new/runs")) == ["seed-3", "seed-5"]
    alone = command(f"{line} --seed 5")
    assert alone["reward_per_step"] == runs[1]["reward_per_step"] != runs[0]["reward_per_step"]
    assert "--force" in command(f"{line} --seeds 4,5 --out new/runs", 2)
    assert not os.path.exists("new/runs/seed-4")


def test_two_selfish_learners_are_ranked_by_pick_speed(command):
    found = command(f"tune {BRIEF} --trials 4 --journal new/j.jsonl --json")
    assert found["metric"] == "pick_speed"
    assert found["best"]["pick_speed"] == max(trial["pick_speed"] for trial in found["trials"])


def test_a_gru_is_saved_as_onnx(command):
    pytest.importorskip("onnxscript")
    trained = command(f"train {BRIEF} --param network=gru --param hidden=8 --opponent grim --json")
    assert list(trained["files"]) == ["red", "history", "curve"]
    played = command("play trained/red.onnx grim --episodes 10000 --json")
    assert played["reward_per_step"] == pytest.approx(trained["reward_per_step"], abs=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --param network=gru", "coin-envs[onnx]"),
        ("train --set grid_size=6", "coin-envs[onnx]"),
        ("train --set grid_size=6 --format npz", "board is too large"),
        ("train --out file/run", "file is a file"),
        ("train --param lr", "NAME=VALUE"),
        ("train --param lr=0.1 --param LR=0.2", "two values"),
        ("train --param lr=0,001", "lr must be a number"),
        ("train --algorithm exact_naive --format onnx", "learns a table"),
        ("train --algorithm exact_naive --param hidden=8", "hidden is a setting of ppo"),
        ("train --algorithm exact_adaline", "did you mean 'exact_adalign'"),
        ("train --seeds 0,1 --seed 2", "not both"),
        ("tune --param discount=0.5:2", "discount must be from 0 to 1"),
        ("tune --param discount=0,9", "ambiguous"),
        ("tune --param hiden=8,16", "did you mean 'hidden'"),
        ("tune --param lr=1:2:3", "LOW:HIGH"),
        ("tune --metric reward", "unknown metric"),
        ("tune --device gpu", "unknown device"),
        ("tune --opponent pola_defect --rules mfos", "one coin"),
    ],
)
def test_mistakes_are_refused_before_any_work(
    command, no_training, monkeypatch, tmp_path, line, message
):
    hide_onnx(monkeypatch)
    (tmp_path / "file").touch()
    assert message in command(line, 2)
    assert os.listdir() == ["file"]


def test_tune_resumes_and_prints_a_command_that_gives_its_best(command, monkeypatch):
    line = f"tune {BRIEF} --opponent defect --param hidden=8,16 --param lr=log:1e-3:1e-1"
    first = command(f"{line} --trials 2 --json")
    calls = []
    monkeypatch.setattr(tuning, "train", lambda *a, **k: calls.append(k) or learn.train(*a, **k))
    longer = command(f"{line} --trials 3 --json")
    assert (longer["trials"][:2], len(calls)) == (first["trials"], 1)
    best = max(trial["reward_per_step"] for trial in longer["trials"])
    assert longer["best"]["reward_per_step"] == best
    advice = command(f"{line} --trials 3").partition("coin-envs ")[2]
    assert command(f"{advice} --json")["reward_per_step"][0] == best


@pytest.mark.parametrize("change", ["--rules loqa", "--steps 160", "--opponent grim", "--seed 1"])
def test_a_journal_is_not_resumed_for_another_task(command, change):
    command(f"tune {BRIEF} --trials 1")
    assert "another study" in command(f"tune {BRIEF} --trials 2 {change}", 2)


def test_a_journal_knows_when_the_opponents_file_has_changed(command):
    save_policy("defect", "blue.npz")
    command(f"tune {BRIEF} --trials 1 --opponent blue.npz")
    command(f"tune {BRIEF} --trials 1 --opponent ./blue.npz")
    save_policy("cooperate", "blue.npz")
    assert "another study" in command(f"tune {BRIEF} --trials 1 --opponent blue.npz", 2)


def test_help_names_every_setting_and_loads_neither_torch_nor_numba():
    assert PARAM_NAMES.replace(" (mlp, gru)", "").split(", ") == setting_names("ppo")
    assert set(ALGORITHM_NAMES.split(", ")) == set(ALGORITHMS)
    code = """
import sys
from coin_envs.cli import main
assert not any(main([*words, "--help"]) for words in ([], ["train"], ["tune"]))
assert not {"torch", "numba"} & set(sys.modules)
sys.modules["torch"] = None
sys.exit(main(["train"]))"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "coin-envs[torch]" in done.stderr


def test_an_exact_learner_reports_what_others_get_against_it(cli):
    printed = cli("train --algorithm exact_naive --param updates=3 --set max_steps=5 --out run")
    gets = evaluate("run", "cooperate", max_steps=5).reward_per_step[1]
    assert f"against defect. Against it, cooperate gets {gets:z.3f}," in printed
