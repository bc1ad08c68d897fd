"""One player's PPO: act through a stretch of play, then learn from it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from coin_envs.analysis.advantages import advantages
from coin_envs.core.rules import Rules
from coin_envs.learn.sampled.networks import new_network
from coin_envs.learn.sampled.settings import Settings

_VALUE_WEIGHT = 0.5
_GRADIENT_LIMIT = 0.5


class Samples(NamedTuple):
    """T steps of n games: `obs` is (T, n, inputs), and the rest are (T, n)."""

    obs: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class Learner:
    """A network with its optimizer, and what it has seen since it last learned."""

    def __init__(self, rules: Rules, settings: Settings, generator: torch.Generator) -> None:
        self.settings, self.generator = settings, generator
        self.network = new_network(rules, settings, generator)
        self.optimizer = torch.optim.Adam(self.network.parameters(), settings.lr, fused=True)
        self._seen: list[tuple[Tensor, ...]] = []
        self.forget()

    def forget(self) -> None:
        """Start an episode."""
        shape = (self.settings.num_envs, self.network.memory_size)
        self._memory = self._first_memory = self.network.head.bias.new_zeros(shape)

    @torch.no_grad()
    def act(self, obs: Tensor) -> Tensor:
        """Draw actions, int64 (n,), for observations float32 (n, inputs)."""
        logits, values, self._memory = self.network.unroll(obs[None], self._memory)
        log_probs = logits[0].log_softmax(-1)
        # The largest of log-probability plus Gumbel noise is an exact sample.
        noise = -torch.empty_like(log_probs).exponential_(generator=self.generator).log()
        actions = (log_probs + noise).argmax(-1)
        self._seen.append((obs, actions, _taken(log_probs, actions), values[0]))
        return actions

    def learn(self, rewards: Tensor, last_obs: Tensor, lr: float) -> dict[str, float]:
        """Learn from the T steps since the last call: their rewards (T, n), and where they led."""
        samples = self._samples(rewards, last_obs)
        self.optimizer.param_groups[0]["lr"] = lr
        figures = [
            self._descend(*minibatch)
            for _ in range(self.settings.epochs)
            for minibatch in self._minibatches(samples)
        ]
        self._seen, self._first_memory = [], self._memory
        entropy, value_loss = torch.stack(figures).mean(0).tolist()
        return {"entropy": entropy, "value_loss": value_loss}

    @torch.no_grad()
    def _samples(self, rewards: Tensor, last_obs: Tensor) -> Samples:
        obs, actions, log_probs, values = map(torch.stack, zip(*self._seen, strict=True))
        # A game is cut off, never over, and no observation shows the clock. So the last board is
        # worth its value, also at an episode's end: counting 0 would give equal boards two targets.
        _, last_value, _ = self.network.unroll(last_obs[None], self._memory)
        gains = advantages(
            rewards,
            torch.cat([values, last_value]),
            self.settings.discount,
            self.settings.gae_lambda,
        )
        scaled = (gains - gains.mean()) / (gains.std(correction=0) + 1e-8)
        return Samples(obs, actions, log_probs, scaled, gains + values)

    def _minibatches(self, samples: Samples) -> Iterator[tuple[Samples, Tensor]]:
        """Shuffled sequences, each with the memory at its start."""
        memory = self._first_memory
        if not self.network.memory_size:  # then each step is a sequence of its own
            memory = memory.repeat(len(samples.obs), 1)
            samples = Samples._make(each.flatten(0, 1)[None] for each in samples)
        length, count = samples.actions.shape
        order = torch.randperm(count, generator=self.generator, device=memory.device)
        parts = min(count, max(1, round(length * count / self.settings.minibatch)))
        for chosen in order.tensor_split(parts):
            yield Samples._make(each.index_select(1, chosen) for each in samples), memory[chosen]

    @torch.enable_grad()
    def _descend(self, batch: Samples, memory: Tensor) -> Tensor:
        logits, values, _ = self.network.unroll(batch.obs, memory)
        log_probs, clip = logits.log_softmax(-1), self.settings.clip
        ratio = (_taken(log_probs, batch.actions) - batch.log_probs).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        gain = torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
        entropy = -(log_probs.exp() * log_probs).sum(-1).mean()
        value_loss = (values - batch.returns).square().mean()
        self.optimizer.zero_grad()
        (_VALUE_WEIGHT * value_loss - gain - self.settings.entropy * entropy).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _GRADIENT_LIMIT)
        self.optimizer.step()
        return torch.stack([entropy, value_loss]).detach()


def _taken(log_probs: Tensor, actions: Tensor) -> Tensor:
    return log_probs.gather(-1, actions[..., None])[..., 0]
