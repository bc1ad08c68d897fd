"""Set up a sampled algorithm's games and learners, run the loop, and wrap up the result."""

import time
from typing import Any

import torch
from torch import nn

from coin_envs._support.checks import check_int
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.result import TrainResult
from coin_envs.learn.sampled.adalign import adalign
from coin_envs.learn.sampled.arena import Arena
from coin_envs.learn.sampled.loop import Learners, check_memory, play_and_learn
from coin_envs.learn.sampled.loqa import loqa
from coin_envs.learn.sampled.networks import new_network
from coin_envs.learn.sampled.ppo import IndependentLearners, Learner
from coin_envs.learn.sampled.self_play import SelfPlay, Update
from coin_envs.learn.sampled.settings import Settings, ShapingSettings
from coin_envs.learn.torch_state import plain_torch
from coin_envs.policies.networks import ModulePolicy
from coin_envs.policies.protocol import Policy, name_of

UPDATES: dict[str, Update] = {"adalign": adalign, "loqa": loqa}


def run(
    rules: Rules,
    settings: Settings | ShapingSettings,
    *,
    algorithm: str | Update,
    opponent: Policy | None,
    steps: int | None,
    seed: int,
    device: Any,
    threads: int,
    progress: bool,
) -> TrainResult:
    """Train as `train` describes. `steps=None` means the algorithm's own default."""
    steps = check_int("steps", settings.default_steps if steps is None else steps, 1)
    named = getattr(algorithm, "func", algorithm)  # a `functools.partial` has no name of its own
    name = named if isinstance(named, str) else name_of(named)
    if opponent is not None and isinstance(settings, ShapingSettings):
        raise ValueError(
            f"{name} learns by self-play, and takes no opponent; against a fixed one, use "
            "algorithm='ppo' or exploit"
        )
    check_memory(rules, settings)
    games = CoinGameBatch(settings.num_envs, rules=rules, device=device, threads=1)
    arena = Arena(games, opponent, seed)
    generator = torch.Generator(arena.device).manual_seed(seed)
    with plain_torch(check_int("threads", threads, 1, 1024)):
        learners: Learners
        if isinstance(settings, ShapingSettings):
            update = UPDATES[algorithm] if isinstance(algorithm, str) else algorithm
            learners = SelfPlay(rules, settings, generator, update)
        else:
            learners = IndependentLearners(
                {
                    seat: Learner(new_network(rules, settings, generator), settings, generator)
                    for seat in range(2 if opponent is None else 1)
                }
            )
        start = time.perf_counter()
        history = play_and_learn(
            arena, learners, rules, horizon=settings.horizon, steps=steps, progress=progress
        )
        if isinstance(learners, SelfPlay):
            learners.finish()
        seconds = time.perf_counter() - start
    players = [
        policy_of(network, rules, seat, f"{name}_{PLAYERS[seat]}")
        for seat, network in enumerate(learners.networks)
    ]
    return TrainResult(
        red=players[0],
        blue=players[1] if opponent is None else opponent,
        history=history,
        rules=rules,
        learners=PLAYERS[: len(players)],
        settings=dict(vars(settings)),
        seconds=seconds,
        algorithm=name,
    )


def policy_of(network: nn.Module, rules: Rules, seat: int, name: str) -> Policy:
    """A trained network as a policy on the CPU, which carries its rules and its seat."""
    network.zero_grad()
    policy = ModulePolicy(network.cpu().eval(), "logits").declared(rules, seat)
    policy.name = name
    return policy
