"""Run folders: whatever stops a run, the same call ends with the result of an unbroken one."""

import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from coin_envs.analysis import evaluate, league
from coin_envs.learn import rewards, runs, saving, train, train_seeds
from coin_envs.policies import as_policy
from coin_envs.policies.play.rehearsal import replay

torch = pytest.importorskip("torch")

from coin_envs.learn.sampled.adalign import adalign  # noqa: E402

TINY = {"max_steps": 6, "grid_size": 2, "progress": False}
SAMPLED = {**TINY, "num_envs": 8, "horizon": 3, "steps": 8 * 6 * 6}  # 6 episodes, 12 updates


@pytest.fixture(autouse=True)
def quick_pictures(monkeypatch):
    from matplotlib.figure import Figure

    monkeypatch.setattr(runs.TrainResult, "plot", lambda self: Figure((1, 1)))


def stop_after(count, error=KeyboardInterrupt):
    def callback(row):
        rows.append(row)
        if len(rows) == count:
            raise error

    rows = []
    return callback


def play(pair, rules):
    return [[*replay(each, rules, seat)] for seat, each in enumerate((pair.red, pair.blue))]


def assert_same(first, second):
    assert repr(first.history) == repr(second.history)  # which also compares NaN
    assert list(first.checkpoints) == list(second.checkpoints)
    for a, b in zip(*([run, *run.checkpoints.values()] for run in (first, second)), strict=True):
        np.testing.assert_array_equal(play(a, first.rules), play(b, first.rules))


def noisy(rules, outputs):
    layers = torch.nn.Flatten(), torch.nn.BatchNorm1d(16), torch.nn.Dropout(0.2)
    return torch.nn.Sequential(*layers, torch.nn.Linear(16, outputs))


def scaled(play, settings, by=1):
    return by * adalign(play, settings)


@pytest.mark.parametrize(
    "options",
    [
        {**SAMPLED, "opponent": "tit_for_tat", "reward": rewards.inequity(1, 1, 0.9)},
        {
            **SAMPLED,
            "algorithm": scaled,
            "network": noisy,
            "snapshot_every": 2,
            "average_over": 0.8,
        },
        {**SAMPLED, "algorithm": ("loqa", "ppo"), "network": "mlp", "asymmetric": True},
        {**TINY, "algorithm": "exact_adalign", "updates": 16},
        {**TINY, "algorithm": "exact_shaper", "updates": 9, "opponent_updates": 2},
    ],
    ids=["opponent", "own method", "pair", "exact", "shaper"],
)
def test_a_run_that_is_stopped_ends_as_an_unbroken_one(options, tmp_path):
    run = partial(train, **options, checkpoints=2, seed=3)
    whole, rows = run(), []
    with pytest.raises(KeyboardInterrupt):
        run(folder=tmp_path, callback=stop_after(7))
    with pytest.raises(ValueError, match=r"unfinished.*so_far"):
        as_policy(tmp_path)
    assert as_policy(tmp_path / "so_far").rules == whole.rules
    assert_same(run(folder=tmp_path, callback=rows.append), whole)
    assert len(whole.history) - 7 <= len(rows) <= len(whole.history) - 6
    assert_same(run(folder=tmp_path, callback=pytest.fail), whole)
    assert not (tmp_path / "so_far").exists()
    for count, pair in whole.checkpoints.items():
        saved, kept = (evaluate(each, each) for each in (tmp_path / f"checkpoints/{count}", pair))
        np.testing.assert_allclose(saved.reward_per_step, kept.reward_per_step, atol=1e-6)


def test_a_disk_that_is_full_at_any_write_loses_nothing(tmp_path, monkeypatch):
    """From that write on nothing reaches the disk, which is also what a kill leaves."""
    options = {**SAMPLED, "steps": 48, "checkpoints": 1}
    whole, replace = train(**options), Path.replace

    def failing(self, target):
        if len(writes) == room:
            raise OSError(errno.ENOSPC, "No space left on device")
        writes.append(target)
        return replace(self, target)

    monkeypatch.setattr(runs, "_SHORTEST_GAP", 0)
    monkeypatch.setattr(runs, "_GAP_PER_SAVE", 0)
    monkeypatch.setattr(Path, "replace", failing)
    writes, room = [], None
    train(**options, folder=tmp_path / "whole")
    for number in range(len(writes)):
        writes, room = [], number
        with pytest.raises(OSError, match="No space"):
            train(**options, folder=tmp_path / str(number))
        with pytest.raises(ValueError, match=r"unfinished|has no red"):
            as_policy(tmp_path / str(number))
        room = None
        assert_same(train(**options, folder=tmp_path / str(number)), whole)


