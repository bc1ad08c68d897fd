"""Read the rules from an environment's keyword arguments."""

from collections.abc import Mapping
from typing import Any

from coin_envs._support.checks import unknown_name
from coin_envs.core.presets import SETTINGS, make_rules
from coin_envs.core.rules import Rules

RulesLike = str | Rules | Mapping[str, Any]


class UnexpectedKeywordError(TypeError, ValueError):
    """An unknown keyword argument.

    TorchRL tries `frameskip=`, and leaves it out after a `TypeError` in Python's own words. For
    other callers this is the `ValueError` that `make_rules` raises for an unknown field.
    """


def read_rules(rules: RulesLike, fields: Mapping[str, Any]) -> Rules:
    """Like `make_rules(rules, **fields)`, but `rules` may also be the dict of `Rules.to_dict()`.

    A `Rules` turns into such a dict when a Gymnasium spec or an RLlib config is saved as JSON.
    """
    for name in fields:
        if name not in SETTINGS:
            hint = unknown_name("field", name, SETTINGS)
            raise UnexpectedKeywordError(f"got an unexpected keyword argument {name!r}: {hint}")
    return make_rules(make_rules(**rules) if isinstance(rules, Mapping) else rules, **fields)
