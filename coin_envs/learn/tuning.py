"""Search the learner's settings through `coin_envs.trials`."""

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
from coin_envs.learn.sampled.settings import NAMES, make_settings
from coin_envs.learn.training import train
from coin_envs.policies.loading import as_policy
from coin_envs.trials import LogUniform, RandomSearch, Study, Uniform, run

METRICS = ("reward_per_step", "pick_speed", "pick_own_color")
SPACE = {
    "lr": LogUniform(1e-3, 3e-2),
    "entropy": LogUniform(3e-3, 0.1),
    "discount": Uniform(0.5, 0.99),
    "gae_lambda": Uniform(0.3, 0.95),
}


def tune(
    rules: Rules,
    changes: Mapping[str, Any],
    *,
    opponent: str | None,
    steps: int,
    trials: int,
    metric: str,
    seed: int,
    device: str,
    journal: Path,
) -> Study:
    """Maximize the learners' mean `metric` over `SPACE` with those `changes`."""
    space, metric = {**SPACE, **changes}, check_name("metric", metric, METRICS)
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
    constants = {**vars(make_settings({})), **task}
    search = RandomSearch({**constants, **space}, seed=seed)
    return run(objective, search, num_trials=trials, metric=metric, mode="max", journal=journal)


def settings_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The learner's settings in a trial's config."""
    return {name: config[name] for name in NAMES}


def _check_space(rules: Rules, space: Mapping[str, Any]) -> None:
    for name, values in space.items():
        if isinstance(values, Uniform | LogUniform):
            values = [values.low, values.high]
        for value in values if isinstance(values, list) else [values]:
            check_memory(rules, make_settings({name: value}))


def _identity(opponent: Any) -> str | None:
    """A script's name, or a file's digest, since a file may be replaced between runs."""
    if opponent is None:
        return None
    if not isinstance(opponent.source, Path):
        return opponent.name
    return f"sha256:{hashlib.sha256(opponent.source.read_bytes()).hexdigest()}"
