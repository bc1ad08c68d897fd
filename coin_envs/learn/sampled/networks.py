"""The networks of the sampled learners, which all follow the contract of `as_policy`.

A network maps observations (n, *obs_shape) to outputs (n, outputs). One with a `memory_size` also
takes and returns a memory (n, memory_size). The first `rules.num_actions` outputs are the logits.
"""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn

from coin_envs.core.rules import Rules
from coin_envs.learn.plan import Weights
from coin_envs.learn.sampled.arena import OwnView
from coin_envs.learn.sampled.event_network import EventNetwork
from coin_envs.learn.sampled.soap import Soap, is_matrix
from coin_envs.learn.settings import SampledSettings
from coin_envs.learn.torch_state import seeded
from coin_envs.policies.networks import ModulePolicy
from coin_envs.policies.protocol import Policy

_GRADIENT_LIMIT = 0.5
_GUESS_LR, _GUESS_MINIBATCH = 0.02, 512
_STEPS_PER_GUESS = 10_240  # a guesser learns from one minibatch for so many steps that it sees


class FeedForward(nn.Module):
    """The network "mlp": two ReLU layers and a linear one."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, outputs)

    def forward(self, obs: Tensor) -> Tensor:
        return self.head(self.second(self.first(obs.flatten(1)).relu_()).relu_())


class Recurrent(nn.Module):
    """The network "gru": a ReLU layer, a GRU and a linear layer."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.memory_size = hidden
        self.first, self.cell = nn.Linear(inputs, hidden), nn.GRUCell(hidden, hidden)
        self.head = nn.Linear(hidden, outputs)

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.cell(self.first(obs.flatten(1)).relu_(), memory)
        return self.head(memory), memory


def new_network(
    rules: Rules, settings: SampledSettings, outputs: int, generator: torch.Generator
) -> nn.Module:
    """Make the network that the settings name, on the generator's device and from its numbers."""
    if callable(settings.network):
        seed = torch.randint(2**62, (), generator=generator, device=generator.device)
        with seeded(generator.device, int(seed)):
            made = settings.network(rules, outputs)
            if not isinstance(made, nn.Module):
                raise TypeError(f"network must make a torch module, got {type(made).__name__}")
            network = copy.deepcopy(made).float().to(generator.device)  # the caller may keep `made`
            _check_contract(network.eval(), rules, outputs, generator.device)
        return network
    if settings.network == "events":
        return EventNetwork(rules, generator, settings.hidden, settings.state_size, outputs)
    kind = Recurrent if settings.network == "gru" else FeedForward
    with torch.device("meta"):  # or the layers would draw from torch's global generator
        network = kind(math.prod(rules.obs_shape), settings.hidden, outputs)
    network.float().to_empty(device=generator.device)
    for weights in network.parameters():
        bound = weights.shape[1] ** -0.5 if weights.ndim == 2 else 0
        nn.init.uniform_(weights, -bound, bound, generator=generator)
    return network


def memory_size(network: nn.Module) -> int:
    """Return the length of one game's memory, which is 0 if the network has none."""
    return getattr(network, "memory_size", None) or 0


