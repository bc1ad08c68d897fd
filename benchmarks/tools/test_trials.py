"""The runner's own cost for each trial, beside Optuna's with its random sampler.

The objective costs next to nothing.
"""

import itertools

import pytest

from benchmarks.turns import Job
from coin_envs.trials import LogUniform, RandomSearch, Uniform, run


def objective(config):
    return {"loss": (config["x"] - 0.3) ** 2}


def search():
    return RandomSearch({"x": Uniform(-1, 1), "lr": LogUniform(1e-4, 1e-1), "width": [32, 64]})


def runner(trials, journals=None):
    def study():
        journal = journals and next(journals)
        return run(objective, search(), num_trials=trials, journal=journal, progress=False)

    return Job(study, trials)


@pytest.mark.large
def test_ten_times_the_trials(compare):
    what, fewer = "trial runner, 10,000 trials", {"1,000 trials": runner(1000)}
    studies = compare(what, runner(10_000), fewer, least=1 / 2, rounds=5)
    assert [len(study.trials) for study in studies] == [10_000, 1000]


def test_with_a_journal(compare, tmp_path):
    journals = (tmp_path / f"{i}.jsonl" for i in itertools.count())
    (study,) = compare("trial runner, with a journal", runner(1000, journals), rounds=5)
    assert study.best.config["x"] == pytest.approx(0.3, abs=0.02)


def test_beside_optuna(compare):
    optuna = pytest.importorskip("optuna")
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def suggest_and_evaluate(trial):
        trial.suggest_float("lr", 1e-4, 1e-1, log=True)
        trial.suggest_categorical("width", [32, 64])
        return objective({"x": trial.suggest_float("x", -1, 1)})["loss"]

    def optimize():
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        study.optimize(suggest_and_evaluate, 10_000)
        return study

    what, peer = "trial runner, 10,000 trials", {"Optuna": Job(optimize, 10_000)}
    ours, theirs = compare(what, runner(10_000), peer, least=1, rounds=5)
    assert [ours.best.config["x"], theirs.best_params["x"]] == pytest.approx([0.3] * 2, abs=0.02)
