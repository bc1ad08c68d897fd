"""The Coin Game for RLlib: its environments, a PPO config, and trained modules as policies."""

from coin_envs._support.extras import require

require("torch", "rllib")
require("ray.rllib", "rllib")

from coin_envs.rllib.environments import (  # noqa: E402
    AsymCoinGame,
    AsymVectorizedCoinGame,
    CoinGame,
    VectorizedCoinGame,
    register_envs,
)
from coin_envs.rllib.modules import to_policy  # noqa: E402
from coin_envs.rllib.ppo import ppo_config  # noqa: E402

__all__ = [
    "AsymCoinGame",
    "AsymVectorizedCoinGame",
    "CoinGame",
    "VectorizedCoinGame",
    "ppo_config",
    "register_envs",
    "to_policy",
]
