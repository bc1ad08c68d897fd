"""Advantage Alignment (Duque et al., ICLR 2025). Copy this file to try an update of your own.

Player 1 learns, and player 2 is its opponent. With the discount g and their advantages A1 and A2,

    S(0) = 0,   S(t + 1) = g k S(t) + A1(t)         a trace of my past advantages
    W(t) = A1(t) + beta g S(t) A2(t)                the weight on the gradient of log pi(a_t)

So I help the other player after things went well for me, and hurt it after they went badly.
With beta = 0 this is a plain, selfish actor-critic.
"""

from typing import Any

import torch

from coin_envs.learn.sampled.trajectory import Trajectory


def adalign(play: Trajectory, settings: Any) -> torch.Tensor:
    """The loss for one step of Adam. `settings` has the run's settings as attributes."""
    g, k = settings.discount, settings.trace_decay
    advantages = play.advantages(g, settings.gae_lambda)
    mine, theirs = advantages.unbind(-1)

    # Use TD errors, not GAE: S(t) must not depend on actions from step t on.
    errors = play.advantages(g, 0)[..., 0]
    trace = torch.zeros_like(errors)
    for t in range(len(trace) - 1):
        trace[t + 1] = g * k * trace[t] + errors[t]
    weight = mine + settings.beta * g * trace * theirs

    policy_loss = -(weight * play.taken_log_probs()).mean()
    bonus = settings.entropy_at(play.progress) * play.entropy()
    return policy_loss - bonus + play.value_loss(advantages)
