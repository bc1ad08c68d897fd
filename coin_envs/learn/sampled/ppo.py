"""PPO (Schulman et al., 2017), with each learner out for its own reward.

With the advantages A, scaled to mean 0 and deviation 1, and the ratio r = pi(a) / pi_old(a), the
loss of a minibatch is the mean of

    -min(r A, clamp(r, 1 - clip, 1 + clip) A) + (V - return)^2 / 2 - entropy * H(pi)
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from coin_envs.analysis.advantages import advantages
from coin_envs.learn.plan import Row
from coin_envs.learn.sampled.arena import Segment, draw_actions
from coin_envs.learn.sampled.networks import Agent, memory_size, step, unroll
from coin_envs.learn.settings import PpoSettings

_VALUE_WEIGHT = 0.5


class Samples(NamedTuple):
    """T steps of n games: `obs` is (T, n, *obs_shape), and the rest are (T, n)."""

    obs: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class Ppo:
    """PPO in one seat, as `loop.Learner` describes it. The network's last output is the value."""

    scored_games = slice(None)

    def __init__(
        self, network: nn.Module, seat: int, settings: PpoSettings, generator: torch.Generator
    ) -> None:
        self.network, self.seat, self.settings, self.generator = network, seat, settings, generator
        self.agents = {seat: Agent(network, settings)}

    def start_episode(self) -> None:
        shape, device = (self.settings.num_envs, memory_size(self.network)), self.generator.device
        self._memory = self._first_memory = torch.zeros(shape, device=device)
        self._seen: list[tuple[Tensor, Tensor]] = []

    def act(self, obs: Tensor) -> Tensor:
        outputs, self._memory = step(self.network, obs[self.seat], self._memory)
        log_probs = outputs[:, :-1].log_softmax(-1)
        actions = draw_actions(log_probs, self.generator)
        self._seen.append((_taken(log_probs, actions), outputs[:, -1].clone()))
        return actions[None]

    def learn(self, segment: Segment, progress: float) -> list[Row]:
        samples, lr = self._samples(segment), self.settings.lr * (1 - progress)
        self.network.train()
        figures = [
            self._descend(*minibatch, lr)
            for _ in range(self.settings.epochs)
            for minibatch in self._minibatches(samples)
        ]
        self.network.eval()
        self._seen, self._first_memory = [], self._memory.clone()
        entropy, value_loss = torch.stack(figures).mean(0).tolist()
        return [{"entropy": entropy, "value_loss": value_loss}]

    def _samples(self, segment: Segment) -> Samples:
        obs, last_obs = segment.obs[:-1, self.seat], segment.obs[-1, self.seat]
        log_probs, values = map(torch.stack, zip(*self._seen, strict=True))
        # An episode is truncated, and no observation shows the clock. So the last board is worth
        # its value, also at an episode's end: counting 0 would give equal boards two targets.
        last_value = step(self.network, last_obs, self._memory)[0][:, -1]
        gains = advantages(
            segment.rewards[:, self.seat],
            torch.cat([values, last_value[None]]),
            self.settings.discount,
            self.settings.gae_lambda,
        )
        scaled = (gains - gains.mean()) / (gains.std(correction=0) + 1e-8)
        actions = segment.actions[:, self.seat]
        return Samples(obs, actions, log_probs, scaled, gains + values)

    def _minibatches(self, samples: Samples) -> Iterator[tuple[Samples, Tensor]]:
        """Shuffled sequences, each with the memory at its start."""
        memory = self._first_memory
        if not memory_size(self.network):  # then each step is a sequence of its own
            memory = memory.repeat(len(samples.obs), 1)
            samples = Samples._make(each.flatten(0, 1)[None] for each in samples)
        length, count = samples.actions.shape
        order = torch.randperm(count, generator=self.generator, device=memory.device)
        parts = min(count, max(1, round(length * count / self.settings.minibatch)))
        for chosen in order.tensor_split(parts):
            yield Samples._make(each.index_select(1, chosen) for each in samples), memory[chosen]

    @torch.enable_grad()
    def _descend(self, batch: Samples, memory: Tensor, lr: float) -> Tensor:
        outputs, clip = unroll(self.network, batch.obs, memory), self.settings.clip
        log_probs, values = outputs[..., :-1].log_softmax(-1), outputs[..., -1]
        ratio = (_taken(log_probs, batch.actions) - batch.log_probs).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        gain = torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
        entropy = -(log_probs.exp() * log_probs).sum(-1).mean()
        value_loss = (values - batch.returns).square().mean()
        loss = _VALUE_WEIGHT * value_loss - gain - self.settings.entropy * entropy
        self.agents[self.seat].descend(loss, lr)
        return torch.stack([entropy, value_loss]).detach()


def _taken(log_probs: Tensor, actions: Tensor) -> Tensor:
    return log_probs.gather(-1, actions[..., None])[..., 0]
