"""PPO (Schulman et al., 2017), with each learner out for its own reward.

With the advantages A, scaled to mean 0 and deviation 1, and the ratio r = pi(a) / pi_old(a), the
loss of a minibatch is the mean of

    -min(r A, clamp(r, 1 - clip, 1 + clip) A) + (V - return)^2 / 2 - entropy * H(pi)
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from coin_envs.analysis.advantages import advantages
from coin_envs.learn.sampled.arena import Segment, draw_actions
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
    """One player's network with its optimizer, and what it has seen since it last learned.

    The network has `memory_size` and `unroll`, as those in `networks.py` do.
    """

    def __init__(self, network: Any, settings: Settings, generator: torch.Generator) -> None:
        self.network, self.settings, self.generator = network, settings, generator
        self.optimizer = torch.optim.Adam(self.network.parameters(), settings.lr, fused=True)
        self._seen: list[tuple[Tensor, ...]] = []
        self.start_episode()

    def start_episode(self) -> None:
        """Clear the network's memory."""
        shape = (self.settings.num_envs, self.network.memory_size)
        self._memory = self._first_memory = next(self.network.parameters()).new_zeros(shape)

    @torch.no_grad()
    def act(self, obs: Tensor) -> Tensor:
        """Draw actions, int64 (n,), for observations float32 (n, inputs)."""
        logits, values, self._memory = self.network.unroll(obs[None], self._memory)
        log_probs = logits[0].log_softmax(-1)
        actions = draw_actions(log_probs, self.generator)
        self._seen.append((obs, actions, _taken(log_probs, actions), values[0]))
        return actions

    def learn(self, rewards: Tensor, last_obs: Tensor, lr: float) -> dict[str, float]:
        """Learn from the last T steps, given their rewards (T, n) and the observation after."""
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
        # An episode is truncated, and no observation shows the clock. So the last board is worth
        # its value, also at an episode's end: counting 0 would give equal boards two targets.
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


class IndependentLearners:
    """A PPO `Learner` for each seat that learns, as `loop.Learners` describes them."""

    scored_games = slice(None)

    def __init__(self, learners: dict[int, Learner]) -> None:
        self._learners = learners
        self.networks: list[nn.Module] = [learner.network for learner in learners.values()]

    def start_episode(self) -> None:
        for learner in self._learners.values():
            learner.start_episode()

    def act(self, obs: Tensor) -> Tensor:
        return torch.stack([learner.act(obs[seat]) for seat, learner in self._learners.items()])

    def learn(self, segment: Segment, progress: float) -> list[dict[str, float]]:
        return [
            learner.learn(
                segment.rewards[:, seat],
                segment.last_obs[seat],
                learner.settings.lr * (1 - progress),
            )
            for seat, learner in self._learners.items()
        ]


def _taken(log_probs: Tensor, actions: Tensor) -> Tensor:
    return log_probs.gather(-1, actions[..., None])[..., 0]
