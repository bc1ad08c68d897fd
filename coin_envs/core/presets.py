"""Presets for versions of the game from the literature, and `make_rules`, which varies them."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from coin_envs._support.checks import check_name, unknown_name
from coin_envs.core.rules import FIELDS, Rules, check_bool

_RICH_RED = (4.0, 4.0, -2.0)
_SHARED_PLANES: dict[str, Any] = {"obs_view": "shared", "obs_layout": "chw", "obs_dtype": "float32"}
_TWO_COINS: dict[str, Any] = {"coins": 2, "start": "independent", "spawn": "anywhere"}
_PAX: dict[str, Any] = {
    **_TWO_COINS,
    "moves": ("right", "left", "down", "up", "stay"),
    "obs_flat": True,
    "obs_dtype": "int8",
}

PRESETS: Mapping[str, Rules] = MappingProxyType(
    {
        "default": Rules(),
        "asymmetric": Rules(payoffs=(_RICH_RED, (1, 1, -2))),
        "marltoolbox": Rules(obs_view="shared"),
        "lola": Rules(max_steps=150, tie="red", **_SHARED_PLANES),
        "lola_dice": Rules(max_steps=150, obs_flat=True, **_SHARED_PLANES),
        "pola": Rules(max_steps=50, start="independent", obs_flat=True, **_SHARED_PLANES),
        "loqa": Rules(
            max_steps=50,
            start="independent",
            moves=("left", "right", "up", "down"),
            obs_layout="chw",
            obs_dtype="float32",
        ),
        "mfos": Rules(max_steps=15, **_TWO_COINS, **_SHARED_PLANES),
        "pax": Rules(max_steps=16, obs_view="egocentric", **_PAX),
        "jaxmarl": Rules(max_steps=10, **_PAX),
        "mate": Rules(
            max_steps=150,
            moves=("right", "left", "up", "down"),
            edges="walls",
            spawn="elsewhere",
            next_owner="random",
            obs_layout="chw",
            obs_flat=True,
            obs_dtype="float32",
        ),
        "mixed_motive": Rules(
            coins=2, pickup="both", payoffs=((2, 1, 0), (4, 2, 0)), obs_view="shared"
        ),
    }
)
"""The `Rules` of each preset, by name. The manual's page on the rules gives their sources."""

_BOTH = "both_players_can_pick_the_same_coin"
SETTINGS = (*FIELDS, "asymmetric", _BOTH)
RulesLike: TypeAlias = str | Rules | Mapping[str, Any]


def make_rules(rules: RulesLike = "default", **fields: Any) -> Rules:
    """Return the rules of a preset, or a given `Rules`, with some fields changed.

    Two shorthands are accepted beside the fields. `asymmetric=True` sets red's payoffs to
    (4, 4, -2), and `False` to blue's. `both_players_can_pick_the_same_coin=True` sets
    `tie="both"`, and `False` sets `tie="random"` unless `tie` already names one taker.

    Args:
        rules: A preset's name, a `Rules`, or a dict of these arguments, such as `Rules.to_dict`
            returns.
        **fields: New values for fields of `Rules`, or the two shorthands.

    Raises:
        ValueError: A name is unknown, a value is out of range, or two fields do not go together.
        TypeError: A value has the wrong type.
    """
    if isinstance(rules, str):
        rules = PRESETS[check_name("preset", rules, PRESETS)]
    elif isinstance(rules, Mapping):
        rules = make_rules(**{str(name): value for name, value in rules.items()})
    elif not isinstance(rules, Rules):
        raise TypeError(f"rules must be a preset's name, a Rules or a dict, got {rules!r}")
    if not fields:
        return rules
    for name in fields:
        if name not in SETTINGS:
            raise unknown_name("field", name, SETTINGS)
    rules = dataclasses.replace(rules, **{k: v for k, v in fields.items() if k in FIELDS})
    for shorthand, name, expand in (("asymmetric", "payoffs", _payoffs), (_BOTH, "tie", _tie)):
        if shorthand in fields:
            value = expand(rules, check_bool(shorthand, fields[shorthand]))
            if name in fields and value != getattr(rules, name):
                raise ValueError(
                    f"{shorthand}={fields[shorthand]} contradicts {name}={fields[name]!r}"
                )
            rules = dataclasses.replace(rules, **{name: value})
    return rules


def with_asymmetry(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of an `Asym` environment, which is asymmetric whatever else it is."""
    if not check_bool("asymmetric", fields.get("asymmetric", True)):
        raise ValueError("an Asym environment cannot take asymmetric=False; use the plain one")
    return {**fields, "asymmetric": True}


def differences(rules: Rules, base: Rules = PRESETS["default"]) -> dict[str, Any]:
    """The fields of `rules` that are not those of `base`."""
    return {name: value for name, value in vars(rules).items() if value != getattr(base, name)}


def describe(rules: Rules) -> str:
    """A short name for `rules`: the nearest preset, and what differs from it."""
    name = min(PRESETS, key=lambda name: len(differences(rules, PRESETS[name])))
    changes = ", ".join(f"{k}={v}" for k, v in differences(rules, PRESETS[name]).items())
    return f"{name} with {changes}" if changes else name


def _payoffs(rules: Rules, asymmetric: bool) -> Any:
    blue = rules.payoffs[1]
    return (_RICH_RED if asymmetric else blue, blue)


def _tie(rules: Rules, both: bool) -> Any:
    if both:
        return "both"
    return "random" if rules.tie == "both" else rules.tie
