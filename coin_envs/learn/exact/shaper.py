"""`exact_shaper`: shape a naive learner across that learner's own updates.

That is the question of M-FOS (Lu et al., 2022). In a *trial*, the shaper p1 stays as it is, and its
partner learns as `exact_naive` does, for K = `opponent_updates` updates:

    p2(k + 1) = the natural gradient step from p2(k), on the partner's return against p1

The shaper ascends its total over the trial, R1(p1, p2(0)) + ... + R1(p1, p2(K - 1)), and the
gradient passes through all of the partner's steps. It uses Adam: natural gradient steps swing back
and forth over the point at which the partner stops cooperating.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from coin_envs.learn.exact.updates import LOGIT_RANGE, direction
from coin_envs.learn.settings import ExactSettings, ShaperSettings
from coin_envs.solver.product import Product

_DECAYS = np.array([0.8, 0.95])[:, None, None]  # of Adam's two moments
_MOST_GIB = 3  # for the graph of one trial


def adam_step(
    game: Product,
    steps: int,
    settings: ShaperSettings,
    mine: np.ndarray,
    partner: np.ndarray,
    moments: np.ndarray,
    done: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the direction for the shaper's logits, and Adam's new moments (2, rows, actions)."""
    logits = torch.tensor(np.log(mine), dtype=torch.float32, requires_grad=True)
    totals, visits, _ = trial(game, steps, settings, logits.softmax(-1), partner)
    entropies = -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)[game.rows[0]]
    objective = totals[:, 0].sum() + settings.entropy * (visits * entropies).sum()
    gradient = torch.autograd.grad(objective, logits)[0].double().numpy()
    moments = _DECAYS * moments + (1 - _DECAYS) * np.array([gradient, gradient**2])
    mean, square = moments / (1 - _DECAYS ** (done + 1))
    slowdown = min(1, 3 * (1 - done / settings.updates))  # to 0 over the last third of the run
    return slowdown * mean / (np.sqrt(square) + 1e-12), moments


def trial(
    game: Product, steps: int, settings: ShaperSettings, mine: Any, partner: np.ndarray
) -> tuple[Tensor, Tensor, np.ndarray]:
    """Return both players' totals (K, 2), the visits to each state, and the partner at the end."""
    start, chance, rewards, slip = (
        torch.tensor(each).float() for each in (game.start, game.chance, game.rewards, game.slip)
    )
    rows, moved, source, target = (
        torch.tensor(each).long()
        for each in (game.rows, game.moved.ravel(), game.source, game.target)
    )
    lead = torch.as_tensor(mine).float()[rows[0]] @ slip  # the shaper's moves in each state
    logits = torch.tensor(partner).log().clamp(min=-LOGIT_RANGE).float()
    totals, all_visits = [], torch.zeros_like(start)
    for _ in range(settings.opponent_updates):
        joint = (lead[:, :, None] * (logits.softmax(-1)[rows[1]] @ slip)[:, None]).flatten(1)
        # Forward: the probability of each state at each step, and of each afterstate in all.
        mass, reached = [start], torch.zeros(len(rewards))
        for t in range(steps):
            after = _sums((mass[t][:, None] * joint).flatten(), moved, len(rewards))
            mass.append(_sums(after.index_select(0, source) * chance, target, len(start)))
            reached = reached + after
        # Backward: the partner's values of each pair of moves, weighted by those probabilities.
        value, weighted = torch.zeros_like(start), torch.zeros_like(joint)
        for t in reversed(range(steps)):
            later = settings.discount * chance * value.index_select(0, target)
            q = rewards[:, 1].index_add(0, source, later).index_select(0, moved).view_as(joint)
            value = (joint * q).sum(1)
            weighted = weighted + mass[t][:, None] * q
        gains = (lead[:, :, None] * weighted.view(game.moved.shape)).sum(1) @ slip.T
        visits = torch.stack(mass[:steps]).sum(0)
        row_visits, row_gains = (_sums(each, rows[1], len(logits)) for each in (visits, gains))
        step = direction(logits.log_softmax(-1), row_visits, row_gains, ExactSettings.entropy)
        logits = logits + settings.opponent_lr * step
        totals.append(reached @ rewards)
        all_visits = all_visits + visits.detach()
    return torch.stack(totals), all_visits, logits.detach().double().softmax(-1).numpy()


def check_trial(game: Product, steps: int, settings: ShaperSettings) -> None:
    """Refuse a trial whose graph would not fit in memory."""
    size = settings.opponent_updates * steps * 12 * (game.moved.size + len(game.source))
    if size > _MOST_GIB * 2**30:
        raise ValueError(
            f"a trial of exact_shaper would need {size / 2**30:,.1f} GiB, and the limit is "
            f"{_MOST_GIB} GiB; lower opponent_updates, max_steps or grid_size"
        )


def _sums(values: Tensor, index: Tensor, size: int) -> Tensor:
    """Add up `values` by their `index`, which is below `size`."""
    return values.new_zeros(size, *values.shape[1:]).index_add(0, index, values)
