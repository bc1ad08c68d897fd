"""Make an algorithm's settings from the keywords that a user gave."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from coin_envs._support.checks import unknown_name
from coin_envs.core.presets import SETTINGS as SETTINGS_OF_RULES
from coin_envs.learn.exact import settings as exact
from coin_envs.learn.sampled.settings import Settings, ShapingSettings

ALGORITHMS: dict[str, Any] = {
    "ppo": Settings,
    "adalign": ShapingSettings,
    "loqa": ShapingSettings,
    **exact.ALGORITHMS,
}
_USUAL_NAMES = {"learning_rate": "lr", "gamma": "discount", "lambda": "gae_lambda"}


def setting_names(algorithm: str) -> list[str]:
    """Return the names of an algorithm's settings."""
    return [field.name for field in dataclasses.fields(ALGORITHMS[algorithm])]


def make_settings(algorithm: str, given: Mapping[str, Any]) -> Any:
    """Return the algorithm's defaults with those changes, and refuse what it does not have."""
    names = setting_names(algorithm)
    for name in (name for name in given if name not in names):
        if name in SETTINGS_OF_RULES:
            raise ValueError(
                f"{name} is part of the rules: use rules=make_rules({name}=...), or --set"
            )
        if _USUAL_NAMES.get(name) in names:
            raise ValueError(f"unknown setting {name!r}; did you mean {_USUAL_NAMES[name]!r}?")
        if owners := [other for other in ALGORITHMS if name in setting_names(other)]:
            raise ValueError(
                f"{name} is a setting of {', '.join(owners)}; {algorithm} has {', '.join(names)}"
            )
        raise unknown_name("setting", name, names)
    return ALGORITHMS[algorithm](**given)
