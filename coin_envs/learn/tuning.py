"""Search PPO's settings through `coin_envs.trials`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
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
from coin_envs.policies.folders import folder_at
from coin_envs.policies.loading import as_policy
from coin_envs.policies.translation import as_built, in_seat
from coin_envs.trials import LogUniform, RandomSearch, Study, Uniform, run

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
    opponent: Any,
    steps: int,
    trials: int,
    metric: str | None,
    seed: int,
    device: str,
    journal: Path,
) -> Study:
    """Train at random points of `SPACE` with those `changes`, and score each on all `METRICS`.

    The study ranks them by `metric`, or else by `telling_metric`.
    """
    space = {**SPACE, **changes}
    metric = metric and check_name("metric", metric, METRICS)
    blue = None if opponent is None else as_built(as_policy(opponent))
    # A mistake would otherwise fail every trial, and the journal keeps failed trials.
    check_int("steps", steps, 1)
    check_int("trials", trials, 1)
    _check_space(rules, space)
    CoinGameBatch(1, rules=rules, device=device)
    if blue is not None:
        evaluate("random", blue, rules=rules, method="sample", episodes=1)

    objective = _Training(rules, blue, _checksum(opponent, blue), steps, seed, device)
    # Stored journals hold the task as constants of the space, and a file's name as its checksum.
    name = blue and (f"sha256:{objective.checksum}" if _is_file(blue) else blue.name)
    task = {"rules": json.dumps(rules.to_dict()), "opponent": name, "steps": steps}
    constants = {name: getattr(make_settings("ppo", {}), name) for name in _JOURNALED} | task
    search = RandomSearch({**constants, **space}, seed=seed)
    label = metric or METRICS[0]  # it only labels the journal, since the search is random
    study = run(objective, search, num_trials=trials, metric=label, mode="max", journal=journal)
    metric = metric or telling_metric(rules, opponent)
    return replace(study, metric=metric, columns=(*space, *(n for n in METRICS if n != metric)))


@dataclass
class _Training:
    """The objective. Journals hold the names of this class and its module, so they must stay."""

    rules: Rules
    blue: Any
    checksum: str | None
    steps: int
    seed: int
    device: str

    def __call__(self, config: dict[str, Any]) -> dict[str, float]:
        options: dict[str, Any] = {"steps": self.steps, "seed": self.seed, "device": self.device}
        result = train(
            self.rules, opponent=self.blue, progress=False, **options, **settings_of(config)
        )
        outcome, count = score(result, self.seed), len(result.learners)
        return {name: float(np.mean(getattr(outcome, name)[:count])) for name in METRICS}

    def __getstate__(self) -> dict[str, Any]:
        """Return what a journal compares, beside the space."""
        return {"opponent": self.checksum}


def telling_metric(rules: Rules, opponent: Any) -> str:
    """Return a metric that tells good settings from bad ones in that task.

    Two selfish learners earn about 0 whether they learn or not, but learning takes more coins.
    """
    return "pick_speed" if opponent is None and not rules.shared_reward else "reward_per_step"


def settings_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The learner's settings in a trial's config."""
    return {name: config[name] for name in setting_names("ppo") if name in config}


def _check_space(rules: Rules, space: Mapping[str, Any]) -> None:
    for name, values in space.items():
        if isinstance(values, Uniform | LogUniform):
            values = [values.low, values.high]
        for value in values if isinstance(values, list) else [values]:
            check_memory(rules, make_settings("ppo", {name: value}))


def _is_file(policy: Any) -> bool:
    return isinstance(policy.source, Path) and policy.source.is_file()


def _checksum(opponent: Any, policy: Any) -> str | None:
    """Return a checksum of the files that blue is loaded from, which may change between runs."""
    if policy is not None and _is_file(half := in_seat(policy, 1)):
        files = [half.source]  # type: ignore[attr-defined]
    elif folder := folder_at(opponent):  # an RLlib checkpoint
        files = sorted(path for path in folder.rglob("*") if path.is_file())
    else:
        return None
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
