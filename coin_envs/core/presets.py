"""Presets for versions of the game from the literature, and `make_rules`, which varies them."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from coin_envs._support.checks import check_name, unknown_name
from coin_envs.core.room.rules import ROOM_PRESETS, RoomRules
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

_LOQA = Rules(
    max_steps=50,
    start="independent",
    moves=("left", "right", "up", "down"),
    obs_layout="chw",
    obs_dtype="float32",
)
_MATE = Rules(
    max_steps=150,
    moves=("right", "left", "up", "down"),
    edges="walls",
    spawn="elsewhere",
    next_owner="random",
    obs_layout="chw",
    obs_flat=True,
    obs_dtype="float32",
)

PRESETS: Mapping[str, Rules | Any] = MappingProxyType(
    {
        "default": Rules(),
        "asymmetric": Rules(payoffs=(_RICH_RED, (1, 1, -2))),
        "marltoolbox": Rules(obs_view="shared"),
        "lola": Rules(max_steps=150, tie="red", **_SHARED_PLANES),
        "lola_dice": Rules(max_steps=150, obs_flat=True, **_SHARED_PLANES),
        "pola": Rules(max_steps=50, start="independent", obs_flat=True, **_SHARED_PLANES),
        "loqa": _LOQA,
        "mfos": Rules(max_steps=15, **_TWO_COINS, **_SHARED_PLANES),
        "pax": Rules(max_steps=16, obs_view="egocentric", **_PAX),
        "jaxmarl": Rules(max_steps=10, **_PAX),
        "mate": _MATE,
        "mixed_motive": Rules(
            coins=2, pickup="both", payoffs=((2, 1, 0), (4, 2, 0)), obs_view="shared"
        ),
        "mate4": dataclasses.replace(_MATE, players=4, grid_size=5, obs_others="pooled"),
        "loqa3": dataclasses.replace(_LOQA, players=3, penalty_per="coin"),
        "reciprocators": Rules(
            max_steps=32,
            players=3,
            coins=3,
            moves=_PAX["moves"],
            start="independent",
            spawn="anywhere",
            payoffs=((1, 1, -1.5),) * 3,
            obs_layout="chw",
            obs_dtype="float32",
        ),
        **ROOM_PRESETS,
    }
)
"""The `Rules` or `RoomRules` of each preset, by name. The manual gives their sources."""

_BOTH = "both_players_can_pick_the_same_coin"
_ROOM_FIELDS = tuple(field.name for field in dataclasses.fields(RoomRules))
_ONLY_IN_A_ROOM = tuple(name for name in _ROOM_FIELDS if name not in FIELDS)
SETTINGS = (*FIELDS, *_ONLY_IN_A_ROOM, "asymmetric", _BOTH)
RulesLike: TypeAlias = str | Rules | RoomRules | Mapping[str, Any]


def make_rules(rules: RulesLike = "default", **fields: Any) -> Rules | Any:
    """Return the rules of a preset, or given rules, with some fields changed.

    The result is a `RoomRules` for a room's preset, and if `growth` or `dynamics` is given with no
    preset. A new number of `players` keeps equal payoffs equal, and a coin for each player.

    Two shorthands are accepted beside the fields. `asymmetric=True` sets red's payoffs to
    (4, 4, -2), and `False` to blue's. `both_players_can_pick_the_same_coin=True` sets
    `tie="both"`, and `False` sets `tie="random"` unless `tie` already names one taker.

    Args:
        rules: A preset's name, a `Rules`, a `RoomRules`, or a dict of these arguments, such as
            `to_dict` returns.
        **fields: New values for its fields, or the two shorthands.

    Raises:
        ValueError: A name is unknown, a value is out of range, or two fields do not go together.
        TypeError: A value has the wrong type.
    """
    if isinstance(rules, str):
        rules = PRESETS[check_name("preset", rules, PRESETS)]
    elif isinstance(rules, Mapping):
        rules = make_rules(**{str(name): value for name, value in rules.items()})
    elif not isinstance(rules, Rules | RoomRules):
        raise TypeError(f"rules must be a preset's name, a Rules or a dict, got {rules!r}")
    if not fields:
        return rules
    for name in fields:
        if name not in SETTINGS:
            raise unknown_name("field", name, SETTINGS)
    if rules == PRESETS["default"] and fields.keys() & _ONLY_IN_A_ROOM:
        rules = RoomRules()
    rules = dataclasses.replace(rules, **_changes(rules, fields))
    shorthands: Any = ("asymmetric", "payoffs", _payoffs), (_BOTH, "tie", _tie)
    for shorthand, name, expand in shorthands:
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
    """The fields of `rules` that are not those of `base`. More seats alone change no payoff."""
    found = {k: v for k, v in vars(rules).items() if v != getattr(base, k, None)}
    if len({*rules.payoffs, *base.payoffs}) == 1:
        found.pop("payoffs", None)
    return found


def describe(rules: Rules) -> str:
    """A short name for `rules`: the nearest preset of its kind, and what differs from it."""
    names = [
        name
        for name, preset in PRESETS.items()
        if type(preset) is type(rules) and (preset.players == 2 or rules.players > 2)
    ]
    name = min(names, key=lambda name: len(differences(rules, PRESETS[name])))
    changes = ", ".join(f"{k}={v}" for k, v in differences(rules, PRESETS[name]).items())
    return f"{name} with {changes}" if changes else name


def _changes(rules: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields to replace in `rules`: those given, and those that follow from `players`."""
    changes = {name: value for name, value in fields.items() if name in vars(rules)}
    for name in fields.keys() - changes.keys() - {"asymmetric"}:
        if isinstance(rules, RoomRules) and (name, fields[name]) != ("players", 2):
            raise ValueError(
                f"a coin room has two players and no {name!r}; it has {', '.join(_ROOM_FIELDS)}"
            )
        if name in _ONLY_IN_A_ROOM:
            raise ValueError(f"only a coin room has {name!r}: use {' or '.join(ROOM_PRESETS)}")
    if "players" in changes:
        if len(set(rules.payoffs)) == 1:
            changes.setdefault("payoffs", rules.payoffs[:2])
        if rules.coins > 1:
            changes.setdefault("coins", changes["players"])
    return changes


def _payoffs(rules: Rules, asymmetric: bool) -> Any:
    return (_RICH_RED if asymmetric else rules.payoffs[1], *rules.payoffs[1:])


def _tie(rules: Rules, both: bool) -> Any:
    if both:
        return "both"
    return "random" if rules.tie == "both" else rules.tie