def step(network: nn.Module, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Return the outputs (n, outputs) and the new memory. The network may change its inputs."""
    if memory.shape[1]:
        return network(obs.clone(), memory.clone())
    return network(obs.clone()), memory


def unroll(network: nn.Module, obs: Tensor, memory: Tensor) -> Tensor:
    """Return the outputs (T, n, outputs) for obs (T, n, *obs_shape), from `memory` on."""
    if isinstance(network, EventNetwork):  # it can do most of its work for all steps at once
        return network.unroll(obs, memory)[0]
    if not memory.shape[1]:
        return step(network, obs.flatten(0, 1), memory)[0].unflatten(0, obs.shape[:2])
    outputs = []
    for each in obs:
        output, memory = step(network, each, memory)
        outputs.append(output)
    return torch.stack(outputs)


class Agent:
    """A network that is being trained, and its optimizers. It is in eval mode between updates."""

    def __init__(self, network: nn.Module, settings: SampledSettings) -> None:
        self.network, self._blank = network.eval(), copy.deepcopy(network).cpu()
        self.parameters = list(network.parameters())
        # SOAP is for matrices, and a guesser learns as fast without it. Adam takes the rest.
        trained = network.layers if isinstance(network, EventNetwork) else self.parameters
        matrices = [each for each in trained if settings.optimizer == "soap" and is_matrix(each)]
        rest = [each for each in self.parameters if all(each is not m for m in matrices)]
        self._optimizers: list[torch.optim.Optimizer] = [Soap(matrices, 0)] if matrices else []
        self._optimizers += [torch.optim.Adam(rest, 0, fused=True)] if rest else []

    def descend(self, loss: Tensor, lr: float) -> None:
        """Take one step, on a gradient whose norm is limited. Raise `FloatingPointError` if the
        gradient is not finite."""
        loss.backward()
        if not nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_LIMIT).isfinite():
            raise FloatingPointError
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = lr
            optimizer.step()
            optimizer.zero_grad()

    @torch.enable_grad()
    def train_guesser(
        self, obs: Tensor, events: Tensor, progress: float, generator: torch.Generator
    ) -> None:
        """Train the guesser of the network, which must be an `EventNetwork`.

        Args:
            obs: (T + 1, n, *obs_shape).
            events: bool (T, n, 2 P), from the network's `events`.
            progress: The share of the run that is over. The guesser learns most in the first 15%.
            generator: Draws the minibatches.
        """
        assert isinstance(self.network, EventNetwork)
        length, count, _ = events.shape
        minibatches = -(-length * count // _STEPS_PER_GUESS) * (6 if progress < 0.15 else 1)
        shape, device = (minibatches, _GUESS_MINIBATCH), generator.device
        for drawn in torch.randint(length * count, shape, generator=generator, device=device):
            t, row = drawn // count, drawn % count
            loss = self.network.guess_loss(obs[t, row], obs[t + 1, row], events[t, row])
            self.descend(loss, _GUESS_LR * (1 - 0.95 * progress))

    def weights(self) -> Weights:
        """Return the weights that it would have if the run ended now."""
        return as_arrays(self.network.state_dict())

    def policy(self, weights: Weights, rules: Rules, seat: int, name: str) -> Policy:
        """Return the network with those weights as a policy on the CPU, for that seat."""
        network = copy.deepcopy(self._blank)
        network.load_state_dict(as_tensors(weights))
        policy = ModulePolicy(Logits(network, rules, seat).eval(), "logits").declared(rules, seat)
        policy.name = name
        return policy

    def state(self) -> dict[str, Any]:
        """Return a copy of all that its further training depends on."""
        moments = [as_arrays(kept[each]) for kept, each in self._optimized()]
        return {"network": as_arrays(self.network.state_dict()), "moments": moments}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a `state`."""
        self.network.load_state_dict(as_tensors(state["network"]))
        for (kept, each), moments in zip(self._optimized(), state["moments"], strict=True):
            kept[each] = as_tensors(moments, each.device)

    def _optimized(self) -> list[tuple[Any, Tensor]]:
        """Each parameter, beside the state of its optimizer."""
        return [(o.state, each) for o in self._optimizers for each in o.param_groups[0]["params"]]


class Logits(nn.Module):
    """A trained `network` in its seat: it is shown its own view, and only its logits come out."""

    def __init__(self, network: nn.Module, rules: Rules, seat: int) -> None:
        super().__init__()
        self.network, self.view = network, OwnView(rules, seat)
        self.actions, self.memory_size = rules.num_actions, memory_size(network)

    def forward(self, obs: Tensor, memory: Tensor | None = None) -> Any:
        if memory is None:
            return self.network(self.view(obs))[:, : self.actions]
        outputs, memory = self.network(self.view(obs), memory)
        return outputs[:, : self.actions], memory


def as_arrays(tensors: dict[str, Tensor]) -> Weights:
    """Copy tensors to NumPy."""
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def as_tensors(arrays: Weights, device: Any = "cpu") -> dict[str, Tensor]:
    """Copy arrays to torch."""
    return {name: torch.tensor(array, device=device) for name, array in arrays.items()}


@torch.no_grad()
def _check_contract(network: nn.Module, rules: Rules, outputs: int, device: torch.device) -> None:
    """Refuse a user's network unless it gives the right shapes, and depends only on its inputs."""
    name, size = type(network).__name__, memory_size(network)
    if not isinstance(size, int) or size < 0:
        raise ValueError(f"memory_size of network {name} must be a whole number, got {size!r}")
    for count in (3, 19):  # two sizes, so that no transposed or fixed shape fits by chance
        obs = torch.rand(count, *rules.obs_shape, device=device).round()
        memory = obs.new_zeros(count, size)
        wanted = [(count, outputs), (count, size)][: 2 if size else 1]
        contract = (
            f"network {name} must map obs {tuple(obs.shape)} and memory {wanted[1]} to outputs "
            f"{wanted[0]} and memory {wanted[1]}"
            if size
            else f"network {name}, which has no memory_size, must map obs {tuple(obs.shape)} to "
            f"outputs {wanted[0]}"
        )
        try:
            first = step(network, obs, memory)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise ValueError(f"{contract}, but it failed: {error}") from error
        if (got := _shapes(first if size else first[0])) != (wanted if size else wanted[0]):
            raise ValueError(f"{contract}, but it gave {got}")
        if not torch.allclose(first[0].clone(), step(network, obs, memory)[0], equal_nan=True):
            raise ValueError(
                f"network {name} gave two answers to the same inputs; it must keep its state in "
                "its memory, and draw no random numbers in eval mode"
            )
    if not any(each.requires_grad for each in network.parameters()):
        raise ValueError(f"network {name} has no parameters to train")


def _shapes(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_shapes(each) for each in value]
    return tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
