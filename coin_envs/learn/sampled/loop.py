"""The loop of every sampled learner: play a segment of all games, learn from it, and repeat."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import torch
from torch import Tensor

from coin_envs._support.checks import check_bytes
from coin_envs.core.picks import pick_statistics
from coin_envs.core.rules import SEATS, Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.plan import Plan, Row, Weights
from coin_envs.learn.rewards import Inequity
from coin_envs.learn.sampled.adalign import adalign
from coin_envs.learn.sampled.arena import Arena, Segment, from_each_seat
from coin_envs.learn.sampled.event_network import EventNetwork
from coin_envs.learn.sampled.loqa import loqa
from coin_envs.learn.sampled.networks import Agent, new_network
from coin_envs.learn.sampled.ppo import Ppo
from coin_envs.learn.sampled.shaping import Shaping
from coin_envs.learn.settings import PpoSettings, SampledSettings
from coin_envs.learn.torch_state import seeded
from coin_envs.policies.protocol import Policy

_UPDATES = {"adalign": adalign, "loqa": loqa}


class Learner(Protocol):
    """An algorithm that plays some seats. The loop calls it without gradients."""

    @property
    def agents(self) -> Mapping[int, Agent]:
        """The agent in each of its seats."""

    @property
    def scored_games(self) -> slice:
        """The games whose scores go into the history."""

    def start_episode(self) -> None:
        """Clear the networks' memories."""

    def act(self, obs: Tensor) -> Tensor:
        """Draw its seats' actions, int64 (seats, n), for all observations (P, n, *obs_shape)."""

    def learn(self, segment: Segment, progress: float) -> list[Row]:
        """Learn from the steps since the last call, and return figures for each of its seats.

        `progress` is the share of the run's steps that came before the segment.
        """


