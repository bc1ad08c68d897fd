"""Generalized advantage estimation (Schulman et al., 2016), for NumPy arrays or torch tensors."""

from typing import Any


def advantages(rewards: Any, values: Any, discount: float, gae_lambda: float) -> Any:
    """Estimate how much better each step went than its state's value promised.

        delta(t) = r(t) + discount * V(t + 1) - V(t)
        A(t) = delta(t) + discount * gae_lambda * A(t + 1)

    A game is truncated, never terminated, so the value after the last step always counts.

    Args:
        rewards: (T, ...), the reward of each step.
        values: (T + 1, ...), the value before each step, and after the last.
        discount: From 0 to 1.
        gae_lambda: From 0, which trusts the values, to 1, which trusts the sampled rewards.

    Returns:
        The advantages, (T, ...).
    """
    result = rewards + discount * values[1:] - values[:-1]
    for t in reversed(range(len(result) - 1)):
        result[t] += discount * gae_lambda * result[t + 1]
    return result
