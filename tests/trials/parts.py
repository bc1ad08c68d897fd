"""Objectives and a listening searcher, importable by worker processes."""

import os

from coin_envs.trials import RandomSearch, Uniform


def search(seed=0):
    return RandomSearch({"x": Uniform(-1, 1)}, seed=seed)


def bowl(config):
    return {"loss": (config["x"] - 0.3) ** 2}


def descent(config):
    for step in range(1, 9):
        yield {"loss": (config["x"] - 0.3) ** 2 + 0.01 / step}


def fragile(config):
    yield {"loss": config["x"], "pid": os.getpid()}
    if config["x"] == 2:
        raise ArithmeticError("diverged")
    yield {"loss": config["x"] / 2, "pid": os.getpid()}


def fatal(config):
    if config["x"] == 2:
        os._exit(1)
    return {"loss": config["x"]}


class interrupted:
    """`objective` as a generator that gets Ctrl-C in call number `at`, after a result.

    A journal takes all of these for one objective, since they have no state to pickle.
    """

    def __init__(self, objective, at=None):
        self.objective, self.at, self.calls = objective, at, []

    def __getstate__(self):
        return {}

    def __call__(self, config):
        self.calls.append(config)
        output = self.objective(config)
        for result in [output] if isinstance(output, dict) else output:
            yield result
            if len(self.calls) == self.at:
                raise KeyboardInterrupt


def outcomes(study):
    """What should be the same whenever a study is run."""
    return [
        (t.config, t.status, t.stopped_early, t.metric_analysis.get("loss")) for t in study.trials
    ]


class Listener:
    """Suggests `answers` and then `rest`, and keeps what it hears."""

    def __init__(self, answers=(), rest="FINISHED"):
        self.answers, self.rest = list(answers), rest
        self.asked, self.results, self.ends = [], [], []

    def suggest(self, trial_id):
        self.asked.append(trial_id)
        return self.answers.pop(0) if self.answers else self.rest

    def on_trial_result(self, trial_id, result):
        self.results.append((trial_id, result))

    def on_trial_complete(self, trial_id, result=None, error=False):
        self.ends.append((trial_id, result, error))


class Obedient:
    """A scheduler that decides what the result tells it to."""

    def __init__(self):
        self.ends = []

    def on_trial_result(self, runner, trial, result):
        return result.get("decision", "CONTINUE")

    def on_trial_complete(self, runner, trial, result=None):
        self.ends.append(trial.trial_id)

    on_trial_error = on_trial_remove = on_trial_complete
