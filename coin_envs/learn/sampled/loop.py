"""The loop of every sampled learner: play a segment of all games, learn from it, and repeat."""

import itertools
import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from coin_envs._support.checks import check_bytes
from coin_envs._support.progress import progress_bar
from coin_envs.core.picks import pick_statistics
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.learn.sampled.arena import Arena, Segment
from coin_envs.learn.sampled.settings import Settings, ShapingSettings


class Learners(Protocol):
    """The one or two players that learn in a run.

    Attributes:
        networks: Each learner's network, red's first.
        scored_games: The games whose scores go into the history.
    """

    networks: list[nn.Module]
    scored_games: slice

    def start_episode(self) -> None:
        """Clear the networks' memories."""

    def act(self, obs: Tensor) -> Tensor:
        """Draw actions, int64 (learners, n), for both players' observations (2, n, inputs)."""

    def learn(self, segment: Segment, progress: float) -> list[dict[str, float]]:
        """Learn from the steps since the last call, and return figures for each learner.

        `progress` is the share of the run's steps that came before the segment.
        """


def play_and_learn(
    arena: Arena, learners: Learners, rules: Rules, *, horizon: int, steps: int, progress: bool
) -> list[dict[str, float]]:
    """Train for `steps`, with an update at least every `horizon` steps, and return the history."""
    # Rewards are divided by the largest payoff, so that the same settings suit any scale.
    unit = float(np.abs(rules.payoffs).max()) or 1.0
    history, done = [], 0
    with progress_bar("steps" if progress else None, steps) as advance, torch.no_grad():
        for first, length in _segments(rules.max_steps, horizon):
            if done >= steps:
                break
            if first == 0:
                arena.reset()
                learners.start_episode()
            actions, results = _play(arena, learners, length)
            segment = Segment(actions, results[:, 0] / unit, arena.obs)
            count = length * actions.shape[-1]
            row = {"steps": done + count, **_scores(results[..., learners.scored_games])}
            learned = learners.learn(segment, done / steps)
            for player, figures in zip(PLAYERS, learned, strict=False):
                weights = [w for network in learners.networks for w in network.parameters()]
                finite = all(w.isfinite().all() for w in weights)
                if not (finite and all(map(math.isfinite, figures.values()))):
                    raise ValueError(f"training diverged after {done:,} steps; lower lr or entropy")
                row |= {f"{player}_{name}": value for name, value in figures.items()}
            history.append(row)
            advance(min(count, steps - done))
            done += count
    return history


def check_memory(rules: Rules, settings: Settings | ShapingSettings) -> None:
    """Refuse a segment of play that is too large to keep."""
    length = min(settings.horizon, rules.max_steps)
    if isinstance(settings, ShapingSettings):  # both seats' activations and their gradients
        step_bytes = 2 * 16 * (16 * rules.grid_size + 2 * settings.hidden + 3 * settings.state_size)
    else:  # both players' float32 observations, one's again when stacked, and the small fields
        step_bytes = 12 * math.prod(rules.obs_shape) + 128
    size = settings.num_envs * length * step_bytes
    check_bytes(f"{length} steps of {settings.num_envs:,} games", size, "lower num_envs or horizon")


def _segments(max_steps: int, horizon: int) -> Iterator[tuple[int, int]]:
    """The first step and length of each segment: episode after episode, in near-equal parts."""
    parts = -(-max_steps // horizon)
    for count in itertools.count():
        first, end = ((count % parts + i) * max_steps // parts for i in (0, 1))
        yield first, end - first


def _play(arena: Arena, learners: Learners, length: int) -> tuple[Tensor, Tensor]:
    """The learners' actions (T, learners, n), and `Arena.step`'s results (T, 3, 2, n)."""
    actions, results = [], []
    for _ in range(length):
        actions.append(learners.act(arena.obs))
        results.append(arena.step(actions[-1]))
    return torch.stack(actions), torch.stack(results)


def _scores(results: Tensor) -> dict[str, float]:
    """Each player's figures over a segment, from `Arena.step`'s results (T, 3, 2, n)."""
    reward, own, other = results.mean((0, 3), dtype=torch.float64).numpy(force=True)
    speed, share = pick_statistics(own, other, 1)
    figures = {"reward_per_step": reward, "pick_speed": speed, "pick_own_color": share}
    return {
        f"{player}_{name}": float(values[seat])
        for name, values in figures.items()
        for seat, player in enumerate(PLAYERS)
    }
