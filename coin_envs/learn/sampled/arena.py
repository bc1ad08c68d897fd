"""The games that learners play, as torch tensors on any device, with or without an opponent."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from coin_envs.core.rules import Rules
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.play.seats import Seat
from coin_envs.policies.protocol import Policy


class Segment(NamedTuple):
    """The T steps of n games between two updates, for all P players.

    Attributes:
        obs: float32 (T + 1, P, n, *obs_shape), before each step, and after the last.
        actions: int64 (T, P, n).
        rewards: float32 (T, P, n).
        took_own: bool (T, P, n).
        took_other: bool (T, P, n).
    """

    obs: Tensor
    actions: Tensor
    rewards: Tensor
    took_own: Tensor
    took_other: Tensor


class OwnView(nn.Module):
    """Puts a player's own planes first, under the two views that are alike for all players.

    A network then plays any seat without being told which it is in.
    """

    order: Tensor | None

    def __init__(self, rules: Rules, player: int) -> None:
        super().__init__()
        count, order = rules.players, None
        if player and rules.obs_view == "shared":  # the players, and then their coins
            seats = (np.arange(count) + player) % count
            order = _flat_order(rules, [*seats, *(count + seats)])
        elif player and rules.obs_view == "socialjax":  # 2 and 3 are coins, and 4 and 5 players
            order = _flat_order(rules, [0, 1, 3, 2, 5, 4, *range(6, 14)])
        self.register_buffer("order", order, persistent=False)

    def forward(self, obs: Tensor) -> Tensor:
        """Reorder observations (n, *obs_shape)."""
        if self.order is None:
            return obs
        return obs.flatten(1).index_select(1, self.order).view(obs.shape)


def _flat_order(rules: Rules, planes: list[int]) -> Tensor:
    """The indices into a flat observation that put its planes in that order."""
    index = torch.arange(int(np.prod(rules.obs_shape)))
    if rules.obs_layout == "hwc":
        return index.view(-1, len(planes))[:, planes].flatten()
    return index.view(len(planes), -1)[planes].flatten()


class Arena:
    """A batch whose games all start and end together.

    An opponent plays every seat but the learner's. It runs on a CPU copy of the games, with the
    same seed, which gives it its view, its memory and its random numbers. The same seed and actions
    give the same games on every device, so the copy never differs from the original.

    Attributes:
        device: Where the games' arrays are.
        obs: float32 (P, n, *obs_shape), what each player sees now, with its own planes first.
    """

    obs: Tensor

    def __init__(
        self, games: CoinGameBatch, opponent: Policy | None, seed: int, seat: int = 0
    ) -> None:
        """`seat` is the learner's, if there is an opponent."""
        self._games, self._seed, self._started = games, seed, 0
        self.device = games.reset(seed=seed).device  # NumPy's arrays have one too
        self._seat, seats = seat, range(games.rules.players)
        self._views = [OwnView(games.rules, each).to(self.device) for each in seats]
        self._opponents = []
        if opponent is not None:
            self._copy = TrackedBatch(games.rules, games.num_envs, 1)
            self._opponents = [Seat(opponent, self._copy, each) for each in seats if each != seat]

    def start(self, episode: int) -> None:
        """Start the episode with that number. Its chance does not depend on the earlier ones."""
        for number in range(self._started if self._started <= episode else 0, episode + 1):
            seed = None if number else self._seed
            obs = self._games.reset(seed=seed)
            if self._opponents:
                self._copy.restart(seed)
        self._started = episode + 1
        self._show(obs)

    def step(self, actions: Tensor) -> tuple[Tensor, ...]:
        """Play the learners' actions, int64 (learners, n).

        Returns:
            All players' actions, rewards, `took_own` and `took_other`, each (P, n).
        """
        if self._opponents:
            actions = self._with_opponents(actions[0])
        step = self._games.step(actions)
        self._show(step.obs)
        return actions, *map(torch.as_tensor, (step.rewards, step.took_own, step.took_other))

    def _with_opponents(self, actions: Tensor) -> Tensor:
        """All players' actions (P, n), given the learner's. This steps the copy."""
        for opponent in self._opponents:
            opponent.choose()
        self._copy.set_actions(self._seat, actions.numpy(force=True))
        self._copy.play(observe=False)
        played = [self._copy.actions(seat) for seat in range(len(self._views))]
        return actions.new_tensor(np.stack(played))

    def _show(self, obs: object) -> None:
        self.obs = torch.as_tensor(obs, dtype=torch.float32)
        if self._views[-1].order is not None:
            self.obs = torch.stack([view(self.obs[p]) for p, view in enumerate(self._views)])


def from_each_seat(figures: Tensor) -> Tensor:
    """Turn (T, P, n) into (T, P n, P): for each seat of each game, its own figure first."""
    return torch.stack([figures.roll(-k, 1).flatten(1) for k in range(figures.shape[1])], -1)


def draw_actions(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Sample actions, int64 (...), from logits or log-probabilities (..., actions)."""
    # The largest sum of a logit and Gumbel noise is an exact sample of the softmax.
    noise = -logits.new_empty(logits.shape).exponential_(generator=generator).log()
    return (logits + noise).argmax(-1)
