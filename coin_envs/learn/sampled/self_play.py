"""Self-play with a pool of past selves: the players behind every shaping update."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from coin_envs.core.rules import Rules, is_symmetric
from coin_envs.learn.sampled.arena import Segment, draw_actions
from coin_envs.learn.sampled.features import PLACES
from coin_envs.learn.sampled.settings import GROUPS, ShapingSettings
from coin_envs.learn.sampled.shaping_network import ShapingNetwork, apply_layers
from coin_envs.learn.sampled.trajectory import Trajectory

Update = Callable[[Trajectory, Any], Tensor]

# The groups of games in which red, and blue, is a past self. The first half has none.
_PAST = ((4, 5), (6, 7))
_VALUE_SCALE = 3.0  # values are larger than logits, and would otherwise take long to grow
_GRADIENT_LIMIT = 0.5


class Agent:
    """A network with its optimizer, its snapshots and the running mean of its weights."""

    def __init__(
        self, rules: Rules, player: int, settings: ShapingSettings, generator: torch.Generator
    ) -> None:
        sizes = {"hidden": settings.hidden, "state_size": settings.state_size}
        # The outputs are the logits, both players' values, and the other player's action values.
        outputs = 2 * rules.num_actions + 2
        self.network = ShapingNetwork(rules, player, generator, outputs=outputs, **sizes)
        self.layers: list[Tensor] = list(self.network.layers)
        self.optimizer = torch.optim.Adam(self.layers, settings.lr, fused=True)
        self.snapshots: list[list[Tensor]] = []
        self.mean, self.averaged = [torch.zeros_like(layer) for layer in self.layers], 0

    def add_to_mean(self) -> None:
        """Count the present weights into the mean."""
        self.averaged += 1
        for mean, layer in zip(self.mean, self.layers, strict=True):
            mean.lerp_(layer.detach(), 1 / self.averaged)


class SelfPlay:
    """The learners of a shaping run, as `loop.Learners` describes them.

    Under symmetric rules one agent plays both seats and learns from both. Otherwise each seat has
    an agent of its own. The games are cut into eight equal groups. In four, the current agents
    play each other. In each of the rest, one seat is taken by a snapshot of that seat's agent,
    drawn for each episode from all that were ever taken.
    """

    def __init__(
        self, rules: Rules, settings: ShapingSettings, generator: torch.Generator, update: Update
    ) -> None:
        self.rules, self.settings, self.generator, self.update = rules, settings, generator, update
        red, blue = (Agent(rules, player, settings, generator) for player in (0, 1))
        self.networks: list[nn.Module] = [red.network, blue.network]
        self.scored_games = slice(settings.num_envs // 2)
        self._features = (red.network.features, blue.network.features)
        if is_symmetric(rules):
            blue.network.layers = red.network.layers  # each still reads its own seat's view
            blue = red
        self._seated = (red, blue)

        # A row is one seat of one game: red's games come first, then blue's.
        rows = torch.arange(2 * settings.num_envs, device=generator.device).view(2, GROUPS, -1)
        self._rows: dict[Agent, Tensor] = {}
        for agent in self._seated:
            groups = [
                rows[seat, group]
                for seat in (0, 1)
                for group in range(GROUPS)
                if self._seated[seat] is agent and group not in _PAST[seat]
            ]
            self._rows[agent] = torch.cat(groups)
        self._updates = 0
        self._take_snapshots()

    def start_episode(self) -> None:
        """Clear the memories, and draw the past selves of this episode."""
        count, like = self.settings.num_envs, self._seated[0].layers[0]
        self._places = like.new_zeros(2, count, PLACES)
        self._state = like.new_zeros(2 * GROUPS, count // GROUPS, self.settings.state_size)
        self._players = [
            self._draw_snapshot(agent) if group in _PAST[seat] else agent.layers
            for seat, agent in enumerate(self._seated)
            for group in range(GROUPS)
        ]
        self._start_segment()

    @torch.inference_mode()
    def act(self, obs: Tensor) -> Tensor:
        """Draw both seats' actions, int64 (2, n), in one pass through all sixteen networks."""
        self._places, features = self._read(obs)
        self._seen.append(features)
        grouped = features.view(2 * GROUPS, 1, -1, features.shape[-1])
        outputs, self._state = apply_layers(self._stacked, grouped, self._state)
        return draw_actions(outputs[..., : self.rules.num_actions], self.generator).view(2, -1)

    def learn(self, segment: Segment, progress: float) -> list[dict[str, float]]:
        """Take one step of Adam for each agent, on all the rows that it played."""
        features = torch.stack([*self._seen, self._read(segment.last_obs)[1]]).flatten(1, 2)
        actions, rewards = _from_each_seat(segment.actions), _from_each_seat(segment.rewards)
        count, figures = self.rules.num_actions, {}
        for agent, rows in self._rows.items():
            inputs, state = features.index_select(1, rows), self._first_state.flatten(0, 1)[rows]
            with torch.enable_grad():
                outputs = apply_layers(agent.layers, inputs[None], state[None])[0][0]
                logits, values, action_values = outputs.split([count, 2, count], -1)
                values = _VALUE_SCALE * values
                play = Trajectory(
                    actions=actions.index_select(1, rows),
                    rewards=rewards.index_select(1, rows),
                    # With the actions on the first axis, the softmax is several times faster.
                    log_probs=logits[:-1].movedim(-1, 0).log_softmax(0).movedim(0, -1),
                    values=values,
                    other_action_values=values[:-1, :, 1:].detach() + action_values[:-1],
                    progress=progress,
                    largest_payoff=max(abs(x) for row in self.rules.payoffs for x in row) or 1.0,
                )
                loss = self.update(play, self.settings)
                self._descend(agent, loss, progress)
            if progress >= 1 - self.settings.average_over:
                agent.add_to_mean()
            value_loss = play.value_loss(play.advantages(self.settings.discount, 0))
            figures[agent] = {
                "entropy": play.entropy().item(),
                "value_loss": value_loss.item(),
                "loss": loss.item(),
            }
        self._updates += 1
        self._take_snapshots()
        self._start_segment()
        return [figures[agent] for agent in self._seated]

    @torch.no_grad()
    def finish(self) -> None:
        """Give each network the mean of its weights over the last part of the run.

        Late in a run, thefts creep in, start feuds, and are trained away again. The last weights
        may be anywhere in that cycle, and their mean is much steadier.
        """
        for agent in self._rows:
            if agent.averaged:
                for layer, mean in zip(agent.layers, agent.mean, strict=True):
                    layer.copy_(mean)

    def _descend(self, agent: Agent, loss: Any, progress: float) -> None:
        if not (isinstance(loss, Tensor) and loss.ndim == 0 and loss.requires_grad):
            got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            raise TypeError(f"an update must return a scalar tensor with gradients, got {got}")
        loss.backward()
        nn.utils.clip_grad_norm_(agent.layers, _GRADIENT_LIMIT)
        agent.optimizer.param_groups[0]["lr"] = self.settings.lr * (1 - 0.9 * progress)
        agent.optimizer.step()
        agent.optimizer.zero_grad()

    def _read(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The places (2, n, 8) and features (2, n, size) of the next observations."""
        red, blue = self._features
        places = torch.stack([red.places(obs[0]), blue.places(obs[1])])
        return places, red.forward(places, self._places)

    def _start_segment(self) -> None:
        self._stacked = [torch.cat(layer) for layer in zip(*self._players, strict=True)]
        self._seen: list[Tensor] = []
        self._first_state = self._state

    def _take_snapshots(self) -> None:
        if self._updates % self.settings.snapshot_every == 0:
            for agent in self._rows:
                agent.snapshots.append([layer.detach().clone() for layer in agent.layers])

    def _draw_snapshot(self, agent: Agent) -> list[Tensor]:
        count, device = len(agent.snapshots), self.generator.device
        return agent.snapshots[torch.randint(count, (), generator=self.generator, device=device)]


def _from_each_seat(pairs: Tensor) -> Tensor:
    """Red's and blue's figures (T, 2, n) as (T, 2 n, 2): a row's own, and its opponent's."""
    return torch.stack([pairs.flatten(1), pairs.flip(1).flatten(1)], -1)
