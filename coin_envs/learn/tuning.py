"""Search PPO's settings through `coin_envs.trials`."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int, check_name
from coin_envs.analysis import evaluate
from coin_envs.core.rules import Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.result import score
from coin_envs.learn.sampled.loop import check_memory
from coin_envs.learn.settings import make_settings, setting_names
from coin_envs.learn.training import train
from coin_envs.policies.loading import as_policy
from coin_envs.trials import LogUniform, RandomSearch, Study, Trial, Uniform, run

METRICS = ("reward_per_step", "pick_speed", "pick_own_color")
SPACE = {
    "lr": LogUniform(1e-3, 3e-2),
    "entropy": LogUniform(3e-3, 0.1),
    "discount": Uniform(0.5, 0.99),
    "gae_lambda": Uniform(0.3, 0.95),
}
# The settings that every journal holds. Never add to this list: a later setting enters a journal
# only if it is searched or fixed, so that older journals still resume.
_JOURNALED = (
    *("network", "hidden", "num_envs", "horizon", "epochs", "minibatch"),
    *("lr", "discount", "gae_lambda", "entropy", "clip"),
)


def tune(
    rules: Rules,
    changes: Mapping[str, Any],
    *,
    opponent: str | None,
    steps: int,
    trials: int,
    metric: str | None,
    seed: int,
    device: str,
    journal: Path,
) -> Study:
    """Train at random points of `SPACE` with those `changes`, and score each on all `METRICS`.

    The search is random, so `metric` only labels the journal; `best_trial` picks the winner.
    """
    space, metric = {**SPACE, **changes}, check_name("metric", metric or METRICS[0], METRICS)
    blue = None if opponent is None else as_policy(opponent)
    # A mistake would otherwise fail every trial, and the journal keeps failed trials.
    check_int("steps", steps, 1)
    check_int("trials", trials, 1)
    _check_space(rules, space)
    CoinGameBatch(1, rules=rules, device=device)
    if blue is not None:
        evaluate("random", blue, rules=rules, method="sample", episodes=1)

    def objective(config: dict[str, Any]) -> dict[str, float]:
        options = {"steps": steps, "seed": seed, "device": device, **settings_of(config)}
        result = train(rules, opponent=blue, progress=False, **options)
        outcome, count = score(result, seed), len(result.learners)
        return {name: float(np.mean(getattr(outcome, name)[:count])) for name in METRICS}

    # The journal checks the space and not the objective, so all that defines the task goes there.
    task = {"rules": json.dumps(rules.to_dict()), "opponent": _identity(blue), "steps": steps}
    constants = {name: getattr(make_settings("ppo", {}), name) for name in _JOURNALED} | task
    journal.parent.mkdir(parents=True, exist_ok=True)
    search = RandomSearch({**constants, **space}, seed=seed)
    return run(objective, search, num_trials=trials, metric=metric, mode="max", journal=journal)


def telling_metric(rules: Rules, opponent: str | None) -> str:
    """Return a metric that tells good settings from bad ones in that task.

    Two selfish learners earn about 0 whether they learn or not, but learning takes more coins.
    """
    return "pick_speed" if opponent is None and not rules.shared_reward else "reward_per_step"


def best_trial(study: Study, metric: str) -> Trial | None:
    """Return the trial with the largest `metric`, among those that neither failed nor gave NaN."""
    results = [(trial, trial.last_result) for trial in study.trials if not trial.error]
    scored = [
        (trial, last[metric]) for trial, last in results if last and np.isfinite(last[metric])
    ]
    return max(scored, key=lambda pair: pair[1])[0] if scored else None


def settings_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The learner's settings in a trial's config."""
    return {name: config[name] for name in setting_names("ppo") if name in config}


def _check_space(rules: Rules, space: Mapping[str, Any]) -> None:
    for name, values in space.items():
        if isinstance(values, Uniform | LogUniform):
            values = [values.low, values.high]
        for value in values if isinstance(values, list) else [values]:
            check_memory(rules, make_settings("ppo", {name: value}))


def _identity(opponent: Any) -> str | None:
    """A script's name, or a file's digest, since a file may be replaced between runs."""
    if opponent is None:
        return None
    if not isinstance(opponent.source, Path):
        return opponent.name
    return f"sha256:{hashlib.sha256(opponent.source.read_bytes()).hexdigest()}"
