"""Files that a release wrote, in `tests/data/`, open or resume for good.

Finished datasets, plain journals, policies and states are tested beside their own code.
"""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from coin_envs import CoinGameBatch, GameState, make_rules, rollout
from coin_envs.datasets import EpisodeDataset, record
from coin_envs.trials import LogUniform, RandomSearch, run
from tests.games import assert_same, busy, play

DATA = Path(__file__).parents[1] / "data"
FIELDS = ("obs", "actions", "rewards", "took_own", "took_other", "action_prob")
TUNED = {
    "pair": "",
    "defect": "--opponent defect",
    "tit_for_tat": "--opponent tit_for_tat --rules loqa --set max_steps=10 --param hidden=8,16",
}


def events(journal, kind):
    lines = map(json.loads, journal.read_text().splitlines()[1:])
    return [event for event in lines if event["event"] == kind]


def test_a_pickled_rules_is_the_same_rules():
    old = pickle.loads((DATA / "rules_v1.pickle").read_bytes())
    new = make_rules("pax", grid_size=4, asymmetric=True)
    assert (old, hash(old), repr(old)) == (new, hash(new), repr(new))
    assert json.dumps(old.to_dict()) == json.dumps(new.to_dict())
    assert make_rules(old, max_steps=3) == make_rules(new, max_steps=3)
    played = [rollout("grim", "random", episodes=2, rules=rules).obs for rules in (old, new)]
    np.testing.assert_array_equal(*played)


@pytest.mark.parametrize("name", ["mate4", "meltingpot"])
def test_a_state_of_format_2_plays_on(name):
    """It was saved after nine steps."""
    games, loaded = (CoinGameBatch(3, rules=busy(name)) for _ in range(2))
    games.reset(seed=6)
    play(games, 9)
    loaded.set_state(GameState.load(DATA / f"state_v2_{name}.npz"))
    assert_same(play(loaded, 45), play(games, 45))


def test_an_unfinished_recording_resumes(tmp_path):
    """It was stopped by Ctrl-C after two of its three shards."""
    folder = shutil.copytree(DATA / "unfinished_v1", tmp_path / "games")
    kept = list(folder.glob("shard-*"))
    for path in kept:
        os.utime(path, ns=(0, 0))
    options = {"episodes": 10, "rules": make_rules("loqa", max_steps=8), "seed": 5}
    data = record(folder, "tit_for_tat", "random", shard_size=4, **options)
    data.verify()
    assert [path.stat().st_mtime_ns for path in kept] == [0] * 6
    expected = rollout("tit_for_tat", "random", **options)
    for name in FIELDS:
        np.testing.assert_array_equal(data[:][name], getattr(expected, name), strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", TUNED)
def test_a_tune_journal_resumes(name, cli, tmp_path):
    """Two trials had ended, and Ctrl-C came in the third."""
    stored, journal = DATA / f"tune_{name}_v1.jsonl", tmp_path / "tune.jsonl"
    shutil.copy(stored, journal)
    line = f"tune --steps 64 --trials 4 --seed 3 --param num_envs=4 --json {TUNED[name]}"
    study = json.loads(cli(line))
    trials = study["trials"]
    assert study["metric"] == ("pick_speed" if name == "pair" else "reward_per_step")
    assert [trial["status"] for trial in trials] == ["TERMINATED"] * 4
    assert journal.read_bytes().startswith(stored.read_bytes())
    scores = [event["result"]["reward_per_step"] for event in events(stored, "result")]
    assert [trial["reward_per_step"] for trial in trials[:2]] == scores
    assert len(events(journal, "result")) == 4
    for trial, start in zip(trials[:3], events(stored, "start"), strict=True):
        settings = {k: v for k, v in start["config"].items() if k not in ("rules", "opponent")}
        del settings["steps"]
        assert trial["trial"] == start["trial"]
        assert {key: trial["settings"][key] for key in settings} == pytest.approx(settings)


def test_a_journal_whose_space_holds_a_long_range_resumes(tmp_path):
    """Its header lists all 3,000 values. Three trials had ended, and Ctrl-C came in the fourth."""
    stored, calls = DATA / "journal_range_v1.jsonl", []
    journal = shutil.copy(stored, tmp_path)

    def objective(config):
        calls.append(config)
        return {"loss": 0.0}

    def resume(widths):
        search = RandomSearch({"width": widths, "lr": LogUniform(1e-4, 1e-1)}, seed=2)
        return run(objective, search, num_trials=5, journal=journal).trials

    with pytest.raises(ValueError, match="another study"):
        resume(range(16, 3017))
    trials = resume(range(16, 3016))
    for trial, start in zip(trials[:4], events(stored, "start"), strict=True):
        assert trial.config == pytest.approx(start["config"])
    losses = [event["result"]["loss"] for event in events(stored, "result")]
    assert [trial.last_result["loss"] for trial in trials] == [*losses, 0, 0]
    assert calls == [trial.config for trial in trials[3:]]


def test_the_parquet_export_keeps_its_format(tmp_path):
    """The old file reads as the manual says, and today's export of its dataset equals it."""
    parquet = pytest.importorskip("pyarrow.parquet")
    old = parquet.read_table(DATA / "export_v1.parquet")
    about = json.loads(old.schema.metadata[b"coin_envs"])
    rules = make_rules(**about["rules"])
    expected = rollout(*about["policies"], episodes=5, rules=rules, seed=about["seed"])
    for name in FIELDS:
        column = np.stack(old[name].to_numpy()).reshape(-1, *about["shapes"][name])
        np.testing.assert_array_equal(column, getattr(expected, name), strict=True)

    EpisodeDataset(DATA / "dataset_v1").to_parquet(tmp_path / "new.parquet")
    new = parquet.read_table(tmp_path / "new.parquet")
    assert new.select(old.column_names).equals(old)
    assert json.loads(new.schema.metadata[b"coin_envs"]).items() >= about.items()
