"""The learned responder of `exploit`: a far-sighted PPO whose network knows the clock."""

import math

import torch
from torch import Tensor

from coin_envs.core.rules import Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.learn.sampled.arena import Arena
from coin_envs.learn.sampled.loop import check_memory, play_and_learn
from coin_envs.learn.sampled.ppo import IndependentLearners, Learner
from coin_envs.learn.sampled.running import policy_of
from coin_envs.learn.sampled.settings import Settings
from coin_envs.learn.sampled.shaping_network import ShapingNetwork
from coin_envs.learn.torch_state import plain_torch
from coin_envs.policies.play.episodes import rollout
from coin_envs.policies.protocol import Policy

_SETTINGS = Settings(horizon=64, minibatch=2048, discount=0.98, gae_lambda=0.6, entropy=0.02)
_CLOCK_PARTS = 25  # the clock is one-hot over at most this many parts of an episode
_LESSON_STEPS = 2048  # in each minibatch of imitation
_LESSON_BYTES = 2**28  # at most, for the observations to imitate


class ClockNetwork(ShapingNetwork):
    """A `ShapingNetwork` that also counts the steps, in the last number of its memory.

    Its value is 0 once the episode is over, so it learns that a last theft goes unpunished.
    """

    def __init__(self, rules: Rules, player: int, generator: torch.Generator) -> None:
        parts = min(rules.max_steps, _CLOCK_PARTS)
        sizes = {"hidden": _SETTINGS.hidden, "state_size": 16, "outputs": rules.num_actions + 2}
        super().__init__(rules, player, generator, extra_inputs=parts + 2, **sizes)
        self.parts, self.max_steps = parts, rules.max_steps
        self.memory_size += 1

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        logits, _, memory = self.unroll(obs.flatten(1)[None], memory)
        return logits[0], memory

    def unroll(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits (T, n, actions), values (T, n) and the last memory, for obs (T, n, inputs)."""
        t = memory[:, -1:] + torch.arange(len(obs))[:, None, None]
        left = (self.max_steps - t).clamp(min=0)
        part = ((t + 0.5) * (self.parts / self.max_steps)).floor() == torch.arange(self.parts)
        clock = torch.cat([0.5 * part.to(t.dtype), left / self.max_steps, 0.7**left], -1)
        outputs, memory = self.outputs(obs, memory[:, :-1], clock)
        # The value is a reward for each step that is left, and a part that depends on the board.
        logits, per_step, near = outputs.split([self.actions, 1, 1], -1)
        steps_left = (1 - _SETTINGS.discount**left) / (1 - _SETTINGS.discount)
        values = 0.2 * steps_left * per_step + left.clamp(max=1) * near
        return logits, values[..., 0], torch.cat([memory, t[-1] + 1], -1)


def train_responder(
    agent: Policy, teacher: Policy, rules: Rules, seat: int, steps: int, seed: int, progress: bool
) -> Policy:
    """Train a player for `seat` against `agent`, for about `steps` steps.

    It starts by imitating `teacher`. A learner that starts from nothing grabs every coin, is
    punished from the first steps on, and seldom finds out what restraint would have earned.
    """
    check_memory(rules, _SETTINGS)
    generator = torch.Generator().manual_seed(seed)
    games = CoinGameBatch(_SETTINGS.num_envs, rules=rules, threads=1)
    with plain_torch(1):
        network = ClockNetwork(rules, seat, generator)
        _imitate(network, teacher, agent, rules, seat, steps // 8, seed, generator)
        arena = Arena(games, agent, seed, 1 - seat)
        learners = IndependentLearners({seat: Learner(network, _SETTINGS, generator)})
        horizon = _SETTINGS.horizon
        play_and_learn(arena, learners, rules, horizon=horizon, steps=steps, progress=progress)
    return policy_of(network, rules, seat, "learned responder")


@torch.enable_grad()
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
    obs = torch.tensor(played.obs[:, :-1, seat], dtype=torch.float32).flatten(2).transpose(0, 1)
    actions = torch.tensor(played.actions[:, :, seat]).T
    optimizer = torch.optim.Adam(network.parameters(), _SETTINGS.lr, fused=True)
    count = max(1, _LESSON_STEPS // rules.max_steps)
    for _ in range(2 * steps // (count * rules.max_steps)):
        chosen = torch.randint(kept, (count,), generator=generator)
        logits = network.unroll(obs[:, chosen], obs.new_zeros(count, network.memory_size))[0]
        optimizer.zero_grad()
        # Smoothed targets leave every action some probability, for PPO to explore with.
        torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), actions[:, chosen].flatten(), label_smoothing=0.05
        ).backward()
        optimizer.step()
