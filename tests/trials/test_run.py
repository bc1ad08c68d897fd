"""`run`, in turn and on executors, and the study that it returns."""

import csv
import io
import itertools
import math
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from coin_envs.trials import GridSearch, run
from tests.trials.parts import Listener, Obedient, bowl, fatal, fragile, outcomes, search


def grid(*values):
    return GridSearch({"x": list(values)})


def echo(config):
    return {"loss": config["x"]}


def processes():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


def test_a_trial_that_raises_is_recorded_and_the_rest_go_on(caplog):
    searcher = Listener([{"x": 5}, {"x": 2}, {}, {"x": 6}])
    study = run(fragile, searcher)
    assert [t.status for t in study.trials] == ["TERMINATED", "ERROR", "ERROR", "TERMINATED"]
    assert [error for _, _, error in searcher.ends] == [False, True, True, False]
    assert "in fragile" in study.trials[1].error and "diverged" in caplog.text
    assert study.trials[2].last_result is None
    assert study.best is study.trials[0]


@pytest.mark.parametrize(("mode", "best"), [("min", 1), ("max", 2)])
def test_best_goes_by_the_last_result_and_is_never_nan(mode, best):
    curves = grid([0, math.nan], [9, 1], [-9, 2], [], [1])
    study = run(lambda config: ({"loss": v} for v in config["x"]), curves, mode=mode)
    assert study.best is study.trials[best]


@pytest.mark.parametrize("searcher", [grid(math.nan), Listener([{}]), Listener()])
def test_a_study_without_a_best_still_reports(searcher, tmp_path):
    study = run(echo, searcher)
    assert study.best is None and str(study).endswith("no best")
    study.plot().savefig(io.BytesIO())
    study.to_csv(tmp_path / "study.csv")
    assert len((tmp_path / "study.csv").read_text().split("trial_id")) == 2


def test_a_nested_metric_is_named_with_a_slash():
    study = run(lambda c: {"eval": {"score": np.float32(c["x"])}}, grid(3, 1), metric="eval/score")
    assert study.best.config == {"x": 1}


@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        ({"los": 1, "acc": 2}, ValueError, r"'loss'; its keys are \['los', 'acc'\]"),
        (0.5, TypeError, r"dict such as \{'loss': 0.5\}"),
        ({"loss": [1, 2]}, TypeError, "must be one number"),
    ],
)
def test_an_unusable_result_raises_from_run(result, error, message, side_by_side):
    searcher = Listener(rest={})
    with ThreadPoolExecutor(1) as pool, pytest.raises(error, match=message):
        run(lambda _: itertools.repeat(result), searcher, executor=pool if side_by_side else None)
    assert searcher.ends == [(searcher.asked[0], None, True)]


def test_a_dry_searcher_ends_the_study(caplog):
    assert len(run(echo, grid(*range(30)), num_trials=None).trials) == 30
    assert len(run(echo, grid(*range(30))).trials) == 30
    assert len(run(echo, search()).trials) == 20
    assert not caplog.text
    searcher = Listener([None, {"x": 1}, None, None, {"x": 2}], rest=None)
    assert len(run(echo, searcher).trials) == 2
    assert len(searcher.asked) == 105 and "no config 100 times" in caplog.text


@pytest.mark.parametrize("decision", ["STOP", "PAUSE"])
def test_the_scheduler_ends_a_trial_and_its_cleanup_runs(decision):
    log = []

    def objective(config):
        try:
            yield {"loss": 1}
            yield {"loss": 2, "decision": decision}
            log.append("went on")
        finally:
            log.append("cleaned")
            raise OSError("even a failed cleanup spares the study")

    study = run(objective, grid(1, 2), scheduler=Obedient())
    assert [(t.status, t.stopped_early) for t in study.trials] == [("TERMINATED", True)] * 2
    assert log == ["cleaned"] * 2


def test_the_objective_cannot_change_the_recorded_config():
    study = run(lambda config: {"loss": config.pop("x").pop()}, grid([1]))
    assert study.best.config == {"x": [1]}


