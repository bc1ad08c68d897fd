"""The learned responder of `exploit`: a far-sighted PPO whose network knows the clock."""

import math

import torch
from torch import Tensor

from coin_envs._support.progress import progress_bar
from coin_envs.core.rules import Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.plan import Method, Plan
from coin_envs.learn.sampled.arena import Arena
from coin_envs.learn.sampled.features import OwnView
from coin_envs.learn.sampled.loop import SampledTrainer, check_memory
from coin_envs.learn.sampled.ppo import Ppo
from coin_envs.learn.sampled.shaping_network import ShapingNetwork
from coin_envs.learn.settings import PpoSettings
from coin_envs.learn.torch_state import torch_for_training
from coin_envs.policies.play.episodes import rollout
from coin_envs.policies.protocol import Policy

_SETTINGS = PpoSettings(horizon=64, minibatch=2048, discount=0.98, gae_lambda=0.6, entropy=0.02)
_CLOCK_PARTS = 25  # the clock is one-hot over at most this many parts of an episode
_LESSON_STEPS = 2048  # in each minibatch of imitation
_LESSON_BYTES = 2**28  # at most, for the observations to imitate


class ClockNetwork(ShapingNetwork):
    """A `ShapingNetwork` that also counts the steps, in the last number of its memory.

    Its value is 0 once the episode is over, so it learns that a last theft goes unpunished.
    """

    def __init__(self, rules: Rules, generator: torch.Generator) -> None:
        parts, sizes = min(rules.max_steps, _CLOCK_PARTS), (_SETTINGS.hidden, _SETTINGS.state_size)
        super().__init__(rules, generator, *sizes, rules.num_actions + 2, extra_inputs=parts + 2)
        self.parts, self.max_steps, self.actions = parts, rules.max_steps, rules.num_actions
        self.memory_size += 1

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
    check_memory(rules, _SETTINGS)
    plan = Plan(rules=rules, methods=(Method("ppo", _SETTINGS),), opponent=agent, steps=steps)
    games = CoinGameBatch(_SETTINGS.num_envs, rules=rules, threads=1)
    with torch_for_training(1), progress_bar("steps" if progress else None, steps) as advance:
        generator = torch.Generator().manual_seed(seed)
        network = ClockNetwork(rules, generator)
        _imitate(network, teacher, agent, rules, seat, steps // 8, seed, generator)
        learner = Ppo(network, seat, _SETTINGS, generator)
        trainer = SampledTrainer(plan, Arena(games, agent, seed, 1 - seat), [learner], generator)
        for done in range(trainer.updates):
            trainer.update()
            advance(min(trainer.count(done + 1), steps) - trainer.count(done))
        return learner.agents[seat].policy(trainer.weights()[0], rules, seat, "learned responder")


def _imitate(
    network: ClockNetwork,
    teacher: Policy,
    agent: Policy,
    rules: Rules,
    seat: int,
    steps: int,
    seed: int,
    generator: torch.Generator,
) -> None:
    """Fit the network to the teacher's actions in `steps` steps against the agent, seen twice."""
    kept = min(steps, _LESSON_BYTES // (12 * math.prod(rules.obs_shape))) // rules.max_steps
    if not kept:
        return
    pair = (agent, teacher) if seat else (teacher, agent)
    played = rollout(*pair, rules=rules, episodes=kept, seed=seed)
    obs = torch.tensor(played.obs[:, :-1, seat], dtype=torch.float32).transpose(0, 1)
    obs = OwnView(rules, seat)(obs.flatten(0, 1)).view(obs.shape)
    actions = torch.tensor(played.actions[:, :, seat]).T
    optimizer = torch.optim.Adam(network.parameters(), _SETTINGS.lr, fused=True)
    count = max(1, _LESSON_STEPS // rules.max_steps)
    for _ in range(2 * steps // (count * rules.max_steps)):
        chosen = torch.randint(kept, (count,), generator=generator)
        outputs, _ = network.unroll(obs[:, chosen], obs.new_zeros(count, network.memory_size))
        optimizer.zero_grad()
        # Smoothed targets leave every action some probability, for PPO to explore with.
        torch.nn.functional.cross_entropy(
            outputs[..., :-1].flatten(0, 1), actions[:, chosen].flatten(), label_smoothing=0.05
        ).backward()
        optimizer.step()
