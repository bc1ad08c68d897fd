"""Learn agents, from exact expectations or from sampled play, and see how exploitable they are."""

from coin_envs.learn import rewards
from coin_envs.learn.exploiters.result import Exploitation
from coin_envs.learn.exploiters.search import exploit
from coin_envs.learn.result import TrainResult
from coin_envs.learn.sampled.trajectory import Trajectory
from coin_envs.learn.training import train, train_seeds

__all__ = [
    "Exploitation",
    "TrainResult",
    "Trajectory",
    "exploit",
    "rewards",
    "train",
    "train_seeds",
]
