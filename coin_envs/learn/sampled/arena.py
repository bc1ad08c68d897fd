"""The games that learners play, as torch tensors on any device, with or without an opponent."""

from typing import NamedTuple

import torch
from torch import Tensor

from coin_envs.engine.batch import CoinGameBatch
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.play.seats import Seat
from coin_envs.policies.protocol import Policy


class Segment(NamedTuple):
    """The T steps of n games between two updates, with both players' rewards.

    Attributes:
        actions: int64 (T, learners, n). Red comes first, and an opponent's are left out.
        rewards: float32 (T, 2, n), in units of the largest payoff.
        last_obs: float32 (2, n, inputs), what each player sees after the last step.
    """

    actions: Tensor
    rewards: Tensor
    last_obs: Tensor


class Arena:
    """A batch whose games all start and end together.

    The opponent runs on a CPU copy of the games, with the same seed, which gives it its view, its
    memory and its random numbers. The same seed and actions give the same games on every device,
    so the copy never differs from the original.

    Attributes:
        device: Where the games' arrays are.
        obs: float32 (2, n, inputs), what each player sees now.
    """

    obs: Tensor

    def __init__(
        self, games: CoinGameBatch, opponent: Policy | None, seed: int, seat: int = 1
    ) -> None:
        """`seat` is the opponent's: 0 for red, 1 for blue."""
        self._games = games
        self.device = games.reset(seed=seed).device  # NumPy's arrays have one too
        self._seed: int | None = seed
        self._opponent = None
        if opponent is not None:
            self._opponent = Seat(opponent, TrackedBatch(games.rules, games.num_envs, 1), seat)

    def reset(self) -> None:
        """Start every game's next episode."""
        self._show(self._games.reset(seed=self._seed))
        if self._opponent is not None:
            self._opponent.tracked.restart(self._seed)
        self._seed = None

    def step(self, actions: Tensor) -> Tensor:
        """Play the learners' actions, int64 (learners, n).

        Returns:
            The rewards, `took_own` and `took_other`: float32 (3, 2, n).
        """
        if self._opponent is not None:
            actions = self._with_opponent(self._opponent, actions[0])
        step = self._games.step(actions)
        self._show(step.obs)
        fields = (step.rewards, step.took_own, step.took_other)
        return torch.stack([self._tensor(field) for field in fields])

    @staticmethod
    def _with_opponent(opponent: Seat, actions: Tensor) -> Tensor:
        """Both players' actions (2, n), given the learner's. This steps the opponent's copy."""
        opponent.choose()
        opponent.tracked.set_actions(1 - opponent.player, actions.numpy(force=True))
        opponent.tracked.play(observe=False)
        reply = actions.new_tensor(opponent.tracked.actions(opponent.player))
        return torch.stack([actions, reply] if opponent.player else [reply, actions])

    def _show(self, obs: object) -> None:
        self.obs = self._tensor(obs).flatten(2)

    def _tensor(self, array: object) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def draw_actions(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Sample actions, int64 (...), from logits or log-probabilities (..., actions)."""
    # The largest sum of a logit and Gumbel noise is an exact sample of the softmax.
    noise = -logits.new_empty(logits.shape).exponential_(generator=generator).log()
    return (logits + noise).argmax(-1)
