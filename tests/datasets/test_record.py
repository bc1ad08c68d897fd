import json
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.cli import main
from coin_envs.datasets import EpisodeDataset, record
from coin_envs.policies import TablePolicy, save_policy
from tests.datasets.parts import Mover, assert_holds, contents, same_files_on

PAIR = ("tit_for_tat", "random")


@pytest.mark.parametrize("preset", ["default", "lola", "mfos", "pax", "pola"])
def test_equals_rollout(tmp_path, preset):
    data = record(tmp_path, *PAIR, episodes=50, rules=preset, seed=3, shard_size=16)
    assert_holds(data, rollout(*PAIR, episodes=50, rules=preset, seed=3))
    assert (data.policies, data.seed) == (PAIR, 3)


@pytest.mark.parametrize(("count", "shard_size"), [(9, 1), (9000, 4097), (5000, 10**30)])
def test_any_shard_size(tmp_path, count, shard_size):
    pair, seed = (TablePolicy.from_policy("grim"), "random"), 2**64 - 1
    data = record(tmp_path, *pair, episodes=count, seed=seed, shard_size=shard_size)
    assert_holds(data, rollout(*pair, episodes=count, seed=seed))
    sizes = [len(np.load(path)) for path in tmp_path.glob("*.steps.npy")]
    assert max(sizes) == min(count, shard_size)


def test_policies_play_their_own_rules_and_no_file_names_a_folder(tmp_path, cli):
    save_policy("grim", file := tmp_path / "agent.npz", rules="lola")
    data = record("python", file, "random", episodes=4, max_steps=5)
    assert_holds(data, rollout("grim", "random", episodes=4, rules="lola", max_steps=5))
    cli(f"record {file} random shell --episodes 4 --set max_steps=5")
    assert contents(tmp_path / "shell") == contents(data.path)
    assert str(tmp_path).encode() not in contents(data.path)["manifest.json"]


def test_under_noise_the_chosen_action_is_kept(tmp_path):
    rules = make_rules(noise=0.5, edges="walls", next_owner="random", spawn="elsewhere")
    data = record(tmp_path, Mover((1, 0, 0, 0)), "random", episodes=20, rules=rules)
    batch = EpisodeDataset(tmp_path)[:]
    assert data.rules == rules
    assert (batch["actions"][..., 0] == 0).all() and (batch["action_prob"][..., 0] == 1).all()
    red_rows = batch["obs"][:, :, 0, :, :, 0].any(axis=-1).argmax(axis=-1)
    assert np.diff(red_rows).any()  # it always chose "right", but noise moved it up or down


def test_unknown_probabilities_stay_nan(tmp_path):
    def rightward(obs):
        return np.zeros(len(obs), int)

    data = record(tmp_path, rightward, "random", episodes=4)
    assert np.isnan(data[:]["action_prob"]).all(axis=(0, 1)).tolist() == [True, False]


