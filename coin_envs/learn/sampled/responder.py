"""The learned responder of `exploit`: a far-sighted PPO whose network knows the clock."""

import dataclasses
import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from coin_envs._support.progress import progress_bar
from coin_envs.core.rules import Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.plan import Method, Plan
from coin_envs.learn.sampled.arena import Arena, OwnView
from coin_envs.learn.sampled.event_network import EventNetwork
from coin_envs.learn.sampled.loop import SampledTrainer, check_memory
from coin_envs.learn.sampled.networks import Agent, memory_size, unroll
from coin_envs.learn.sampled.ppo import Ppo
from coin_envs.learn.settings import PpoSettings
from coin_envs.learn.torch_state import torch_for_training
from coin_envs.policies.play.episodes import rollout
from coin_envs.policies.protocol import Policy

_SETTINGS = PpoSettings(
    optimizer="soap",
    horizon=64,
    epochs=2,
    minibatch=2048,
    discount=0.98,
    gae_lambda=0.6,
    entropy=0.02,
)
_FEWEST_EPISODES = 8  # in turn; where episodes are long, fewer games are played side by side
_CLOCK_PARTS = 25  # the clock is one-hot over at most this many parts of an episode
_LESSON_STEPS = 2048  # in each minibatch of imitation
_LESSON_BYTES = 2**28  # at most, for the observations to imitate


class ClockNetwork(EventNetwork):
    """An `EventNetwork` that also counts the steps, in the last number of its memory.

    Its value is 0 once the episode is over, so it learns that a last theft goes unpunished.
    """

    def __init__(self, rules: Rules, generator: torch.Generator) -> None:
        parts, sizes = min(rules.max_steps, _CLOCK_PARTS), (_SETTINGS.hidden, _SETTINGS.state_size)
        super().__init__(rules, generator, *sizes, rules.num_actions + 2, extra_inputs=parts + 2)
        self.parts, self.max_steps, self.actions = parts, rules.max_steps, rules.num_actions
        self.memory_size += 1

    @staticmethod
    def events(rewards: Tensor, took_own: Tensor, took_other: Tensor) -> Tensor:
        """The picks, since an agent may tell apart two thefts whose rewards have equal signs."""
        return torch.cat([took_own, took_other], -1)

    def unroll(self, obs: Tensor, memory: Tensor, *extra: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the value, (T, n, actions + 1), and the last memory."""
        t = memory[:, -1:] + torch.arange(len(obs))[:, None, None]
        left = (self.max_steps - t).clamp(min=0)
        part = ((t + 0.5) * (self.parts / self.max_steps)).floor() == torch.arange(self.parts)
        clock = torch.cat([0.5 * part.to(t.dtype), left / self.max_steps, 0.7**left], -1)
        outputs, memory = super().unroll(obs, memory[:, :-1], clock)
        # The value is a reward for each step that is left, and a part that depends on the board.
        logits, per_step, near = outputs.split([self.actions, 1, 1], -1)
        steps_left = (1 - _SETTINGS.discount**left) / (1 - _SETTINGS.discount)
        values = 0.2 * steps_left * per_step + left.clamp(max=1) * near
        return torch.cat([logits, values], -1), torch.cat([memory, t[-1] + 1], -1)


def train_responder(
    agent: Policy, teacher: Policy, rules: Rules, seat: int, steps: int, seed: int, progress: bool
) -> Policy:
    """Train a player for `seat` against `agent`, for about `steps` steps.

    It starts by imitating `teacher`. A learner that starts from nothing grabs every coin, is
    punished from the first steps on, and seldom finds out what restraint would have earned.
    """
    count = min(max(steps // (_FEWEST_EPISODES * rules.max_steps), 1), _SETTINGS.num_envs)
    settings = dataclasses.replace(_SETTINGS, num_envs=count, restart_every=rules.max_steps)
    check_memory(rules, settings)
    plan = Plan(rules=rules, methods=(Method("ppo", settings),), opponent=agent, steps=steps)
    games = CoinGameBatch(count, rules=rules, threads=1)
    with torch_for_training(1), progress_bar("steps" if progress else None, steps) as advance:
        generator = torch.Generator().manual_seed(seed)
        learner = Ppo(ClockNetwork(rules, generator), seat, settings, generator)
        _imitate(learner.agents[seat], teacher, agent, rules, seat, steps // 8, seed, generator)
        trainer = SampledTrainer(plan, Arena(games, agent, seed, seat), [learner], generator)
        for done in range(trainer.updates):
            trainer.update()
            advance(min(trainer.count(done + 1), steps) - trainer.count(done))
        return learner.agents[seat].policy(trainer.weights()[0], rules, seat, "learned responder")


def _imitate(
    student: Agent,
    teacher: Policy,
    agent: Policy,
    rules: Rules,
    seat: int,
    steps: int,
    seed: int,
    generator: torch.Generator,
) -> None:
    """Fit the student to the teacher's actions in `steps` steps against the agent, seen twice."""
    kept = min(steps, _LESSON_BYTES // (12 * math.prod(rules.obs_shape))) // rules.max_steps
    if not kept:
        return
    pair = (agent, teacher) if seat else (teacher, agent)
    played = rollout(*pair, rules=rules, episodes=kept, seed=seed)
    obs = torch.tensor(played.obs[:, :, seat], dtype=torch.float32).transpose(0, 1)
    obs = OwnView(rules, seat)(obs.flatten(0, 1)).view(obs.shape)
    actions = torch.tensor(played.actions[:, :, seat]).T
    outcomes = (played.rewards, played.took_own, played.took_other)
    events = ClockNetwork.events(
        *(torch.tensor(each).transpose(0, 1).roll(-seat, -1) for each in outcomes)
    )
    count = max(1, _LESSON_STEPS // rules.max_steps)
    for _ in range(2 * steps // (count * rules.max_steps)):
        chosen = torch.randint(kept, (count,), generator=generator)
        student.train_guesser(obs[:, chosen], events[:, chosen], 0, generator)
        memory = obs.new_zeros(count, memory_size(student.network))
        logits = unroll(student.network, obs[:-1, chosen], memory)[..., :-1].flatten(0, 1)
        # Smoothed targets leave every action some probability, for PPO to explore with.
        loss = cross_entropy(logits, actions[:, chosen].flatten(), label_smoothing=0.05)
        student.descend(loss, 2 * _SETTINGS.lr)
