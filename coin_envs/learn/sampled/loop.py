"""The training loop: play a stretch, let each learner learn from it, and repeat."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from coin_envs._support.checks import check_bytes, check_int
from coin_envs._support.progress import progress_bar
from coin_envs.core.picks import pick_statistics
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.result import TrainResult
from coin_envs.learn.sampled.arena import Arena
from coin_envs.learn.sampled.ppo import Learner
from coin_envs.learn.sampled.settings import Settings
from coin_envs.policies.loading import as_policy
from coin_envs.policies.networks import ModulePolicy
from coin_envs.policies.protocol import Policy


def run(
    game: Rules,
    chosen: Settings,
    *,
    opponent: Any,
    steps: int | None,
    seed: int,
    device: Any,
    threads: int,
    progress: bool,
) -> TrainResult:
    """Train as `train` describes. `steps=None` means the algorithm's own default."""
    steps = check_int("steps", 2_000_000 if steps is None else steps, 1)
    blue = None if opponent is None else as_policy(opponent)
    check_memory(game, chosen)
    games = CoinGameBatch(chosen.num_envs, rules=game, device=device, threads=1)
    arena = Arena(games, blue, seed)
    generator = torch.Generator(arena.device).manual_seed(seed)
    with _torch_threads(threads), progress_bar("steps" if progress else None, steps) as advance:
        learners = [Learner(game, chosen, generator) for _ in range(2 if blue is None else 1)]
        start = time.perf_counter()
        history = list(_updates(arena, learners, game, chosen, steps, advance))
        seconds = time.perf_counter() - start
    players = [_policy(learner, game, seat) for seat, learner in enumerate(learners)]
    return TrainResult(
        red=players[0],
        blue=players[1] if blue is None else blue,
        history=history,
        rules=game,
        learners=PLAYERS[: len(learners)],
        settings=dict(vars(chosen)),
        seconds=seconds,
    )


def check_memory(rules: Rules, settings: Settings) -> None:
    """Refuse a stretch of play that is too large to keep."""
    length, inputs = min(settings.horizon, rules.max_steps), math.prod(rules.obs_shape)
    # Both players' float32 observations, one player's again when stacked, and the small fields.
    size = settings.num_envs * length * (12 * inputs + 128)
    check_bytes(f"{length} steps of {settings.num_envs:,} games", size, "lower num_envs or horizon")


def _updates(
    arena: Arena,
    learners: list[Learner],
    rules: Rules,
    settings: Settings,
    steps: int,
    advance: Callable[[int], None],
) -> Iterator[dict[str, float]]:
    """Play and learn until `steps` are done, and yield each update's row of the history."""
    # In units of the largest payoff, so that the same settings suit any scale of rewards.
    unit = float(np.abs(rules.payoffs).max()) or 1.0
    done = 0
    for first, length in _stretches(rules.max_steps, settings.horizon):
        if done >= steps:
            return
        if first == 0:
            arena.reset()
            for learner in learners:
                learner.forget()
        played = torch.stack([_step(arena, learners) for _ in range(length)])
        lr, count = settings.lr * (1 - done / steps), length * settings.num_envs
        row = {"steps": done + count, **_scores(played)}
        for seat, learner in enumerate(learners):
            figures = learner.learn(played[:, 0, seat] / unit, arena.obs[seat], lr)
            if not all(map(math.isfinite, figures.values())):
                raise ValueError(f"training diverged after {done:,} steps; lower lr or entropy")
            row |= {f"{PLAYERS[seat]}_{name}": value for name, value in figures.items()}
        advance(min(count, steps - done))
        done += count
        yield row


def _stretches(max_steps: int, horizon: int) -> Iterator[tuple[int, int]]:
    """The first step and length of each stretch: episode after episode, in near-equal parts."""
    parts = -(-max_steps // horizon)
    for count in itertools.count():
        first, end = ((count % parts + i) * max_steps // parts for i in (0, 1))
        yield first, end - first


def _step(arena: Arena, learners: list[Learner]) -> torch.Tensor:
    return arena.step([learner.act(arena.obs[seat]) for seat, learner in enumerate(learners)])


def _scores(played: torch.Tensor) -> dict[str, float]:
    """Each player's figures over a stretch, from `Arena.step`'s results (T, 3, 2, n)."""
    reward, own, other = played.mean((0, 3), dtype=torch.float64).numpy(force=True)
    speed, share = pick_statistics(own, other, 1)
    figures = {"reward_per_step": reward, "pick_speed": speed, "pick_own_color": share}
    return {
        f"{player}_{name}": float(values[seat])
        for name, values in figures.items()
        for seat, player in enumerate(PLAYERS)
    }


def _policy(learner: Learner, rules: Rules, seat: int) -> Policy:
    learner.optimizer.zero_grad()
    policy = ModulePolicy(learner.network.cpu().eval(), "logits").declared(rules, seat)
    policy.name = f"ppo_{PLAYERS[seat]}"
    return policy


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(check_int("threads", count, 1, 1024))
    try:
        yield
    finally:
        torch.set_num_threads(before)