@pytest.mark.parametrize("progress", [False, True])
def test_a_long_study_shows_progress_on_standard_error(progress, monkeypatch, capsys):
    monkeypatch.setattr("tqdm.std.time", itertools.count().__next__)
    run(echo, grid(1, 2, 3), progress=progress)
    out, err = capsys.readouterr()
    assert out == "" and ("3/3" in err) == progress


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_trials": 0}, "at least 1"),
        ({"num_trials": None}, "never ends"),
        ({"executor": 4}, "Executor"),
        ({"max_concurrent": 2}, "needs an executor"),
        ({"executor": ThreadPoolExecutor(1), "scheduler": Obedient()}, "Ray Tune"),
        ({"journal": "."}, "is a folder"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(bowl, search(), **arguments)


@pytest.mark.parametrize(("max_concurrent", "width"), [(None, 3), (2, 2)])
def test_trials_run_side_by_side_and_no_more_are_asked_for(max_concurrent, width):
    together, searcher = threading.Barrier(width, timeout=20), Listener(rest={})

    def objective(config):
        open_trials = len(searcher.asked) - len(searcher.ends)
        together.wait()
        return {"loss": open_trials}

    with ThreadPoolExecutor(3) as pool:
        study = run(objective, searcher, num_trials=6, executor=pool, max_concurrent=max_concurrent)
    assert [t.status for t in study.trials] == ["TERMINATED"] * 6
    assert max(t.last_result["loss"] for t in study.trials) == width
    assert len(searcher.asked) == len(searcher.ends) == 6


def test_processes_give_the_same_study_and_their_own_faults_raise(tmp_path, monkeypatch):
    journal = tmp_path / "study.jsonl"
    with processes() as pool:
        study = run(fragile, grid(1, 2, 3, 4), executor=pool)
        with pytest.raises((AttributeError, pickle.PicklingError), match="lambda"):
            run(lambda config: {"loss": 0}, grid(1, 2, 3), executor=pool)
        with pytest.raises(BrokenExecutor):
            run(fatal, grid(1, 2, 3), executor=pool, journal=journal)
    assert outcomes(study) == outcomes(run(fragile, grid(1, 2, 3, 4)))
    assert os.getpid() not in {t.last_result["pid"] for t in study.trials}
    assert "in fragile" in study.trials[1].error
    monkeypatch.setattr(os, "_exit", lambda status: None)
    assert outcomes(run(fatal, grid(1, 2, 3), journal=journal)) == outcomes(
        run(echo, grid(1, 2, 3))
    )


def test_a_study_prints_as_a_table():
    study = run(fragile, grid(3, 2, 1))
    header, _, *rows, _, summary = str(study).splitlines()
    assert header.split() == ["trial", "status", "x", "loss", "iterations", "seconds", "note"]
    assert rows[0].split()[1:5] == ["TERMINATED", "3", "1.5", "2"]
    assert rows[1].endswith("ArithmeticError: diverged") and rows[2].endswith("best")
    assert summary == "3 trials, 1 failed; min loss 0.5"
    assert str(pickle.loads(pickle.dumps(study))) == str(study)


def test_a_long_table_shows_the_best_trials():
    lines = str(run(echo, grid(*range(150)), num_trials=None, mode="max")).splitlines()
    assert [int(line.split()[2]) for line in lines[2:-2]] == list(range(50, 150))
    assert lines[-1] == "150 trials, 0 failed, the best 100 shown; max loss 149"


def test_users_text_stays_text(tmp_path):
    text, metric = '=1,"<b>[red]\x1b', r"$\frac$"
    study = run(lambda config: {metric: -0.1}, grid(text), metric=metric)
    assert "[red]" in str(study) and "\x1b" not in str(study)
    assert "&lt;b&gt;" in study._repr_html_()
    study.plot().savefig(io.BytesIO())
    study.to_csv(tmp_path / "study.csv")
    with open(tmp_path / "study.csv", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["config/x"], row[f"result/{metric}"]) == (f"'{text}", "-0.1")
    assert (row["status"], row["error"]) == ("TERMINATED", "")


@pytest.mark.parametrize(
    ("mode", "expected"), [("min", [math.nan, 3, 3, 3, 0.5]), ("max", [math.nan, 3, 3, 4, 4])]
)
def test_the_plot_shows_the_best_value_so_far(mode, expected):
    [axes] = run(fragile, grid(math.nan, 6, 2, 8, 1), mode=mode).plot().axes
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), expected)


@pytest.mark.parametrize(("low", "scale"), [(1e-6, "log"), (0.1, "linear"), (0, "linear")])
def test_values_that_span_decades_get_a_log_axis(low, scale):
    assert run(echo, grid(1, low, math.inf)).plot().axes[0].get_yscale() == scale


def test_the_built_in_parts_need_no_other_library():
    code = """
import sys
from coin_envs.trials import GridSearch
from coin_envs.trials import run
assert run(lambda config: {"loss": 1}, GridSearch({"x": [1]})).best
assert not {"ray", "flaml", "optuna", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
