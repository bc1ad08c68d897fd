"""The learner behind every shaping update: it plays, and hands the update a `Trajectory`."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from coin_envs.core.rules import is_symmetric
from coin_envs.learn.plan import Plan, Row, Weights
from coin_envs.learn.sampled import networks
from coin_envs.learn.sampled.arena import Segment, draw_actions, from_each_seat
from coin_envs.learn.sampled.event_network import EventNetwork, Stack
from coin_envs.learn.sampled.trajectory import Trajectory
from coin_envs.learn.settings import ShapingSettings

Update = Callable[[Trajectory, Any], Any]

_PAST_SELVES = 2  # in each seat and episode
_MOST_STACKED = 32  # networks in a `Stack`; past that, copying their weights costs too much
_VALUE_SCALE = 3.0  # values are larger than logits, and would otherwise take long to grow


class PooledAgent(networks.Agent):
    """An agent that also keeps snapshots of itself, and a running mean of its weights."""

    def __init__(self, network: nn.Module, settings: ShapingSettings) -> None:
        super().__init__(network, settings)
        self._settings, self._updates, self._averaged = settings, 0, 0
        self._mean = {name: torch.zeros_like(each) for name, each in network.named_parameters()}
        self.snapshots = [super().weights()]

    def count_update(self, progress: float) -> None:
        """Add the new weights to the mean and to the snapshots, if it is time to."""
        self._updates += 1
        if self._settings.past_share and self._updates % self._settings.snapshot_every == 0:
            self.snapshots.append(super().weights())
        if progress >= 1 - self._settings.average_over:
            self._averaged += 1
            for mean, each in zip(self._mean.values(), self.parameters, strict=True):
                mean.lerp_(each, 1 / self._averaged)

    def weights(self) -> Weights:
        """Late in training, the policy oscillates between stealing and cooperating. So the result
        is the mean of the weights, which is much steadier than the last ones."""
        last = super().weights()
        if not self._averaged:
            return last
        name_of = {each: name for name, each in self.network.named_parameters()}
        tied = self.network.named_parameters(remove_duplicate=False)  # a weight may have two names
        return last | networks.as_arrays({name: self._mean[name_of[each]] for name, each in tied})

    def state(self) -> dict[str, Any]:
        counts, mean = [self._updates, self._averaged], networks.as_arrays(self._mean)
        return super().state() | {"counts": counts, "mean": mean, "snapshots": [*self.snapshots]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        (self._updates, self._averaged), self.snapshots = state["counts"], [*state["snapshots"]]
        self._mean = networks.as_tensors(state["mean"], self.parameters[0].device)


class Shaping:
    """A shaping learner in one seat, or in all as self-play, as `loop.Learner` describes it.

    In self-play under symmetric rules, one agent plays all seats and learns from all. Otherwise
    each seat has an agent of its own. In the last `past_share` of the games, one seat is taken by
    a snapshot of that seat's agent, drawn for each episode from all that were ever taken.

    A *row* is one seat of one game. The first seat's games come first.
    """

    def __init__(
        self,
        plan: Plan,
        seats: Sequence[int],
        settings: ShapingSettings,
        update: Update,
        generator: torch.Generator,
    ) -> None:
        self.plan, self.settings, self.update, self.generator = plan, settings, update, generator
        # The outputs are the logits, all players' values, and all players' action values.
        actions, players = plan.rules.num_actions, plan.rules.players
        self._outputs = [actions, players, actions, (players - 1) * actions]
        made = [
            networks.new_network(plan.rules, settings, sum(self._outputs), generator) for _ in seats
        ]
        agents = [PooledAgent(network, settings) for network in made]
        self.agents = {s: agents[0 if is_symmetric(plan.rules) else i] for i, s in enumerate(seats)}

        count, selves = settings.num_envs, _PAST_SELVES * len(seats) if settings.past_share else 0
        if count < selves:
            raise ValueError(f"past selves need num_envs of at least {selves}; or set past_share=0")
        size = selves and min(max(round(settings.past_share * count / selves), 1), count // selves)
        first = count - selves * size
        self.scored_games = slice(first or None)
        # Each past self has a network to hold its weights, and plays `size` games in one seat.
        self._past: list[tuple[dict[str, Tensor], PooledAgent]] = []
        self._players = [agent.network for agent in self.agents.values() for _ in range(count)]
        for number in range(selves):
            agent = self.agents[seat := number // _PAST_SELVES]
            network = copy.deepcopy(agent.network)
            self._past.append((network.state_dict(), agent))
            start = seat * count + first + number * size
            self._players[start : start + size] = [network] * size
        self._group_size = math.gcd(count, size)
        self._rows = {
            network: torch.tensor(
                [row for row, player in enumerate(self._players) if player is network],
                device=generator.device,
            )
            for network in dict.fromkeys(self._players)
        }
        self._seats = slice(seats[0], seats[-1] + 1)
        self._step_all: Any = None  # plays all rows, with the weights at the start of a segment

    def start_episode(self) -> None:
        device, size = self.generator.device, networks.memory_size(self._players[0])
        self._memory = torch.zeros(len(self._players), size, device=device)
        for weights, agent in self._past:
            drawn = torch.randint(len(agent.snapshots), (), generator=self.generator, device=device)
            for name, array in agent.snapshots[drawn].items():  # quicker than `load_state_dict`
                weights[name].copy_(torch.from_numpy(array))
        self._carried: dict[nn.Module, dict[str, Any]] = {each: {} for each in self._rows}

    def act(self, obs: Tensor) -> Tensor:
        if self._step_all is None:
            self._start_segment()
        outputs, self._memory = self._step_all(obs[self._seats].flatten(0, 1), self._memory)
        logits = outputs[:, : self.plan.rules.num_actions]
        return draw_actions(logits, self.generator).view(len(self.agents), -1)

    def learn(self, segment: Segment, progress: float) -> list[Row]:
        """Take one step of the optimizer for each agent, on all the rows that it played."""
        figures = {}
        for agent in dict.fromkeys(self.agents.values()):
            with torch.enable_grad():
                play = self._trajectory(agent.network.train(), segment, progress)
                loss, logged = _split(self.update(play, self.settings))
                agent.descend(loss, self.settings.lr * (1 - 0.9 * progress))
            agent.network.eval()
            agent.count_update(progress)
            if not loss.isfinite():
                raise FloatingPointError
            figures[agent] = {
                "entropy": play.entropy().item(),
                "value_loss": play.value_loss(play.advantages(self.settings.discount, 0)).item(),
                "loss": loss.item(),
                **logged,
            }
        self._step_all = None  # a `Stack` holds copies of the old weights
        return [figures[agent] for agent in self.agents.values()]

    def _start_segment(self) -> None:
        self._first_memory, groups = self._memory, self._players[:: self._group_size]
        stacks = isinstance(groups[0], EventNetwork) and len(groups) <= _MOST_STACKED
        self._step_all = Stack(groups) if stacks else self._step_each  # type: ignore[arg-type]

    def _step_each(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Let each network play its rows, and return all rows' outputs and memories."""
        outputs, after = obs.new_empty(len(obs), sum(self._outputs)), torch.empty_like(memory)
        for network, rows in self._rows.items():
            output, new = networks.step(
                network, obs.index_select(0, rows), memory.index_select(0, rows)
            )
            outputs.index_copy_(0, rows, output)
            after.index_copy_(0, rows, new)
        return outputs, after

    def _trajectory(self, network: nn.Module, segment: Segment, progress: float) -> Trajectory:
        """Replay the rows of one network, this time with gradients."""
        memory = self._first_memory[self._rows[network]]
        rows = self._rows[network] + self._seats.start * self.settings.num_envs

        def mine_first(figures: Tensor) -> Tensor:
            return from_each_seat(figures).index_select(1, rows)

        obs = segment.obs.flatten(1, 2).index_select(1, rows)
        # With the outputs on the first axis in memory, sums over the actions are much faster.
        outputs = networks.unroll(network, obs, memory).movedim(-1, 0).contiguous()
        logits, values, mine, theirs = outputs.split(self._outputs)
        values = _VALUE_SCALE * values.movedim(0, -1)
        theirs = theirs[:, :-1].movedim(0, -1).unflatten(-1, (values.shape[-1] - 1, -1))
        return Trajectory(
            obs=obs,
            actions=mine_first(segment.actions),
            rewards=mine_first(segment.rewards),
            took_own=mine_first(segment.took_own),
            took_other=mine_first(segment.took_other),
            player=rows // self.settings.num_envs,
            log_probs=logits[:, :-1].log_softmax(0).movedim(0, -1),
            values=values,
            action_advantages=mine[:, :-1].movedim(0, -1),
            other_action_values=(values[:-1, :, 1:, None].detach() + theirs).squeeze(2),
            progress=progress,
            largest_payoff=self.plan.largest_payoff,
            carried=self._carried[network],
        )


def _split(answer: Any) -> tuple[Tensor, Row]:
    """Check what an update returned, and return its loss and the numbers that it logs."""
    is_pair = isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)
    loss, logged = answer if is_pair else (answer, {})
    if not (isinstance(loss, Tensor) and loss.ndim == 0 and loss.requires_grad):
        got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
        raise TypeError(
            "an update must return a scalar tensor with gradients, or that and a dict of numbers; "
            f"got {got}"
        )
    numbers = {}
    for name, value in logged.items():
        try:
            numbers[str(name)] = float(value.detach() if isinstance(value, Tensor) else value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(f"the update's {name!r} must be one number: {error}") from None
    return loss, numbers