@pytest.mark.slow
def test_processes(tmp_path):
    assert same_files_on(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")), tmp_path)


@pytest.mark.parametrize("grid_size", [3, 64])
def test_at_most_24_bytes_a_step(tmp_path, grid_size):
    rules = make_rules(grid_size=grid_size, coins=2)
    data = record(tmp_path, "random", "random", episodes=100, rules=rules)
    assert sum(map(len, contents(tmp_path).values())) <= 24 * 100 * 20
    assert (data[:2]["obs"] == rollout("random", "random", episodes=2, rules=rules).obs).all()


def peak_bytes(folder, episodes, **options):
    tracemalloc.start()
    try:
        record(folder, *PAIR, episodes=episodes, overwrite=True, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_flat(tmp_path):
    record(tmp_path, *PAIR, episodes=1)
    assert peak_bytes(tmp_path, 200_000) < 1.2 * peak_bytes(tmp_path, 20_000) < 2**24
    with ThreadPoolExecutor(2) as pool:
        assert peak_bytes(tmp_path, 200_000, executor=pool) < 2**25


def test_long_episodes_are_played_in_smaller_batches(tmp_path):
    class Batches(ThreadPoolExecutor):
        def submit(self, function, job):
            raise InterruptedError(len(job))

    with pytest.raises(InterruptedError) as caught:
        record(tmp_path, *PAIR, rules=make_rules(max_steps=2**20), executor=Batches())
    assert caught.value.args == (4,)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"episodes": 0}, ValueError, "episodes"),
        ({"episodes": 1e3}, TypeError, "episodes"),
        ({"shard_size": 0}, ValueError, "shard_size"),
        ({"seed": -1}, ValueError, "seed"),
        ({"executor": 4}, TypeError, "executor"),
        ({"overwrite": "no"}, TypeError, "overwrite"),
        ({"rules": make_rules(max_steps=2**22 + 1)}, ValueError, "max_steps"),
    ],
)
def test_bad_arguments_make_no_folder(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        record(tmp_path / "new", *PAIR, **options)
    assert not (tmp_path / "new").exists()


def test_a_dataset_is_replaced_only_on_request(tmp_path):
    record(tmp_path, *PAIR, episodes=9, shard_size=2)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "shard-00000.labels.npy").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="overwrite=True"):
        record(tmp_path, *PAIR, episodes=9, shard_size=2)
    with pytest.raises(ValueError, match="no probabilities"):
        record(tmp_path, Mover((1, 1, 1, 1)), "random", episodes=9, overwrite=True)
    assert contents(tmp_path) == before

    data = record(tmp_path, "defect", "defect", episodes=3, overwrite=True)
    assert_holds(data, rollout("defect", "defect", episodes=3))
    after = contents(tmp_path)
    assert after.pop("notes.txt") == after.pop("shard-00000.labels.npy") == b"mine"
    assert len(after) == 4


def test_overwriting_follows_no_link(tmp_path):
    record(tmp_path / "data", *PAIR, episodes=3)
    (tmp_path / "precious").write_text("mine")
    for name in ("shard-00000.steps.npy", "shard-00000.boards.npy.part", "manifest.json.part"):
        (tmp_path / "data" / name).unlink(missing_ok=True)
        (tmp_path / "data" / name).symlink_to(tmp_path / "precious")
    record(tmp_path / "data", *PAIR, episodes=3, overwrite=True).verify()
    assert (tmp_path / "precious").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "overwrite"),
    [("notes.txt", False), ("manifest.json", True), ("unfinished.jsonl", True)],
)
def test_a_folder_of_other_files_is_left_alone(tmp_path, name, overwrite):
    (tmp_path / name).write_text('{"name": "an app"}')
    with pytest.raises(ValueError, match=name):
        record(tmp_path, *PAIR, episodes=3, overwrite=overwrite)
    with pytest.raises(ValueError, match="is a file"):
        record(tmp_path / name, *PAIR, episodes=3, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"name": "an app"}']


def test_a_second_writer_is_kept_out(tmp_path):
    def intrude():
        with pytest.raises(ValueError, match="in use"):
            record(tmp_path, *PAIR, episodes=3, overwrite=True)

    policy = Mover(at=30, event=intrude)
    data = record(tmp_path, policy, "random", episodes=6, shard_size=2)
    assert policy.calls > 30
    assert_holds(data, rollout(Mover(), "random", episodes=6))


def test_command(tmp_path, capsys):
    command = ["record", *PAIR, str(tmp_path), "--episodes", "1,000", "--set", "max_steps=5"]
    assert main([*command, "--shard-size", "400"]) == 0
    assert "1,000 episode(s)" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.steps.npy"))) == 3

    assert main(command) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), "--force" in err) == ("", 1, True)

    assert main([*command, "--force", "--json", "--seed", "4"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["episodes"] == 1000
    expected = rollout(*PAIR, episodes=1000, rules=make_rules(max_steps=5), seed=4)
    assert_holds(EpisodeDataset(printed["path"]), expected)
