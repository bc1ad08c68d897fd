"""The Coin Game: a fast engine, exact answers, and learners that reciprocate.

Importing this registers the Gymnasium and PettingZoo environments. The rest loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from coin_envs._version import __version__
from coin_envs.core.presets import PRESETS, make_rules
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.rules import Rules
from coin_envs.core.step import Step
from coin_envs.envs import register_ids

if TYPE_CHECKING:
    from coin_envs.core.state import GameState
    from coin_envs.engine.batch import CoinGameBatch
    from coin_envs.envs.pettingzoo import env, parallel_env
    from coin_envs.policies.play.episodes import Episodes, rollout

__all__ = [
    "PRESETS",
    "CoinGameBatch",
    "Episodes",
    "GameState",
    "RoomRules",
    "Rules",
    "Step",
    "__version__",
    "env",
    "make_rules",
    "parallel_env",
    "rollout",
]

_HOMES = {
    "CoinGameBatch": "engine.batch",
    "GameState": "core.state",
    "Episodes": "policies.play.episodes",
    "rollout": "policies.play.episodes",
    "env": "envs.pettingzoo",
    "parallel_env": "envs.pettingzoo",
}
_MODULES = (
    "analysis",
    "datasets",
    "futures",
    "inference",
    "jax",
    "learn",
    "policies",
    "rllib",
    "trials",
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


register_ids()
