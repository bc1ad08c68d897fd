"""Read the config of an RLlib environment, for the environment itself and from a checkpoint.

Its keys are those of the environments that RLlib used to ship.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from coin_envs._support.checks import unknown_name
from coin_envs.core.presets import SETTINGS, make_rules, with_asymmetry
from coin_envs.core.rules import Rules, check_bool
from coin_envs.core.step import check_size
from coin_envs.core.streams import check_seed
from coin_envs.engine.tracked_batch import agent_names

# The name of the class that each id registers.
CLASS_OF_ID = {
    "coin_envs/CoinGame-v0": "CoinGame",
    "coin_envs/AsymCoinGame-v0": "AsymCoinGame",
    "coin_envs/CoinGame-v1": "FlatCoinGame",
    "coin_envs/AsymCoinGame-v1": "AsymFlatCoinGame",
    "coin_envs/VectorizedCoinGame-v0": "VectorizedCoinGame",
    "coin_envs/AsymVectorizedCoinGame-v0": "AsymVectorizedCoinGame",
}
FLAT: dict[str, Any] = {"obs_flat": True, "obs_dtype": "float32"}  # what RLlib's networks take
_INFO_KEYS = ("output_additional_info", "get_additional_info")
_SAME_OBS = "same_obs_for_each_player"
_KEYS = ("players_ids", "seed", "rules", _SAME_OBS, *_INFO_KEYS, *SETTINGS)
_BATCH_KEYS = ("batch_size", "force_vectorize")


@dataclass(frozen=True)
class Settings:
    """What a config asks for.

    Attributes:
        policy_rules: The rules before `obs_format` changes them. A network that was trained on
            flat floats is a policy for these rules, like any other.
        obs_format: The fields `obs_flat` and `obs_dtype`, as far as the config or the id sets them.
        summarize: Whether the last step's info has the counts and rates.
    """

    policy_rules: Rules
    obs_format: dict[str, Any]
    players: tuple[Any, ...]
    seed: int | None
    summarize: bool
    batch_size: int
    batch_axis: bool


def class_named(env: Any) -> str | None:
    """Return the class of this package that an id or a full class name stands for, if any."""
    for env_id, name in CLASS_OF_ID.items():
        if env in (env_id, f"coin_envs.rllib.environments.{name}"):
            return name
    return None


def read_config(config: Mapping[str, Any], class_name: str) -> Settings:
    """Check a config for the class of that name, and leave the config as it is."""
    vectorized = "Vectorized" in class_name
    if not isinstance(config, Mapping):
        raise TypeError(f"config must be a dict such as {{'rules': 'loqa'}}, got {config!r}")
    known = _KEYS + _BATCH_KEYS if vectorized else _KEYS
    for key in config:
        if key in _BATCH_KEYS and not vectorized:
            raise ValueError(f"{key} is a key of VectorizedCoinGame and AsymVectorizedCoinGame")
        if key not in known:
            raise unknown_name("config key", key, known)
    rules = _rules(config, asymmetric=class_name.startswith("Asym"))
    obs_format = {key: config[key] for key in FLAT if key in config}
    if "Flat" in class_name:
        if make_rules(**{**FLAT, **obs_format}) != make_rules(**FLAT):
            raise ValueError(f"the -v1 ids give flat float32; for {obs_format}, use the -v0 id")
        obs_format = FLAT
    size = check_size(make_rules(rules, **obs_format), config.get("batch_size", 1), "batch_size")
    forced = check_bool("force_vectorize", config.get("force_vectorize", False))
    return Settings(
        policy_rules=rules,
        obs_format=obs_format,
        players=_players(config.get("players_ids", agent_names(rules)), rules.players),
        seed=None if config.get("seed") is None else check_seed(config["seed"]),
        summarize=_summarize(config),
        batch_size=size,
        batch_axis=forced or size > 1,
    )


def _rules(config: Mapping[str, Any], asymmetric: bool) -> Rules:
    fields = {key: value for key, value in config.items() if key in SETTINGS and key not in FLAT}
    fields = with_asymmetry(fields) if asymmetric else fields
    rules = make_rules(config.get("rules", "default"), **fields)
    if _SAME_OBS not in config:
        return rules
    shared = check_bool(_SAME_OBS, config[_SAME_OBS])
    if shared == (rules.obs_view == "shared"):
        return rules
    if "obs_view" in fields:
        raise ValueError(f"{_SAME_OBS}={shared} contradicts obs_view={fields['obs_view']!r}")
    return make_rules(rules, obs_view="shared" if shared else "own")


def _players(ids: Any, count: int) -> tuple[Any, ...]:
    if isinstance(ids, str) or not isinstance(ids, Sequence):
        raise TypeError(f"players_ids must be a list of red's id, blue's and so on, got {ids!r}")
    if not all(isinstance(each, str | int) for each in ids):
        raise TypeError(f"players_ids must hold strings or integers, got {ids!r}")
    if not len(ids) == len(set(ids)) == count or "__all__" in ids:
        raise ValueError(f"players_ids must be {count} different ids, none '__all__', got {ids!r}")
    return tuple(ids)


def _summarize(config: Mapping[str, Any]) -> bool:
    given = {check_bool(key, config[key]) for key in _INFO_KEYS if key in config}
    if len(given) > 1:
        raise ValueError(" contradicts ".join(f"{key}={config[key]}" for key in _INFO_KEYS))
    return all(given)
