"""PPO's networks. `forward` plays one step as a policy, and `unroll` runs T steps for training."""

import math

import torch
from torch import Tensor, nn

from coin_envs.core.rules import Rules
from coin_envs.learn.sampled.settings import Settings


class FeedForward(nn.Module):
    """Two ReLU layers, then one linear layer whose outputs are the logits and, last, the value."""

    memory_size = 0

    def __init__(self, inputs: int, hidden: int, actions: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, actions + 1)

    def forward(self, obs: Tensor) -> Tensor:
        return self._outputs(obs.flatten(1))[:, :-1]

    def unroll(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits (T, n, actions), values (T, n) and the last memory, for obs (T, n, inputs)."""
        out = self._outputs(obs)
        return out[..., :-1], out[..., -1], memory

    def _outputs(self, obs: Tensor) -> Tensor:
        return self.head(self.second(self.first(obs).relu_()).relu_())


class Recurrent(nn.Module):
    """A ReLU layer and a GRU, then one linear layer for the logits and the value."""

    def __init__(self, inputs: int, hidden: int, actions: int) -> None:
        super().__init__()
        self.memory_size = hidden
        self.first, self.cell = nn.Linear(inputs, hidden), nn.GRUCell(hidden, hidden)
        self.head = nn.Linear(hidden, actions + 1)

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        logits, _, memory = self.unroll(obs.flatten(1)[None], memory)
        return logits[0], memory

    def unroll(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As `FeedForward.unroll`, from `memory` (n, hidden)."""
        states = []
        for features in self.first(obs).relu_():
            memory = self.cell(features, memory)
            states.append(memory)
        out = self.head(torch.stack(states))
        return out[..., :-1], out[..., -1], memory


Network = FeedForward | Recurrent


def new_network(rules: Rules, settings: Settings, generator: torch.Generator) -> Network:
    """A network on the generator's device, with weights drawn from it alone."""
    kind = Recurrent if settings.network == "gru" else FeedForward
    with torch.device("meta"):  # or the layers would draw from torch's global generator
        network = kind(math.prod(rules.obs_shape), settings.hidden, rules.num_actions)
    network.float().to_empty(device=generator.device)
    for weights in network.parameters():
        bound = weights.shape[1] ** -0.5 if weights.ndim == 2 else 0
        nn.init.uniform_(weights, -bound, bound, generator=generator)
    return network
