"""Datasets of more players and of rooms, which have format 3."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from coin_envs import PRESETS, make_rules, rollout
from coin_envs.datasets import EpisodeDataset, build_splits, record, write
from tests.datasets.parts import FIELDS, Mover, assert_holds, contents, interrupt
from tests.games import TWO_PLAYER_PRESETS, assert_same, busy

DATA = Path(__file__).parents[1] / "data"
PAIR = ("defect", "random")
LARGER = {name: busy(name) for name in PRESETS if name not in TWO_PLAYER_PRESETS}
LARGER["eight"] = make_rules("reciprocators", players=8, max_steps=9)  # a step takes three words


@pytest.mark.parametrize("rules", LARGER.values(), ids=LARGER)
def test_a_recording_is_the_rollout_however_it_is_read(tmp_path, rules):
    lineup, last = ("defect", "tit_for_tat", "random")[-rules.players :], rules.players - 1
    played = rollout(*lineup, episodes=5, rules=rules, seed=3)
    data = record(tmp_path / "data", *lineup, episodes=5, rules=rules, seed=3, shard_size=2)
    assert_holds(data, played)
    assert played.took_other.any() and data.policies == played.names
    assert json.loads((data.path / "manifest.json").read_text())["version"] == 3
    assert_same(data.returns(), played.rewards.sum(axis=1, dtype=float))

    steps = data.transitions(last, episodes=[4])[:]
    assert_same(steps["next_obs"], played.obs[4, 1:, last])
    assert_same(steps["rewards"], played.rewards[4, :, last])
    window = build_splits(data, "100", seq_length=4, shuffle="none")[0][1]
    assert_same([window["obs"], window["actions"]], [played.obs[0, 4:9], played.actions[0, 4:8]])

    parquet = pytest.importorskip("pyarrow.parquet")
    data.to_parquet(tmp_path / "out.parquet")
    table = parquet.read_table(tmp_path / "out.parquet")
    about = json.loads(table.schema.metadata[b"coin_envs"])
    assert make_rules(about["rules"]) == rules
    for name in FIELDS:
        column = np.stack(table[name].to_numpy()).reshape(-1, *about["shapes"][name])
        assert_same(column, getattr(played, name))


@pytest.mark.parametrize("name", ["loqa3", "meltingpot"])
def test_a_replacement_stops_and_resumes(tmp_path, name):
    rules = make_rules(LARGER[name], max_steps=5)
    probs, options = np.eye(rules.num_actions)[1], {"episodes": 6, "rules": rules, "shard_size": 2}
    record(tmp_path, *PAIR, episodes=1)
    with pytest.raises(KeyboardInterrupt):
        record(tmp_path, Mover(probs, 12, interrupt), "random", **options, overwrite=True)
    assert len(EpisodeDataset(tmp_path)) == 1

    data = record(tmp_path, Mover(probs), "random", **options, overwrite=True)
    assert_holds(data, rollout(Mover(probs), "random", episodes=6, rules=rules))


def test_another_third_player_does_not_resume(tmp_path):
    options = {"episodes": 6, "rules": "loqa3", "max_steps": 5, "shard_size": 2}
    with pytest.raises(KeyboardInterrupt):
        record(tmp_path, *PAIR, Mover(at=12, event=interrupt), **options)
    with pytest.raises(ValueError, match="green='mover', and this call has 'random'"):
        record(tmp_path, *PAIR, **options)


@pytest.mark.parametrize(
    ("name", "field", "column", "value"),
    [
        ("loqa3", "boards", 2, 65535),  # green is absent
        ("loqa3", "boards", 5, 9),
        ("loqa3", "steps", 0, 4 << 15),  # green's action
        ("meltingpot", "boards", 0, 13),  # red's row
        ("meltingpot", "boards", 1, 13 << 5),  # blue's column
        ("meltingpot", "boards", 1, 3 << 12),  # blue took both colors
        ("meltingpot", "boards", 7, 3 << 14),
        ("meltingpot", "boards", 23, 1 << 2),  # a coin on cell 169 of 169
    ],
)
def test_a_value_outside_the_game_is_noticed(tmp_path, name, field, column, value):
    record(tmp_path, "random", "random", episodes=3, rules=name, max_steps=2)
    array = np.load(path := tmp_path / f"shard-00000.{field}.npy")
    array[1, 1, column] = value
    np.save(path, array)
    with pytest.raises(ValueError, match=f"{field}.npy is damaged: episode 1"):
        EpisodeDataset(tmp_path)[:]


def test_a_room_is_stored_as_boards_and_its_defaults_are_small(tmp_path):
    data = record(tmp_path, "random", "random", rules="socialjax")
    assert len(data) == 60 and sum(map(len, contents(tmp_path).values())) < 59 * 60 * 1000


def test_what_cannot_be_stored_is_refused(tmp_path):
    for name, reason in (("loqa3", "needs two players"), ("socialjax", "cannot take a coin room")):
        with pytest.raises(ValueError, match=f"{reason}.*use datasets.record"):
            write(tmp_path, rollout(*PAIR, episodes=1, rules=name, max_steps=2))
    with pytest.raises(ValueError, match="3 seats, got 4 policies"):
        record(tmp_path, *PAIR, *PAIR, rules="loqa3")
    with pytest.raises(ValueError, match="max_steps of a recording must be from 1 to 1301680"):
        record(tmp_path, *PAIR, rules="meltingpot", max_steps=2_000_000)
    assert not contents(tmp_path)


def test_the_command_takes_a_policy_for_each_seat(cli):
    printed = json.loads(cli("record defect grim random out --rules mate4 --episodes 2 --json"))
    assert (printed["blue"], printed["yellow"]) == ("grim", "random")
    expected = rollout("defect", "grim", "random", episodes=2, rules="mate4")
    assert_holds(EpisodeDataset("out"), expected)
    assert "Missing argument" in cli("record defect out", status=2)


@pytest.mark.parametrize("name", ["loqa3", "socialjax"])
def test_format_3_opens_for_good(name):
    data = EpisodeDataset(DATA / f"dataset_v3_{name}")
    data.verify()
    rules = make_rules(busy(name), max_steps=12)
    assert_holds(data, rollout("random", "random", episodes=2, rules=rules, seed=7))


def test_format_2_opens_for_good(tmp_path):
    """The first release was stopped while it replaced a dataset, with one file of three renamed."""
    data = EpisodeDataset(shutil.copytree(DATA / "dataset_v2", tmp_path / "moved"))
    data.verify()
    expected = rollout("tit_for_tat", "random", episodes=3, rules="pax", max_steps=8, seed=2)
    assert_holds(data, expected)
