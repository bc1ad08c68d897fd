"""A baseline learner: PPO in torch, straight on `CoinGameBatch`."""

from coin_envs._support.extras import require

require("torch", "torch")

from coin_envs.learn.result import TrainResult  # noqa: E402
from coin_envs.learn.training import train  # noqa: E402

__all__ = ["TrainResult", "train"]
