"""LOQA: learning with opponent Q-learning awareness (Aghajohari et al., ICLR 2024).

Player 1 learns. It takes player 2 to choose by a softmax over its action values q, and steers
those values. With the discount g, the advantages A1 and A2, and player 2's actions b,

    c(t) = 1 - softmax(q)[b_t]                      q's entry for b_t is the return that followed
    S(0) = 0,   S(t + 1) = g k S(t) + c(t) A1(t)    a trace of my past advantages
    W(t) = A1(t) + beta g S(t) A2(t)                the weight on the gradient of log pi(a_t)

This is Advantage Alignment, but a step counts for less where player 2's choice was nearly certain.
"""

from typing import Any

import torch

from coin_envs.learn.sampled.trajectory import Trajectory


def loqa(play: Trajectory, settings: Any) -> torch.Tensor:
    """The loss for one step of Adam. `settings` has the run's settings as attributes."""
    g, k = settings.discount, settings.trace_decay
    advantages = play.advantages(g, settings.gae_lambda)
    mine, theirs = advantages.unbind(-1)

    # The softmax is of values in the game's own rewards, as in the authors' code.
    q, b = play.other_action_values, play.actions[..., 1:]
    values = play.values.detach()[:-1, :, 1:]
    returns = values + play.advantages(g, 1)[..., 1:]
    logits = play.largest_payoff * q.detach().scatter(-1, b, returns)
    c = 1 - logits.softmax(-1).gather(-1, b)[..., 0]

    # Use TD errors, not GAE: S(t) must not depend on actions from step t on.
    errors = play.advantages(g, 0)[..., 0]
    trace = torch.zeros_like(errors)
    for t in range(len(trace) - 1):
        trace[t + 1] = g * k * trace[t] + c[t] * errors[t]
    weight = mine + settings.beta * g * trace * theirs

    policy_loss = -(weight * play.taken_log_probs()).mean()
    bonus = settings.entropy_at(play.progress) * play.entropy()
    q_loss = (q.gather(-1, b) - (values + theirs[..., None])).square().mean()
    return policy_loss - bonus + play.value_loss(advantages) + q_loss
