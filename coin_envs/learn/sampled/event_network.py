"""The network "events": the default of the shaping learners. It knows nothing of any game."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from coin_envs.core.rules import Rules

_GUESS_WIDTH = 64
_EVENT_SCALE = 2.0  # events are rare and matter much, so they are larger than the other inputs


class EventNetwork(nn.Module):
    """A recurrent network whose memory is of events: who gained, and who lost, in each step.

    A policy is not shown the rewards. So a small network, the *guesser*, learns their signs from
    two consecutive observations o. A minimal GRU (Feng et al., 2024) reads only these guesses:

        e(t) = guesser(o(t - 1), o(t))          each player's chance of a reward above 0, and below
        z(t) = sigmoid(Wz e(t) + bz)
        h(t) = (1 - z(t)) h(t - 1) + z(t) (Wh e(t) + bh)
        outputs(t) = MLP((W o(t) + b)^2, h(t), e(t))

    Both networks square their first layer. A square holds the products of pairs of inputs, from
    which it is easy to learn where one thing is relative to another.

    The memory holds the last observation's part of the guesser's first layer, a 1 once there has
    been an observation, and then h.

    Args:
        rules: Gives the size of an observation and the number of players.
        generator: Draws the weights, and gives their device.
        hidden: The width of the two hidden layers.
        state_size: The size of h.
        outputs: The number of outputs.
        extra_inputs: The number of inputs that a subclass adds to the MLP's.

    Attributes:
        guesser: The guesser's weights and biases. Only `guess_loss` has gradients for them.
        layers: All the others.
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
        inputs, events = math.prod(rules.obs_shape), 2 * rules.players
        self.memory_size = _GUESS_WIDTH + 1 + state_size
        self.guesser = _draw_layers(
            generator,
            (inputs, 2 * _GUESS_WIDTH, 0.3),  # for this step, and for the next
            (_GUESS_WIDTH, _GUESS_WIDTH // 2, _GUESS_WIDTH**-0.5),
            (_GUESS_WIDTH // 2, events, 0.05),
        )
        self.layers = _draw_layers(
            generator,
            (inputs, hidden, min(0.4, 3 * inputs**-0.5)),
            (events, 2 * state_size, 0.5),  # the gate z, and what it lets in
            (hidden + state_size + events + extra_inputs, hidden, 0.4),
            (hidden, outputs, 0.01),
        )
        with torch.no_grad():
            self.guesser[-1] -= 2  # most steps pay nothing
            self.layers[3][..., :state_size] = torch.linspace(-4.5, 0, state_size)  # 90 to 2 steps
            self.layers[4][:, :hidden] *= 0.4

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs, memory = self.unroll(obs[None], memory)
        return outputs[0], memory

    def unroll(self, obs: Tensor, memory: Tensor, *extra: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs (T, n, outputs) and the last memory, for obs (T, n, *obs_shape).

        A subclass passes its extra inputs, (T, n, extra_inputs).
        """
        guesser, inputs = list(self.guesser), obs.flatten(2)[None]
        outputs, memory = _run(guesser, list(self.layers), inputs, memory[None], *extra)
        return outputs[0], memory[0]

    @staticmethod
    def events(rewards: Tensor, took_own: Tensor, took_other: Tensor) -> Tensor:
        """Return what the guesser learns, bool (..., 2 P), from the steps' figures (..., P)."""
        return torch.cat([rewards > 0, rewards < 0], -1)

    def guess_loss(self, before: Tensor, after: Tensor, events: Tensor) -> Tensor:
        """Return the guesser's cross-entropy on n steps.

        Args:
            before: The observations before the steps, (n, *obs_shape).
            after: Those after them.
            events: bool (n, 2 P), the steps' `events`, with the observer as the first player.
        """
        guesser = list(self.guesser)
        now = _sense(guesser, after.flatten(1)[None])[..., :_GUESS_WIDTH]
        earlier = _sense(guesser, before.flatten(1)[None])[..., _GUESS_WIDTH:]
        logits = _guess(guesser, now + earlier)[0]
        return nn.functional.binary_cross_entropy_with_logits(logits, events.to(logits.dtype))


class Stack:
    """G `EventNetwork`s that each play the next n games. One pass is much quicker than G."""

    def __init__(self, networks: Sequence[EventNetwork]) -> None:
        weights = {network: [*network.guesser, *network.layers] for network in set(networks)}
        stacked = [torch.cat(each) for each in zip(*map(weights.get, networks), strict=True)]
        self._count, guessing = len(networks), len(networks[0].guesser)
        self._guesser, self._layers = stacked[:guessing], stacked[guessing:]

    @torch.inference_mode()
    def __call__(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs (G n, outputs) and the new memory, for obs (G n, *obs_shape)."""
        memory = memory.unflatten(0, (self._count, -1))
        inputs = obs.reshape(self._count, 1, memory.shape[1], -1)
        outputs, memory = _run(self._guesser, self._layers, inputs, memory)
        return outputs.flatten(0, 2), memory.flatten(0, 1)


def _run(
    guesser: Sequence[Tensor], layers: Sequence[Tensor], obs: Tensor, memory: Tensor, *extra: Tensor
) -> tuple[Tensor, Tensor]:
    """Run G networks at once, each on its own n games, for T steps.

    Args:
        guesser: `EventNetwork.guesser` of the G networks, each concatenated along its first axis.
        layers: The same for `EventNetwork.layers`.
        obs: (G, T, n, inputs).
        memory: (G, n, memory_size), before the first step.
        *extra: For one network, its extra inputs (T, n, extra_inputs).

    Returns:
        The outputs (G, T, n, outputs), and the memory after the last step.
    """
    shape, obs = obs.shape[1:3], obs.flatten(1, 2)
    earlier, started, state = memory.split([_GUESS_WIDTH, 1, layers[3].shape[-1] // 2], -1)
    now, for_next = _sense(guesser, obs).detach().unflatten(1, shape).chunk(2, -1)
    # At an episode's first observation, nothing has happened yet.
    scale, ones = _EVENT_SCALE * started[:, None], torch.ones_like(started)
    earlier = earlier[:, None]
    if shape[0] > 1:
        earlier = torch.cat([earlier, for_next[:, :-1]], 1)
        scale = torch.cat([scale, _EVENT_SCALE * ones[:, None].expand(-1, shape[0] - 1, -1, -1)], 1)
    guesses = _guess(guesser, (now + earlier).flatten(1, 2)).detach()
    events = guesses.sigmoid() * scale.flatten(1, 2)

    gates, news = _linear(layers, 1, events).unflatten(1, shape).chunk(2, -1)
    gates, news, states = gates.contiguous().sigmoid(), news.contiguous(), []
    for gate, new in zip(gates.unbind(1), news.unbind(1), strict=True):
        state = state.lerp(new, gate)
        states.append(state)
    board, extras = _linear(layers, 0, obs).square(), [each.flatten(0, 1)[None] for each in extra]
    inputs = torch.cat([board, torch.cat(states, 1), events, *extras], -1)
    outputs = _linear(layers, 3, _linear(layers, 2, inputs).relu_())
    return outputs.unflatten(1, shape), torch.cat([for_next[:, -1], ones, state], -1)


def _sense(guesser: Sequence[Tensor], obs: Tensor) -> Tensor:
    """The guesser's first layer. It scales many inputs down, or a step would change it too much."""
    return torch.baddbmm(guesser[1], obs, guesser[0], alpha=min(1, 6 * obs.shape[-1] ** -0.5))


def _guess(guesser: Sequence[Tensor], first_layer: Tensor) -> Tensor:
    """The logits of the events, (G, n, 2 P), from the sums of the first layer, (G, n, width)."""
    # Where events are rare, plain ReLUs all turn off before they have learned to tell them apart.
    hidden = nn.functional.leaky_relu(_linear(guesser, 1, first_layer.square()), 0.1)
    return _linear(guesser, 2, hidden)


def _linear(layers: Sequence[Tensor], index: int, inputs: Tensor) -> Tensor:
    return torch.baddbmm(layers[2 * index + 1], inputs, layers[2 * index])


def _draw_layers(generator: torch.Generator, *layers: tuple[int, int, float]) -> nn.ParameterList:
    """For each (inputs, outputs, spread), a weight (1, inputs, outputs) and a bias of zeros."""
    drawn = nn.ParameterList()
    for inputs, outputs, spread in layers:
        weight = torch.empty(1, inputs, outputs, dtype=torch.float32, device=generator.device)
        drawn.append(weight.normal_(0, spread, generator=generator))
        drawn.append(weight.new_zeros(1, 1, outputs))
    return drawn
