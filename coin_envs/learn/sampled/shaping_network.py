"""The recurrent network of the shaping learners, and of the responder in `exploit`."""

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

    As a policy it maps an observation and a memory to logits and a new memory. The memory holds
    the places of the last observation and then h, so the network needs nothing but observations.

    Args:
        rules: The game.
        player: The seat whose observations it reads, 0 or 1.
        generator: Draws the weights, and gives their device.
        hidden: The width of the two ReLU layers.
        state_size: The size of h.
        outputs: The number of outputs. The first `rules.num_actions` are the logits.
        extra_inputs: The number of features that a subclass puts before the usual ones.
    """

    def __init__(
        self,
        rules: Rules,
        player: int,
        generator: torch.Generator,
        *,
        hidden: int,
        state_size: int,
        outputs: int,
        extra_inputs: int = 0,
    ) -> None:
        super().__init__()
        device = generator.device
        self.features = Features(rules, player).to(device)
        self.actions, self.state_size = rules.num_actions, state_size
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
        """Logits (n, actions) and the new memory, for obs (n, *obs_shape) and the old memory."""
        outputs, memory = self.outputs(obs.flatten(1)[None], memory)
        return outputs[0, :, : self.actions], memory

    def outputs(self, obs: Tensor, memory: Tensor, *extra: Tensor) -> tuple[Tensor, Tensor]:
        """All outputs (T, n, outputs) and the last memory, for obs (T, n, inputs).

        A subclass passes its extra inputs, (T, n, extra_inputs).
        """
        first, state = memory[:, :PLACES], memory[:, PLACES:]
        places = torch.cat([first[None], self.features.places(obs)])
        features = torch.cat([*extra, self.features(places[1:], places[:-1])], -1)
        outputs, state = apply_layers(list(self.layers), features[None], state[None])
        return outputs[0], torch.cat([places[-1], state[0]], -1)


def apply_layers(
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
