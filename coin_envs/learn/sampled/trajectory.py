"""`Trajectory`: what an update is given to learn from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coin_envs.analysis.advantages import advantages

if TYPE_CHECKING:  # `coin_envs.learn` exports this class, and must import without torch
    from torch import Tensor

_ABSENT: Any = None  # a trajectory that is made by hand, to test an update, may leave fields out


@dataclass(frozen=True, kw_only=True, eq=False)
class Trajectory:
    """T steps of n games as the learner played them, with its network's outputs at each step.

    Wherever an axis has length 2, index 0 is the learner and index 1 is the other player. The
    network's outputs carry gradients. Rewards and values are in units of the largest payoff.

    Attributes:
        obs: float32 (T + 1, n, *obs_shape), what the network saw before each step, and after the
            last. The learner's own planes come first, also under the shared view.
        actions: int64 (T, n, 2).
        rewards: float32 (T, n, 2), as `train`'s `reward` has shaped them.
        took_own: bool (T, n, 2), whether each player took its own coin.
        took_other: bool (T, n, 2), whether it took the other's.
        player: int64 (n,), the learner's seat in each game: 0 for red, 1 for blue.
        log_probs: float32 (T, n, actions), the logarithm of the learner's policy.
        values: float32 (T + 1, n, 2), the learner's estimate of each player's discounted return,
            before each step and after the last.
        other_action_values: float32 (T, n, actions), its estimate of the other player's
            discounted return for each action of that player.
        progress: The share of the run's steps that came before these, from 0 to 1.
        largest_payoff: What the game's rewards were divided by.
    """

    obs: Tensor = _ABSENT
    actions: Tensor
    rewards: Tensor
    took_own: Tensor = _ABSENT
    took_other: Tensor = _ABSENT
    player: Tensor = _ABSENT
    log_probs: Tensor
    values: Tensor
    other_action_values: Tensor
    progress: float
    largest_payoff: float = 1.0

    def advantages(self, discount: float, gae_lambda: float) -> Tensor:
        """Estimate both players' advantages by GAE.

        Args:
            discount: From 0 to 1.
            gae_lambda: From 0, for one-step errors, to 1, for sampled returns less the values.

        Returns:
            float32 (T, n, 2), without gradients.
        """
        return advantages(self.rewards, self.values.detach(), discount, gae_lambda)

    def taken_log_probs(self) -> Tensor:
        """Return log pi(a_t) for the learner's actions: float32 (T, n), with gradients."""
        return self.log_probs.gather(-1, self.actions[..., :1])[..., 0]

    def entropy(self) -> Tensor:
        """Return the policy's mean entropy: a scalar, with gradients."""
        return -(self.log_probs.exp() * self.log_probs).sum(-1).mean()

    def value_loss(self, advantages: Tensor) -> Tensor:
        """Measure the values' mean squared error.

        Args:
            advantages: float32 (T, n, 2). A value's target is itself plus its advantage.

        Returns:
            A scalar, with gradients.
        """
        values = self.values[:-1]
        return (values - (values.detach() + advantages)).square().mean()
