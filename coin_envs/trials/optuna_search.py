"""Workarounds for Ray Tune's `OptunaSearch`. Each does nothing for any other searcher."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from coin_envs.trials.values import encode, flatten


def keep_constants(searcher: Any) -> None:
    """Turn each constant beside Optuna's own distributions into a choice of one value."""
    if _study(searcher) is not None and isinstance(searcher._space, dict):
        from optuna.distributions import BaseDistribution, CategoricalDistribution

        for name, value in searcher._space.items():
            if not isinstance(value, BaseDistribution):
                searcher._space[name] = CategoricalDistribution([value])


def check_lost_constant(searcher: Any, config: Mapping[str, Any], error: str) -> None:
    """Raise if `error`, the last line of a trial's traceback, suggests a dropped constant.

    Given Ray Tune's domains, the searcher drops the constants beside them and keeps no record.
    """
    missing = re.fullmatch(r"KeyError: '(.*)'", error)
    dropping = _study(searcher) is not None and isinstance(searcher._space, dict)
    if dropping and missing and missing[1] not in config:
        raise ValueError(
            f"the objective raised {error}, and its config holds only {list(flatten(config))}. "
            "OptunaSearch drops the constants of a space; write one as tune.choice([value])"
        )


def stored_trials(searcher: Any, configs: Mapping[str, Any]) -> set[str]:
    """Return the ids of those `configs` that the searcher has loaded from its `storage=`."""
    if (study := _study(searcher)) is None or searcher._ot_trials:
        return set()
    names = sorted({name for trial in study.trials for name in trial.params})

    def key(values: Mapping[str, Any]) -> str:
        return json.dumps(encode([values.get(name) for name in names]))

    held, found = Counter(key(t.params) for t in study.trials if t.state.is_finished()), set()
    for trial_id, config in configs.items():
        if held[match := key(flatten(config))]:
            held[match] -= 1
            found.add(trial_id)
    if found:
        import optuna

        # A seeded sampler starts over, and would draw the stored trials again. Move it past them.
        scratch = optuna.create_study(sampler=study.sampler, directions=study.directions)
        for old in study.trials:
            state = None if old.values else optuna.trial.TrialState.FAIL
            scratch.tell(scratch.ask(old.distributions), old.values, state)
    return found


def _study(searcher: Any) -> Any:
    return getattr(searcher, "_ot_study", None)