class SampledTrainer:
    """A run of sampled learners, as `plan.Trainer` describes it."""

    def __init__(
        self, plan: Plan, arena: Arena, learners: Sequence[Learner], generator: torch.Generator
    ) -> None:
        self.plan, self.arena, self.learners, self.generator = plan, arena, learners, generator
        self._agents = {seat: agent for each in learners for seat, agent in each.agents.items()}
        self._distinct = list(dict.fromkeys(self._agents.values()))
        self._steps, self._settings = plan.steps or 0, plan.methods[0].settings
        # An episode is cut into this many segments, of nearly equal length.
        self._length = min(self._settings.restart_every, plan.rules.max_steps)
        self._parts = -(-self._length // self._settings.horizon)
        steps_each = -(-self._steps // self._settings.num_envs)
        self.updates, self.done = -(-steps_each * self._parts // self._length), 0
        self._lead: Any = 0
        users = [plan.reward, *(f for m in plan.methods for f in (m.update, m.settings.network))]
        self._runs_user_code = any(map(callable, users))

    @classmethod
    def of(cls, plan: Plan) -> "SampledTrainer":
        """Set up the games and the learners of a plan."""
        for method in plan.methods:
            check_memory(plan.rules, method.settings)
        count = plan.methods[0].settings.num_envs
        games = CoinGameBatch(count, rules=plan.rules, device=plan.device, threads=1)
        arena = Arena(games, plan.opponent, plan.seed)
        generator = torch.Generator(arena.device).manual_seed(plan.seed)
        learners: list[Learner] = []
        learning = range(len(plan.learners))
        # Of two methods, the first plays red, and the second all other seats.
        groups = [learning] if len(plan.methods) == 1 else [learning[:1], learning[1:]]
        for seats, method in zip(groups, plan.methods, strict=True):
            settings = method.settings
            if isinstance(settings, PpoSettings):
                for seat in seats:
                    network = new_network(
                        plan.rules, settings, plan.rules.num_actions + 1, generator
                    )
                    learners.append(Ppo(network, seat, settings, generator))
            else:
                update = _UPDATES[method.name] if method.update is None else method.update
                learners.append(Shaping(plan, seats, settings, update, generator))
        return cls(plan, arena, learners, generator)

    def count(self, updates: int) -> int:
        return updates * self._length // self._parts * self._settings.num_envs

    def update(self) -> list[Row]:
        before, after = self.count(self.done), self.count(self.done + 1)
        chance = seeded(self.generator.device, self.plan.seed, self.done)
        with torch.no_grad(), chance if self._runs_user_code else nullcontext():
            segment = self._play((after - before) // self._settings.num_envs)
            row = {"steps": after, **_scores(segment, self.learners[0].scored_games)}
            try:
                figures = self._learn(segment, before / self._steps)
            except FloatingPointError:
                advice = "lower lr or entropy" + self._runs_user_code * ", or check your own code"
                raise ValueError(f"training diverged after {before:,} steps; {advice}") from None
        if taken := sorted(figures.keys() & row.keys()):
            raise ValueError(f"the history already has {taken[0]}; log it under another name")
        self.done += 1
        return [row | figures]

    def weights(self) -> list[Weights]:
        return [agent.weights() for agent in self._agents.values()]

    def policies(self, weights: list[Weights]) -> list[Policy]:
        return [
            agent.policy(each, self.plan.rules, seat, self.plan.policy_name(seat))
            for (seat, agent), each in zip(self._agents.items(), weights, strict=True)
        ]

    def state(self) -> Any:
        if self.done % self._parts:  # the games and all memories would have to be stored too
            return None
        agents = [agent.state() for agent in self._distinct]
        return {"done": self.done, "chance": self.generator.get_state().numpy(), "agents": agents}

    def restore(self, state: Any) -> None:
        self.done = state["done"]
        self.generator.set_state(torch.tensor(state["chance"]))
        for agent, each in zip(self._distinct, state["agents"], strict=True):
            agent.restore(each)

    def _play(self, length: int) -> Segment:
        episode, part = divmod(self.done, self._parts)
        if part == 0:
            self.arena.start(episode)
            self._lead = 0
            for learner in self.learners:
                learner.start_episode()
        obs, steps = [self.arena.obs], []
        # Inference mode is quicker, but a user's network might keep one of its tensors.
        with nullcontext() if self._runs_user_code else torch.inference_mode():
            for _ in range(length):
                steps.append(
                    self.arena.step(torch.cat([each.act(obs[-1]) for each in self.learners]))
                )
                obs.append(self.arena.obs)
        return Segment(torch.stack(obs), *map(torch.stack, zip(*steps, strict=True)))

    def _learn(self, segment: Segment, progress: float) -> Row:
        """Let all learn, and return their figures. Raise `FloatingPointError` if one diverged."""
        shaped = segment._replace(rewards=self._shaped(segment.rewards) / self.plan.largest_payoff)
        rows = [row for learner in self.learners for row in learner.learn(shaped, progress)]
        self._train_guessers(segment, progress)
        sums = [each.sum() for agent in self._distinct for each in agent.parameters]
        if not torch.stack(sums).isfinite().all():
            raise FloatingPointError
        return {
            f"{SEATS[seat]}_{name}": value
            for seat, row in zip(self._agents, rows, strict=True)
            for name, value in row.items()
        }

    def _train_guessers(self, segment: Segment, progress: float) -> None:
        """Show each guesser its seats' observations, and events from the game's own rewards."""
        obs, outcomes = (
            segment.obs.flatten(1, 2),
            (segment.rewards, segment.took_own, segment.took_other),
        )
        for agent in self._distinct:
            if not isinstance(agent.network, EventNetwork):
                continue
            seats = [seat for seat, each in self._agents.items() if each is agent]
            rows = slice(*(self._settings.num_envs * seat for seat in (seats[0], seats[-1] + 1)))
            events = agent.network.events(*(from_each_seat(each)[:, rows] for each in outcomes))
            agent.train_guesser(obs[:, rows], events, progress, self.generator)

    def _shaped(self, rewards: Tensor) -> Tensor:
        """The rewards (T, P, n) that are learned from."""
        reward = self.plan.reward
        if reward is None:
            return rewards
        if isinstance(reward, Inequity):  # its trace runs on through the segments of an episode
            shaped, self._lead = reward.continued(rewards, self._lead)
        else:
            shaped = reward(rewards)
        if (got := getattr(shaped, "shape", None)) != rewards.shape:
            got = type(shaped).__name__ if got is None else tuple(got)
            raise ValueError(f"reward must return the shape {tuple(rewards.shape)}, and gave {got}")
        return torch.as_tensor(shaped).to(rewards)


def check_memory(rules: Rules, settings: SampledSettings) -> None:
    """Refuse a segment of play that is too large to keep."""
    length = min(settings.horizon, settings.restart_every, rules.max_steps)
    seat_bytes = 12 * math.prod(rules.obs_shape)  # float32 observations, and two copies of them
    if not isinstance(settings, PpoSettings):  # and all activations, with their gradients
        width = settings.hidden * (8 if settings.network == "gru" else 4) + 3 * settings.state_size
        seat_bytes += 16 * width
    size = settings.num_envs * (length + 1) * rules.players * (seat_bytes + 64)
    check_bytes(f"{length} steps of {settings.num_envs:,} games", size, "lower num_envs or horizon")


def _scores(segment: Segment, games: slice) -> Row:
    """Each player's figures over some games of a segment."""
    reward, own, other = (
        each[..., games].mean((0, 2), dtype=torch.float64).numpy(force=True)
        for each in (segment.rewards, segment.took_own, segment.took_other)
    )
    speed, share = pick_statistics(own, other, 1)
    figures = {"reward_per_step": reward, "pick_speed": speed, "pick_own_color": share}
    return {
        f"{player}_{name}": float(values[seat])
        for name, values in figures.items()
        for seat, player in enumerate(SEATS[: len(reward)])
    }
