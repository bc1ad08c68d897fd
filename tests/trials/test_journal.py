"""The journal: resuming, damage, other studies and other writers."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from coin_envs.trials import GridSearch, LogUniform, RandomSearch, Uniform, run
from tests.trials.parts import (
    Listener,
    Obedient,
    bowl,
    descent,
    fragile,
    interrupted,
    outcomes,
    search,
)

ROOT = Path(__file__).parents[2]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.jsonl"


def grid():
    return GridSearch({"x": [1, 2, 3, 4, 5]})


@pytest.mark.parametrize("same_object", [False, True])
@pytest.mark.parametrize("make", [search, grid])
def test_the_same_call_resumes_after_ctrl_c(path, make, same_object):
    whole, searcher = run(fragile, make(), num_trials=5), make()
    for at in (3, 1):
        with pytest.raises(KeyboardInterrupt):
            again = searcher if same_object else make()
            run(interrupted(fragile, at), again, num_trials=5, journal=path)
    objective = interrupted(fragile)
    study = run(objective, searcher if same_object else make(), num_trials=5, journal=path)
    assert objective.calls == [t.config for t in whole.trials[2:]]
    assert outcomes(study) == outcomes(whole)


def test_a_finished_study_comes_back_whole_and_can_grow(path):
    first, before = run(interrupted(fragile), grid(), num_trials=3, journal=path), path.read_bytes()
    objective = interrupted(fragile)
    again = run(objective, grid(), num_trials=2, journal=path)
    assert not objective.calls and path.read_bytes() == before
    for old, new in zip(first.trials, again.trials, strict=True):
        public = [name for name in vars(old) if not name.startswith(("_", "error"))]
        for name in [*public, "metric_analysis"]:
            assert getattr(old, name) == getattr(new, name)
    assert len(run(objective, grid(), num_trials=5, journal=path).trials) == 5
    assert objective.calls == [{"x": 4}, {"x": 5}]


def test_a_study_resumes_from_wherever_its_file_was_cut(path):
    with ThreadPoolExecutor(2) as pool:
        expected = outcomes(
            run(interrupted(fragile), grid(), num_trials=3, journal=path, executor=pool)
        )
    data = path.read_bytes()
    ends = [i for i, byte in enumerate(data) if byte == ord("\n")]
    for cut in [0, 1, *(end + shift for end in ends for shift in (-20, -1, 0, 1))]:
        path.write_bytes(data[:cut])
        kept = sum(b'"end"' in line and line.endswith(b"}") for line in data[:cut].splitlines())
        objective = interrupted(fragile)
        for _ in range(2):
            assert outcomes(run(objective, grid(), num_trials=3, journal=path)) == expected
        assert len(objective.calls) == 3 - kept


def test_values_survive_as_strict_json(path):
    result = {
        "loss": np.float32(0.1),
        "flags": [np.bool_(True), np.int8(3), None, "é\u2028\n"],
        "odd": {"$float": (math.nan, -math.inf), 3: {(1, 2): 0}},
        "curve": np.array([[1, np.nan]], np.float32),
        "empty": np.zeros((0, 2), np.uint8),
        "other": {"b", "a"},
    }
    space = {"kind": [dict], "shape": [(8, 8)], "object": [object()]}
    run(interrupted(lambda config: result), GridSearch(space), journal=path)
    for line in path.read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)
    [trial] = run(
        interrupted(bowl), GridSearch({**space, "object": [object()]}), journal=path
    ).trials
    for name in ("loss", "flags", "odd", "curve", "empty"):
        np.testing.assert_equal(trial.last_result[name], result[name])
    assert trial.last_result["curve"].dtype == np.float32
    assert trial.last_result["other"] == "{'a', 'b'}"
    assert trial.config["kind"] is dict and trial.config["shape"] == (8, 8)


def refused(path, message, searcher=None, objective=None, **arguments):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message) as error:
        run(objective or interrupted(descent), searcher or search(), journal=path, **arguments)
    assert path.name in str(error.value) and path.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines.insert(3, b"{oops\n"), "line 4"),
        (lambda lines: lines.insert(3, b"\xff\xfe\n"), "line 4"),
        (lambda lines: lines.insert(3, b"[]\n"), "line 4"),
        (lambda lines: lines.insert(3, lines[2]), "line 4"),
        (lambda lines: lines.pop(3), "line 4"),
        (lambda lines: lines.insert(3, lines.pop(3).replace(b'loss": 0', b'loss": 1')), "line 4"),
        (lambda lines: lines.pop(0), "not a trial journal"),
        (lambda lines: lines.insert(0, lines.pop(0).replace(b't": 1', b't": 3')), "format 3"),
    ],
)
def test_damage_is_refused_and_the_file_left_alone(path, damage, message):
    run(interrupted(descent), search(), num_trials=2, journal=path)
    lines = path.read_bytes().splitlines(keepends=True)
    damage(lines)
    path.write_bytes(b"".join(lines) + b'{"event": "torn')
    refused(path, message)


@pytest.mark.parametrize("text", ["my notes", '{"a": 1}', "x,y\n1,2\n"])
def test_some_other_file_is_not_taken_for_a_torn_journal(path, text):
    path.write_text(text)
    refused(path, "not a trial journal")


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("metric", {"metric": "reward"}),
        ("mode", {"mode": "max"}),
        ("seed", {"searcher": search(seed=1)}),
        ("space", {"searcher": RandomSearch({"x": Uniform(-1, 2)})}),
        ("space", {"searcher": RandomSearch({"x": Uniform(-1, 1), "y": 0})}),
        ("searcher", {"searcher": grid()}),
        ("scheduler", {"scheduler": Obedient()}),
    ],
)
def test_another_studys_journal_is_refused(path, field, change):
    run(interrupted(descent), search(), num_trials=1, journal=path)
    refused(path, f"another study's journal: its {field} ", **change)


HANGS = """
import multiprocessing, os, sys, time
from concurrent.futures import ProcessPoolExecutor
from coin_envs.trials import GridSearch, run

