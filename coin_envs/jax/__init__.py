"""The game as pure JAX functions, for `jit`, `scan` and `vmap`."""

from coin_envs.jax.game import CoinGame
from coin_envs.jax.multi_agent import MultiAgentCoinGame

__all__ = ["CoinGame", "MultiAgentCoinGame"]
