"""`Trajectory`: what an update is given to learn from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from coin_envs.analysis.advantages import advantages

if TYPE_CHECKING:  # `coin_envs.learn` exports this class, and must import without torch
    from torch import Tensor

_ABSENT: Any = None  # a trajectory that is made by hand, to test an update, may leave fields out


@dataclass(frozen=True, kw_only=True, eq=False)
class Trajectory:
    """T steps of n games as the learner played them, with its network's outputs at each step.

    On an axis of the P players, index 0 is the learner, and the others follow in seat order. The
    network's outputs carry gradients. Rewards and values are in units of the largest payoff.

    Attributes:
        obs: float32 (T + 1, n, *obs_shape), what the network saw before each step, and after the
            last. The learner's own planes come first, also under the shared view.
        actions: int64 (T, n, P).
        rewards: float32 (T, n, P), as `train`'s `reward` has shaped them.
        took_own: bool (T, n, P), whether each player took its own coin.
        took_other: bool (T, n, P), whether it took another's.
        player: int64 (n,), the learner's seat in each game: 0 for red, 1 for blue, and so on.
        log_probs: float32 (T, n, actions), the logarithm of the learner's policy.
        values: float32 (T + 1, n, P), the learner's estimate of each player's discounted return,
            before each step and after the last.
        action_advantages: float32 (T, n, actions), its estimate of its own advantage for each of
            its actions, up to a constant.
        other_action_values: float32 (T, n, actions), its estimate of the other player's
            discounted return for each action of that player. With more than two players it is
            (T, n, P - 1, actions).
        progress: The share of the run's steps that came before these, from 0 to 1.
        largest_payoff: What the game's rewards were divided by.
        carried: A dict that is kept from segment to segment, and is empty as an episode starts.
    """

    obs: Tensor = _ABSENT
    actions: Tensor
    rewards: Tensor
    took_own: Tensor = _ABSENT
    took_other: Tensor = _ABSENT
    player: Tensor = _ABSENT
    log_probs: Tensor
    values: Tensor
    action_advantages: Tensor = _ABSENT
    other_action_values: Tensor
    progress: float
    largest_payoff: float = 1.0
    carried: dict[str, Any] = field(default_factory=dict)

    def advantages(self, discount: float, gae_lambda: float) -> Tensor:
        """Estimate all players' advantages by GAE.

        Args:
            discount: From 0 to 1.
            gae_lambda: From 0, for one-step errors, to 1, for sampled returns less the values.

        Returns:
            float32 (T, n, P), without gradients.
        """
        return advantages(self.rewards, self.values.detach(), discount, gae_lambda)

    def taken_log_probs(self) -> Tensor:
        """Return log pi(a_t) for the learner's actions: float32 (T, n), with gradients."""
        return self.log_probs.gather(-1, self.actions[..., :1])[..., 0]

    def taken_advantages(self) -> Tensor:
        """Return `action_advantages` for the learner's actions, less their mean under its policy.

        Returns:
            float32 (T, n), with gradients. An update trains them by their distance from TD errors.
        """
        mean = (self.log_probs.detach().exp() * self.action_advantages).sum(-1)
        return self.action_advantages.gather(-1, self.actions[..., :1])[..., 0] - mean

    def trace(self, terms: Tensor, decay: float, name: str = "trace") -> Tensor:
        """Return S(t), where S(t + 1) = decay S(t) + terms(t), and S is 0 as an episode starts.

        Args:
            terms: (T, n, ...).
            decay: From 0 to 1.
            name: Under which S is `carried` to the next segment. Use each name once in an update.

        Returns:
            (T, n, ...), without gradients.
        """
        terms, last = terms.detach(), self.carried.get(name, 0)
        trace = terms.new_empty(terms.shape)
        for t, term in enumerate(terms):
            trace[t], last = last, decay * last + term
        self.carried[name] = last
        return trace

    def entropy(self) -> Tensor:
        """Return the policy's mean entropy: a scalar, with gradients."""
        return -(self.log_probs.exp() * self.log_probs).sum(-1).mean()

    def value_loss(self, advantages: Tensor) -> Tensor:
        """Measure the values' mean squared error.

        Args:
            advantages: float32 (T, n, P). A value's target is itself plus its advantage.

        Returns:
            A scalar, with gradients.
        """
        values = self.values[:-1]
        return (values - (values.detach() + advantages)).square().mean()