def bowl(config):
    if config["x"] == 3:
        print(os.getpid(), flush=True)
        time.sleep(60)
    return {"loss": -1}

pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork")) if sys.argv[2] else None
run(bowl, GridSearch({"x": [1, 2, 3, 4, 5]}), journal=sys.argv[1], executor=pool)
"""


@pytest.mark.parametrize("pool", ["", "fork"] if sys.platform == "linux" else [""])
def test_a_second_writer_is_refused_until_the_first_is_killed(path, pool):
    """A forked worker outlives the killed process, and must not keep its lock."""
    command = [sys.executable, "-c", HANGS, path, pool]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        worker = int(child.stdout.readline())
        try:
            refused(path, "another run is writing", grid())
            child.kill()
            child.wait()
            study = run(bowl, grid(), journal=path)
        finally:
            child.kill()
            if pool:
                os.kill(worker, signal.SIGKILL)
    assert [t.last_result["loss"] == -1 for t in study.trials] == [True, True, False, False, False]


def test_format_1_resumes_for_good(path):
    shutil.copy(ROOT / "tests/data/journal_v1.jsonl", path)
    space = {"x": Uniform(-1, 1), "lr": LogUniform(1e-4, 1e-1), "layers": [(8,), (8, 8)]}
    objective = interrupted(bowl)
    study = run(objective, RandomSearch(space, seed=7), num_trials=5, journal=path)
    events = [json.loads(line) for line in path.read_text().splitlines()[1:]]
    written = [event["config"] for event in events if event["event"] == "start"][:4]
    for trial, config in zip(study.trials, written, strict=False):
        assert (trial.config["x"], trial.config["lr"]) == pytest.approx((config["x"], config["lr"]))
    assert [t.status for t in study.trials] == ["TERMINATED", "ERROR", *["TERMINATED"] * 3]
    assert objective.calls == [t.config for t in study.trials[3:]]
    first, failed, diverged = study.trials[:3]
    assert first.metric_analysis["loss"]["avg"] == 0.75
    np.testing.assert_array_equal(first.last_result["curve"], np.float32([1, 0.5]), strict=True)
    assert failed.error.endswith("ArithmeticError: diverged\n")
    assert math.isnan(diverged.last_result["loss"])


@pytest.mark.parametrize("blank", [b"\n", b" \r\n\n", b"\t"])
def test_blank_lines_are_ignored(path, blank):
    run(interrupted(bowl), search(), num_trials=1, journal=path)
    path.write_bytes(b"\n" + path.read_bytes().replace(b"\n", b"\n\n", 2) + blank)
    for count in (2, 3):
        run(objective := interrupted(bowl), search(), num_trials=count, journal=path)
        assert len(objective.calls) == 1


@pytest.mark.parametrize("kind", [RandomSearch, GridSearch])
def test_a_long_range_is_never_listed(path, kind):
    values = range(2**64, 0, -3)
    for count in (2, 3):
        study = run(interrupted(bowl), kind({"x": values}), num_trials=count, journal=path)
    assert len({t.config["x"] for t in study.trials if t.config["x"] in values}) == 3
    assert path.stat().st_size < 3000 and json.loads(path.read_text().split("\n")[0])["format"] == 2
    refused(path, "its space", kind({"x": values[:-1]}))


@pytest.mark.parametrize("values", [range(3), range(5, 5000, 7)])
@pytest.mark.parametrize("forms", [(list, lambda v: v), (lambda v: v, list)])
def test_a_range_and_the_list_of_its_values_are_one_space(path, values, forms):
    for count, form in enumerate(forms, 2):
        study = run(
            interrupted(bowl), RandomSearch({"x": form(values)}), num_trials=count, journal=path
        )
    assert outcomes(study) == outcomes(run(bowl, RandomSearch({"x": list(values)}), num_trials=3))
    refused(path, "its space", RandomSearch({"x": [values[0], -1, *values[2:]]}))


def test_the_end_of_each_trial_is_forced_to_disk(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(path.read_text().splitlines()[-1]))
    run(interrupted(descent), search(), num_trials=3, journal=path)
    assert [json.loads(line)["event"] for line in synced] == ["end"] * 3


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run(bowl, search(), num_trials=1, journal="~/j").to_csv("~/c")
    assert (tmp_path / "j").exists() and (tmp_path / "c").exists()


class Counting(Listener):
    def add_evaluated_point(self, config, value):
        self.ends.append((None, value, False))


def test_a_searcher_that_is_used_again_hears_of_each_trial_once(path):
    searcher = Counting({"x": x} for x in range(5))
    for count in (2, 3, 5):
        study = run(interrupted(bowl), searcher, num_trials=count, journal=path)
    assert [t.config["x"] for t in study.trials] == [0, 1, 2, 3, 4]
    assert len(searcher.ends) == 5


class Model:
    def __init__(self, size):
        self.size = size

    def __call__(self, config):
        return {"loss": 0}

    def score(self, config):
        return {"loss": 0}


def scaled(config, size=1):
    return {"loss": 0}


def closure(size):
    return lambda config: scaled(config, size)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {1: bowl, 2: descent}[n],
        lambda n: {1: lambda c: bowl(c), 2: lambda c: descent(c)}[n],
        lambda n: partial(scaled, size=n),
        lambda n: partial(scaled, size=Model({"data": np.r_[np.zeros(5000), n, np.zeros(5000)]})),
        lambda n: lambda config, size=n: scaled(config, size),
        lambda n: Model(n).score,
        lambda n: eval("lambda config: scaled(config, size)", {"scaled": scaled, "size": n}),
        Model,
        closure,
    ],
)
def test_another_objective_is_refused_and_an_equal_one_resumes(path, make):
    for count in (1, 2):
        assert len(run(make(1), search(), num_trials=count, journal=path).trials) == count
    refused(path, "its objective has", objective=make(2))


def test_a_mended_objective_resumes_and_so_does_one_that_fills_its_own_cache(path):
    cache, fix = {}, 1

    def objective(config):
        return cache.setdefault(config["x"], {"loss": 0})

    for count in (1, 2):
        run(objective, grid(), num_trials=count, journal=path)

    def objective(config):
        return {"loss": fix}

    study = run(objective, grid(), num_trials=3, journal=path)
    assert [t.last_result["loss"] for t in study.trials] == [0, 0, 1]


def test_objects_in_a_space_are_compared_by_what_they_hold(path):
    for _ in range(2):
        run(scaled, GridSearch({"model": [Model(1), (Model({2, 3}),)]}), journal=path)
    other = GridSearch({"model": [Model(1), (Model({2, 4}),)]})
    refused(path, "its space has another 'model'", other, scaled)
    with pytest.raises(TypeError, match=r"'model' in the space.*cannot be compared"):
        run(scaled, GridSearch({"model": [Model(threading.Lock())]}), journal=path)


@pytest.mark.parametrize("values", [(1, 2), (Model(1), Model(2))])
def test_a_searcher_with_a_hidden_space_must_repeat_its_trials(path, values):
    for _ in range(2):
        run(scaled, Counting([{"x": values[0]}]), journal=path)
    refused(path, "space cannot be compared", Counting([{"x": values[1]}]), scaled)


def test_a_journal_names_no_folder(path):
    def objective(config, file=path.parent / "my data" / "absent.csv"):
        raise OSError(f"see {path}") from FileNotFoundError(2, "gone", str(file))

    assert str(ROOT) in run(objective, search(), num_trials=1, journal=path).trials[0].error
    text = path.read_text()
    assert "absent.csv" in text and "test_journal.py" in text
    assert not any(folder in text for folder in (str(ROOT), str(path.parent), "my data"))


def test_a_trial_is_never_run_on_the_mere_text_of_its_config(path):
    first, second = Counting([{"x": 1, "kind": dict}]), Counting([{"x": 2, "kind": list}])
    first.space = second.space = {"x": Uniform(0, 2)}
    with pytest.raises(KeyboardInterrupt):
        run(interrupted(bowl, 1), first, journal=path)
    study = run(interrupted(bowl), second, journal=path)
    assert [t.config for t in study.trials] == [{"x": 2, "kind": list}]
