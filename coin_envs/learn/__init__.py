"""Learn agents, from exact expectations or from sampled play."""

from coin_envs.learn.result import TrainResult
from coin_envs.learn.training import train

__all__ = ["TrainResult", "train"]
