"""LOQA: learning with opponent Q-learning awareness (Aghajohari et al., ICLR 2024).

Player 1 learns. It takes player 2 to choose by a softmax over its action values q, and steers
those values. With player 2's actions b, and g, A1, A2 and D as in `adalign.py`,

    c(t) = 1 - softmax(q)[b_t]                      q's entry for b_t is the return that followed
    S(0) = 0,   S(t + 1) = g k S(t) + c(t) D(t)     a trace of my gains
    W(t) = A1(t) + (goodwill + beta g S(t)) A2(t)   the weight on the gradient of log pi(a_t)

This is Advantage Alignment, but a step counts for less where player 2's choice was nearly certain.
With more players, each of the others has its own c, S and term in W.
"""

from typing import Any

import torch

from coin_envs.learn.sampled.trajectory import Trajectory


def loqa(play: Trajectory, settings: Any) -> torch.Tensor:
    """The loss for one step of the optimizer. `settings` has the run's settings as attributes."""
    g, k = settings.discount, settings.trace_decay
    advantages = play.advantages(g, settings.gae_lambda)
    mine, theirs = advantages[..., 0], advantages[..., 1:]

    # The softmax is of values in the game's own rewards, as in the authors' code.
    q, b = play.other_action_values.reshape(*theirs.shape, -1), play.actions[..., 1:, None]
    values = play.values.detach()[:-1, :, 1:]
    returns = values + play.advantages(g, 1)[..., 1:]
    logits = play.largest_payoff * q.detach().scatter(-1, b, returns[..., None])
    c = 1 - logits.softmax(-1).gather(-1, b)[..., 0]

    # Use TD errors, not GAE: S(t) must not depend on actions from step t on.
    gains = play.advantages(g, 0)[..., 0] - play.taken_advantages()
    trace = play.trace(c * gains[..., None], g * k)
    care = settings.goodwill_at(play.progress) + settings.beta * g * trace
    weight = mine + (care * theirs).sum(-1)

    policy_loss = -(weight * play.taken_log_probs()).mean()
    bonus = settings.entropy_at(play.progress) * play.entropy()
    q_loss = (q.gather(-1, b)[..., 0] - (values + theirs)).square().mean()
    return policy_loss - bonus + play.value_loss(advantages) + gains.square().mean() + q_loss
