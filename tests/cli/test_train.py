"""`coin-envs train`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from coin_envs.analysis import evaluate
from coin_envs.cli import main
from coin_envs.cli.train import ALGORITHM_NAMES, PARAM_NAMES
from coin_envs.policies import as_policy
from coin_envs.policies.folders import seed_folders

pytest.importorskip("torch")

from coin_envs.learn import rewards, train
from coin_envs.learn.settings import ALGORITHMS, setting_names

BRIEF = "--steps 320 --param num_envs=8"


@pytest.fixture
def command(cli):
    def run(line, status=0):
        printed = cli(line, status)
        return json.loads(printed) if "--json" in line and not status else printed

    return run


def hide_onnx(monkeypatch):
    for name in ("onnx", "onnxruntime", "onnxscript"):
        monkeypatch.setitem(sys.modules, name, None)


def test_train_saves_tables_that_play_without_onnx(command, monkeypatch):
    hide_onnx(monkeypatch)
    trained = command(f"train {BRIEF} --rules pola --out runs/a --json")
    assert {"blue.npz", "curve.png", "history.csv", "red.npz"} < set(os.listdir("runs/a"))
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
    assert command(f"{line} --seeds 4,5 --out new/runs")["runs"][1] == runs[1]
    refusal = command(f"{line} --seeds 4-6 --out new/runs --param lr=2 --force", 2)
    assert "seed-3" in refusal and "lr is 1.0, not 2.0" in refusal
    assert not os.path.exists("new/runs/seed-6") and len(seed_folders("new/runs")) == 3


@pytest.mark.slow
def test_workers_give_the_same_runs(command):
    line = "train --algorithm exact_naive --param updates=1 --set grid_size=2 --seeds 1,0 --json"
    spread = command(f"{line} --workers 2")["runs"]
    alone = train(algorithm="exact_naive", updates=1, grid_size=2, seed=1).history[-1]
    assert [run["seed"] for run in spread] == [1, 0]
    assert spread[0]["reward_per_step"][0] == pytest.approx(alone["red_reward_per_step"])


def test_force_leaves_nothing_of_the_earlier_run(command):
    command(f"train {BRIEF} --checkpoints 2")
    assert "would delete" in command(f"train {BRIEF} --opponent trained/blue.npz --force", 2)
    command(f"train {BRIEF} --opponent cooperate --force")
    assert [path.name for path in Path("trained").rglob("*.npz") if "state" not in path.name] == [
        "red.npz"
    ]


def test_the_flags_mean_what_the_arguments_do(capsys, tmp_path):
    flags = "--algorithm ppo,ppo --blue-param lr=0.5 --reward inequity:1,0.5,0.9 --log --out"
    assert main(["train", *BRIEF.split(), *flags.split(), str(tmp_path)]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    options = {"algorithm": ("ppo", "ppo"), "blue_settings": {"lr": 0.5}, "steps": 320}
    result = train(reward=rewards.inequity(1, 0.5, 0.9), num_envs=8, folder=tmp_path, **options)
    assert rows == [{"seed": 0, **row} for row in result.history]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --param network=gru", "coin-envs[onnx]"),
        ("train --set grid_size=6", "coin-envs[onnx]"),
        ("train --set grid_size=6 --format npz", "game is too large"),
        ("train --out file/run", "file is a file"),
        ("train --param lr", "NAME=VALUE"),
        ("train --param lr=0.1 --param LR=0.2", "two values"),
        ("train --param lr=0,001", "lr must be a number"),
        ("train --algorithm exact_naive --format onnx", "learns a table"),
        ("train --algorithm exact_naive --param hidden=8", "hidden is a setting of ppo"),
        ("train --algorithm exact_adaline", "did you mean 'exact_adalign'"),
        ("train --seeds 0,1 --seed 2", "not both"),
        ("train --seeds 0,0", "none twice"),
        ("train --param grid_size=4", "part of the rules"),
        ("train --reward inequity:1", "inequity:ALPHA,BETA,DECAY"),
    ],
)
def test_mistakes_are_refused_before_any_work(command, monkeypatch, tmp_path, line, message):
    hide_onnx(monkeypatch)
    (tmp_path / "file").touch()
    assert message in command(line, 2)
    assert os.listdir() == ["file"]


def test_help_names_every_setting_and_loads_neither_torch_nor_numba():
    assert PARAM_NAMES.replace(" (mlp, gru, events)", "").split(", ") == setting_names("ppo")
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
