"""The games that learners play, as torch tensors on any device, with or without an opponent."""

from collections.abc import Sequence

import torch
from torch import Tensor

from coin_envs.engine.batch import CoinGameBatch
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.policies.protocol import Policy
from coin_envs.policies.seat import Seat


class Arena:
    """A batch whose games all start and end together.

    An opponent sits at a twin of the games on the CPU, which gives it its view, its memory and its
    chance. The same seed and actions give the same games on every device, so the two never part.

    Attributes:
        device: Where the games' arrays are.
        obs: float32 (2, n, inputs), what each player sees now.
    """

    obs: Tensor

    def __init__(self, games: CoinGameBatch, opponent: Policy | None, seed: int) -> None:
        self._games = games
        self.device = games.reset(seed=seed).device  # NumPy's arrays have one too
        self._seed: int | None = seed
        self._blue = None
        if opponent is not None:
            self._blue = Seat(opponent, TrackedBatch(games.rules, games.num_envs, 1), 1)

    def reset(self) -> None:
        """Start every game's next episode."""
        self._show(self._games.reset(seed=self._seed))
        if self._blue is not None:
            self._blue.tracked.restart(self._seed)
        self._seed = None

    def step(self, actions: Sequence[Tensor]) -> Tensor:
        """Play the learners' actions. Gives rewards, took_own and took_other: float32 (3, 2, n)."""
        if self._blue is not None:
            actions = [actions[0], self._reply(self._blue, actions[0])]
        step = self._games.step(torch.stack(list(actions)))
        self._show(step.obs)
        fields = (step.rewards, step.took_own, step.took_other)
        return torch.stack([self._tensor(field) for field in fields])

    @staticmethod
    def _reply(blue: Seat, red_actions: Tensor) -> Tensor:
        blue.choose()
        blue.tracked.set_actions(0, red_actions.numpy(force=True))
        blue.tracked.play(observe=False)
        return red_actions.new_tensor(blue.tracked.actions(1))

    def _show(self, obs: object) -> None:
        self.obs = self._tensor(obs).flatten(2)

    def _tensor(self, array: object) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)
