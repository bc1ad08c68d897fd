"""Shaped rewards for `train(reward=)`.

Each maps the rewards of T steps, P players and N games, (T, P, N), to an array of that shape. They
take NumPy arrays and torch tensors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from coin_envs._support.checks import check_number

__all__ = ["inequity", "prosocial"]


def prosocial(weight: float) -> Callable[[Any], Any]:
    """Return the reward (1 - weight) mine + weight theirs (Peysakhovich and Lerer, 2018).

    Args:
        weight: On the mean of the other players' rewards, from 0 to 1. With two players, 0.5 gives
            both the same reward.
    """
    return Prosocial(check_number("weight", weight, 1))


def inequity(alpha: float, beta: float, decay: float) -> Callable[[Any], Any]:
    """Return the inequity-averse reward of Hughes et al. (2018).

        d(t) = decay d(t - 1) + mine - theirs
        reward = mine - alpha max(-d, 0) - beta max(d, 0)

    In training, d starts at 0 in each episode.

    Args:
        alpha: The cost of being behind.
        beta: The cost of being ahead.
        decay: How much of the difference is remembered for a step, from 0 to 1.
    """
    costs = check_number("alpha", alpha), check_number("beta", beta)
    return Inequity(*costs, check_number("decay", decay, 1))


@dataclass(frozen=True)
class Prosocial:
    """What `prosocial` returns."""

    weight: float

    def __call__(self, rewards: Any) -> Any:
        theirs = (rewards.sum(1)[:, None] - rewards) / (rewards.shape[1] - 1)
        return (1 - self.weight) * rewards + self.weight * theirs


@dataclass(frozen=True)
class Inequity:
    """What `inequity` returns. With more than two players, it takes the mean cost over them."""

    alpha: float
    beta: float
    decay: float

    def __call__(self, rewards: Any) -> Any:
        return self.continued(rewards, 0)[0]

    def continued(self, rewards: Any, lead: Any) -> tuple[Any, Any]:
        """Go on from `lead`, the d of each pair of players, and also return its last value."""
        shaped = 1.0 * rewards  # a copy, of floats
        for t, step in enumerate(rewards):
            lead = self.decay * lead + (step[:, None] - step[None])  # (P, P, N)
            costs = self.alpha * (-lead).clip(min=0) + self.beta * lead.clip(min=0)
            shaped[t] -= costs.sum(1) / (len(step) - 1)
        return shaped, lead
