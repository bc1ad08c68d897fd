"""The network "features": the default of the shaping learners, and the responder in `exploit`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from coin_envs.core.rules import Rules
from coin_envs.learn.sampled.features import PICKS, PLACES, Features


class ShapingNetwork(nn.Module):
    """A minimal GRU (Feng et al., 2024), and two ReLU layers over its state and its input.

    The gate reads only the `Features` x(t), not the state h, which makes T steps quick to unroll:

        z(t) = sigmoid(Wz x(t) + bz)
        h(t) = (1 - z(t)) h(t - 1) + z(t) (Wh x(t) + bh)
        outputs(t) = MLP(x(t), h(t))

    The memory holds the places of the last observation and then h, so the network needs nothing
    but observations.

    Args:
        rules: The game.
        generator: Draws the weights, and gives their device.
        hidden: The width of the two ReLU layers.
        state_size: The size of h.
        outputs: The number of outputs.
        extra_inputs: The number of features that a subclass puts before the usual ones.
    """

    def __init__(
        self,
        rules: Rules,
        generator: torch.Generator,
        hidden: int,
        state_size: int,
        outputs: int,
        extra_inputs: int = 0,
    ) -> None:
        super().__init__()
        device = generator.device
        self.features = Features(rules).to(device)
        self.memory_size = PLACES + state_size
        inputs = extra_inputs + self.features.size
        self.layers = nn.ParameterList()
        for fan_in, fan_out, spread in (
            (inputs, 2 * state_size, 0.5),  # the gate z, and what it lets in
            (inputs + state_size, hidden, 0.4),
            (hidden, hidden, hidden**-0.5),
            (hidden, outputs, 0.01),
        ):
            weight = torch.empty(1, fan_in, fan_out, dtype=torch.float32, device=device)
            self.layers.append(weight.normal_(0, spread, generator=generator))
            self.layers.append(weight.new_zeros(1, 1, fan_out))
        with torch.no_grad():  # at first h follows the picks, and remembers for 2 to 20 steps
            self.layers[0][:, :-PICKS] *= 0.07
            self.layers[1][..., :state_size] = torch.linspace(-3, 0, state_size)

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs, memory = self.unroll(obs[None], memory)
        return outputs[0], memory

    def unroll(self, obs: Tensor, memory: Tensor, *extra: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs (T, n, outputs) and the last memory, for obs (T, n, *obs_shape).

        A subclass passes its extra inputs, (T, n, extra_inputs).
        """
        first, state = memory[:, :PLACES], memory[:, PLACES:]
        places = torch.cat([first[None], self.features.places(obs.flatten(2))])
        features = torch.cat([*extra, self.features(places[1:], places[:-1])], -1)
        outputs, state = _apply_layers(list(self.layers), features[None], state[None])
        return outputs[0], torch.cat([places[-1], state[0]], -1)


class Stack:
    """G `ShapingNetwork`s that each play the next n games. One pass is much quicker than G."""

    def __init__(self, networks: Sequence[ShapingNetwork]) -> None:
        self._features, self._count = networks[0].features, len(networks)
        layers = {network: list(network.layers) for network in set(networks)}
        self._layers = [torch.cat(each) for each in zip(*map(layers.get, networks), strict=True)]

    def __call__(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs (G n, outputs) and the new memory, for obs (G n, *obs_shape)."""
        places = self._features.places(obs.flatten(1))
        features = self._features.forward(places, memory[:, :PLACES])
        grouped = features.view(self._count, 1, -1, features.shape[-1])
        state = memory[:, PLACES:].unflatten(0, (self._count, -1))
        outputs, state = _apply_layers(self._layers, grouped, state)
        return outputs.flatten(0, 2), torch.cat([places, state.flatten(0, 1)], -1)


def _apply_layers(
    layers: Sequence[Tensor], features: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Run G networks at once, each on its own n games, for T steps.

    Args:
        layers: `ShapingNetwork.layers` of the G networks, each concatenated along its first axis.
        features: (G, T, n, features).
        state: (G, n, state_size), h before the first step.

    Returns:
        The outputs (G, T, n, outputs), and h after the last step.
    """

    def linear(index: int, inputs: Tensor) -> Tensor:
        return torch.baddbmm(layers[2 * index + 1], inputs, layers[2 * index])

    shape, features = features.shape[1:3], features.flatten(1, 2)
    gates, news = linear(0, features).unflatten(1, shape).chunk(2, -1)
    gates, news, states = gates.contiguous().sigmoid(), news.contiguous(), []
    for gate, new in zip(gates.unbind(1), news.unbind(1), strict=True):
        state = state.lerp(new, gate)
        states.append(state)
    inputs = torch.cat([features, torch.cat(states, 1)], -1)
    outputs = linear(3, linear(2, linear(1, inputs).relu_()).relu_())
    return outputs.unflatten(1, shape), state
