"""The work that the step benchmarks time: whole episodes, with their resets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.turns import Job
from coin_envs import CoinGameBatch, Rules


def random_actions(rules: Rules, count: int) -> np.ndarray:
    """An episode's actions as int64, which `argmax` and samplers give."""
    shape = (rules.max_steps, rules.players, count)
    return np.random.default_rng(0).integers(rules.num_actions, size=shape)


def episode(games: CoinGameBatch, actions: Any) -> Callable[[], Any]:
    """Return a function that resets the games, plays `actions`, and returns the last `Step`."""
    games.reset(seed=0)
    out, actions = games.step(actions[0]), list(actions)

    def run() -> Any:
        games.reset(out=out.obs)
        for action in actions:
            games.step(action, out=out)
        return out

    return run


def step_job(rules: str | Rules, count: int, threads: int | None = None) -> Job:
    """An episode of `count` games on random actions, counted in game steps."""
    games = CoinGameBatch(count, rules=rules, threads=threads)
    actions = random_actions(games.rules, count)
    return Job(episode(games, actions), count * len(actions))
