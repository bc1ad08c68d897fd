"""Names and folders as people type them."""

import shutil
from pathlib import Path

import pytest

from coin_envs import make_rules, rollout
from coin_envs.analysis import evaluate
from coin_envs.policies import as_policy, save_policy
from coin_envs.policies.folders import seed_folders
from coin_envs.policies.translation import own_rules
from tests.games import assert_same

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


def run(folder, rules="default", **players):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for player, policy in players.items():
        save_policy(policy, f"~/{folder}/{player}.npz", rules=rules)
    return folder


def assert_plays_as(pair, expected, **options):
    assert_same(*(rollout(*each, episodes=20, **options) for each in (pair, expected)))


def test_other_names_of_the_scripts():
    names = [as_policy(name).name for name in ("TFT", "always-defect", "always_cooperate")]
    assert names == ["tit_for_tat", "defect", "cooperate"]


def test_each_file_plays_its_own_seat():
    folder = run("run.v1", "loqa", red="grim", blue="defect")
    policy = as_policy("~/run.v1/")
    assert (policy.name, own_rules(policy)) == ("run.v1", make_rules("loqa"))
    assert_plays_as((folder, folder), ("grim", "defect"), rules="loqa")
    assert_plays_as(
        (as_policy(folder, player="blue"), "random"), ("defect", "random"), rules="loqa"
    )
    assert evaluate(folder, folder).exact
    save_policy(folder, "both.npz")  # the two tables differ in their number of memories
    assert_plays_as(("both.npz", "both.npz"), ("grim", "defect"), rules="loqa")


def test_a_table_beside_a_model():
    folder = run("run", "lola", red="grim")
    shutil.copy(DATA / "policy_v1.onnx", "run/blue.onnx")
    assert_plays_as((folder, folder), ("grim", "run/blue.onnx"), max_steps=6)
    policy = as_policy(folder)

    class ThroughAct:
        act, initial_memory = policy.act, policy.initial_memory

    assert_plays_as((ThroughAct(), "defect"), ("grim", "defect"))


def test_red_alone_plays_both_seats_and_a_script_comes_before_a_folder():
    run("defect", red="grim")
    assert_plays_as(("./defect", Path("defect")), ("grim", "grim"))
    assert own_rules(as_policy("defect")) is None


def test_a_folder_of_seeds_is_a_group_and_no_policy():
    runs = [Path(run(f"out/seed-{seed}", red="grim")) for seed in (0, 2, 10)]
    Path("out/seed-notes").mkdir()
    assert seed_folders("out") == runs
    assert seed_folders(runs[0]) == seed_folders("grim") == seed_folders(len) == []
    with pytest.raises(ValueError, match=r"choose one of out/seed-0, out/seed-2, out/seed-10$"):
        as_policy("out")
    with pytest.raises(ValueError, match="both a run of its own and runs for seeds"):
        seed_folders(run("out", red="grim"))


def test_a_folder_that_is_not_one_run_is_refused():
    with pytest.raises(ValueError, match=r"no red\.npz or red\.onnx"):
        as_policy(run("a"))
    with pytest.raises(ValueError, match="nothing is at that path"):
        as_policy("a/b")
    with pytest.raises(ValueError, match="not from one run"):
        as_policy(run(run("a", red="grim"), "loqa", blue="grim"))
    Path("a/red.onnx").touch()
    with pytest.raises(ValueError, match=r"both red\.npz and red\.onnx"):
        as_policy("a")
