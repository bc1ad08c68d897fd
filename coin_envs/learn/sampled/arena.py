"""The games that learners play, as torch tensors on any device, with or without an opponent."""

from typing import NamedTuple

import torch
from torch import Tensor

from coin_envs.core.rules import PLAYERS
from coin_envs.engine.batch import CoinGameBatch
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.learn.sampled.features import OwnView
from coin_envs.policies.play.seats import Seat
from coin_envs.policies.protocol import Policy


class Segment(NamedTuple):
    """The T steps of n games between two updates, for all P players.

    Attributes:
        obs: T + 1 tensors, float32 (P, n, *obs_shape): before each step, and after the last.
        actions: int64 (T, P, n).
        rewards: float32 (T, P, n).
        took_own: bool (T, P, n).
        took_other: bool (T, P, n).
    """

    obs: list[Tensor]
    actions: Tensor
    rewards: Tensor
    took_own: Tensor
    took_other: Tensor


class Arena:
    """A batch whose games all start and end together.

    The opponent runs on a CPU copy of the games, with the same seed, which gives it its view, its
    memory and its random numbers. The same seed and actions give the same games on every device,
    so the copy never differs from the original.

    Attributes:
        device: Where the games' arrays are.
        obs: float32 (P, n, *obs_shape), what each player sees now, with its own planes first.
    """

    obs: Tensor

    def __init__(
        self, games: CoinGameBatch, opponent: Policy | None, seed: int, seat: int = 1
    ) -> None:
        """`seat` is the opponent's: 0 for red, 1 for blue."""
        self._games, self._seed, self._started = games, seed, 0
        self.device = games.reset(seed=seed).device  # NumPy's arrays have one too
        self._views = [OwnView(games.rules, each).to(self.device) for each in range(len(PLAYERS))]
        self._opponent = None
        if opponent is not None:
            self._opponent = Seat(opponent, TrackedBatch(games.rules, games.num_envs, 1), seat)

    def start(self, episode: int) -> None:
        """Start the episode with that number. Its chance does not depend on the earlier ones."""
        for number in range(self._started if self._started <= episode else 0, episode + 1):
            seed = None if number else self._seed
            obs = self._games.reset(seed=seed)
            if self._opponent is not None:
                self._opponent.tracked.restart(seed)
        self._started = episode + 1
        self._show(obs)

    def step(self, actions: Tensor) -> tuple[Tensor, ...]:
        """Play the learners' actions, int64 (learners, n).

        Returns:
            All players' actions, rewards, `took_own` and `took_other`, each (P, n).
        """
        if self._opponent is not None:
            actions = self._with_opponent(self._opponent, actions[0])
        step = self._games.step(actions)
        self._show(step.obs)
        return actions, *map(torch.as_tensor, (step.rewards, step.took_own, step.took_other))

    @staticmethod
    def _with_opponent(opponent: Seat, actions: Tensor) -> Tensor:
        """Both players' actions (2, n), given the learner's. This steps the opponent's copy."""
        opponent.choose()
        opponent.tracked.set_actions(1 - opponent.player, actions.numpy(force=True))
        opponent.tracked.play(observe=False)
        reply = actions.new_tensor(opponent.tracked.actions(opponent.player))
        return torch.stack([actions, reply] if opponent.player else [reply, actions])

    def _show(self, obs: object) -> None:
        self.obs = torch.as_tensor(obs, dtype=torch.float32)
        if self._views[-1].order is not None:
            self.obs = torch.stack([view(self.obs[p]) for p, view in enumerate(self._views)])


def draw_actions(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Sample actions, int64 (...), from logits or log-probabilities (..., actions)."""
    # The largest sum of a logit and Gumbel noise is an exact sample of the softmax.
    noise = -logits.new_empty(logits.shape).exponential_(generator=generator).log()
    return (logits + noise).argmax(-1)