def edited():
    def scaled(play, settings, by=1):
        return -by * adalign(play, settings)

    return scaled


def test_another_run_is_refused_by_name(tmp_path):
    def rival(probs):
        return lambda obs: np.tile(probs, (len(obs), 1))

    options = {**SAMPLED, "algorithm": partial(scaled, by=2), "network": "mlp", "steps": 48}
    run = partial(train, **options, opponent=rival([0.5, 0.5, 0, 0]), folder=tmp_path)
    first = run()
    for change, message in [
        ({"lr": 0.5}, "lr is 0.02, not 0.5"),
        ({"seed": 1}, "seed is 0, not 1"),
        ({"steps": 96}, "steps is 48, not 96"),
        ({"noise": 0.1}, "in its rules, noise"),
        ({"network": noisy}, "network is"),
        ({"reward": rewards.prosocial(0.5)}, r"reward is null, not .prosocial\(weight=0.5\)"),
        ({"opponent": rival([0.4, 0.6, 0, 0])}, "opponent is"),
        ({"algorithm": partial(scaled, by=3)}, "algorithm is"),
        ({"algorithm": partial(edited(), by=2)}, "algorithm is"),
    ]:
        with pytest.raises(ValueError, match=f"holds another run.*{message}"):
            run(**change)
    assert_same(run(algorithm=partial(scaled, by=2)), first)


def test_a_call_that_fails_at_once_can_be_corrected(tmp_path):
    with pytest.raises(TypeError, match="scalar tensor"):
        train(**SAMPLED, network="mlp", algorithm=lambda play, settings: None, folder=tmp_path)
    assert train(**SAMPLED, folder=tmp_path).algorithm == "ppo"


def test_a_folder_in_use_or_no_longer_whole_is_refused(tmp_path):
    run = partial(train, **SAMPLED, folder=tmp_path)
    with pytest.raises(ValueError, match="in use"):
        run(callback=lambda row: row["steps"] > 48 and run())
    run()
    (tmp_path / "state.npz").write_bytes(b"PK")
    with pytest.raises(ValueError, match="cannot go on from"):
        run()
    shutil.copy(tmp_path / "red.npz", tmp_path / "blue.npz")
    with pytest.raises(ValueError, match=r"blue\.npz is not the file"):
        as_policy(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    for text, message in ((json.dumps(record | {"version": 2}), "upgrade"), ("[]", "damaged")):
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            as_policy(tmp_path)


def test_seeds_finish_only_what_is_missing_and_stay_one_group(tmp_path):
    run, rows = partial(train_seeds, **SAMPLED, seeds=[2, 0], folder=tmp_path), []
    with pytest.raises(KeyboardInterrupt):
        run(callback=stop_after(12 + 4))
    with pytest.raises(ValueError, match="seed-0 holds an unfinished run"):
        league({"ours": tmp_path})
    with ThreadPoolExecutor(2) as pool:
        results = run(callback=rows.append, executor=pool)
    assert [row["seed"] for row in rows] == [0] * 8
    for result, seed in zip(results, [2, 0], strict=True):
        assert_same(result, train(**SAMPLED, seed=seed))
    train(**SAMPLED, lr=0.5, folder=tmp_path / "seed-7")
    for call in (run, partial(league, {"ours": tmp_path})):
        with pytest.raises(ValueError, match=r"seed-7.*lr is 0.5, not 0.01"):
            call()


def test_a_folder_from_before_run_json_opens_and_is_not_overwritten(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "data/run_v0", tmp_path / "old")
    earned = evaluate(folder, folder).reward_per_step
    np.testing.assert_allclose(earned, [1.972911516738973, -0.17058835440991799])
    with pytest.raises(ValueError, match="already holds"):
        train(**SAMPLED, folder=folder)


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "traces"), [("pax", 1), ("pola", 2)])
def test_one_trace_serves_all_checkpoints(rules, traces, tmp_path, monkeypatch):
    """And both seats, unless the view is shared: blue's graph then swaps the colors."""
    pytest.importorskip("onnxscript")
    traced, save = [], saving.save_policy
    monkeypatch.setattr(saving, "save_policy", lambda *given: traced.append(save(*given)))
    network = {"network": "gru", "hidden": 4} if rules == "pola" else {}
    options = {"algorithm": "adalign", **network}
    result = train(rules, **SAMPLED | {"grid_size": 3}, **options, checkpoints=2, folder=tmp_path)
    assert len(traced) == traces
    for path, pair in (("checkpoints/144", result.checkpoints[144]), ("", result)):
        saved = as_policy(tmp_path / path)
        assert (saved.red.player, saved.blue.player) == (0, 1)
        np.testing.assert_allclose(play(saved, result.rules), play(pair, result.rules), atol=1e-5)
