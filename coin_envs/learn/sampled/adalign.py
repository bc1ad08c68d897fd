"""Advantage Alignment (Duque et al., ICLR 2025). Copy this file to try an update of your own.

Player 1 learns. With the discount g, its advantage A1 and the sum A2 of the other players',

    D(t) = A1(t) - E[A1(t) | my action]             what I gained through no choice of mine
    S(0) = 0,   S(t + 1) = g k S(t) + D(t)          a trace of those gains
    W(t) = A1(t) + (goodwill + beta g S(t)) A2(t)   the weight on the gradient of log pi(a_t)

So I help the others after things went well for me, and hurt them after they went badly. The paper
has no goodwill, and traces A1 itself. With goodwill = beta = 0 this is a selfish actor-critic.
"""

from typing import Any

import torch

from coin_envs.learn.sampled.trajectory import Trajectory


def adalign(play: Trajectory, settings: Any) -> torch.Tensor:
    """The loss for one step of the optimizer. `settings` has the run's settings as attributes."""
    g, k = settings.discount, settings.trace_decay
    advantages = play.advantages(g, settings.gae_lambda)
    mine, theirs = advantages[..., 0], advantages[..., 1:].sum(-1)

    # Use TD errors, not GAE: S(t) must not depend on actions from step t on.
    gains = play.advantages(g, 0)[..., 0] - play.taken_advantages()
    care = settings.goodwill_at(play.progress) + settings.beta * g * play.trace(gains, g * k)
    weight = mine + care * theirs

    policy_loss = -(weight * play.taken_log_probs()).mean()
    bonus = settings.entropy_at(play.progress) * play.entropy()
    return policy_loss - bonus + play.value_loss(advantages) + gains.square().mean()
