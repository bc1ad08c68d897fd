"""`Games`: what the games of every device have in common."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from coin_envs.core.packed_game import BEFORE_FIRST_EPISODE
from coin_envs.core.step import Step
from coin_envs.core.streams import seed_words


class Games(ABC):
    """Some games on one device. A subclass holds the arrays and runs the kernels."""

    count: int
    started = False

    @abstractmethod
    def as_mask(self, mask: Any) -> Any:
        """Check a caller's mask, and return it on the device. `None` selects every game."""

    @abstractmethod
    def as_obs(self, out: Any = None) -> Any:
        """Check a caller's array for observations, or allocate one."""

    @abstractmethod
    def seed(self, words: np.ndarray, mask: Any, episode: int) -> None:
        """Seed the masked games with the words of `seed_words`, and set their episode number."""

    @abstractmethod
    def reset(self, mask: Any, obs: Any) -> None:
        """Start the masked games' next episode, and write all games' observations to `obs`."""

    @abstractmethod
    def checked_step(self, actions: Any, mask: Any, out: Step | None) -> Step:
        """Do what `CoinGameBatch.step` describes, for games that have started."""

    def restart(self, seed: Any = None, mask: Any = None, out: Any = None, first: int = 0) -> Any:
        """Do what `CoinGameBatch.reset` describes. An integer seed numbers games from `first`."""
        chosen, obs = self.as_mask(mask), self.as_obs(out)
        if mask is not None:
            self.check_started()
        if seed is not None or not self.started:
            self.seed(seed_words(seed, self.count, first), chosen, BEFORE_FIRST_EPISODE)
        self.reset(chosen, obs)
        self.started = True
        return obs

    def check_started(self) -> None:
        """Raise `RuntimeError` unless every game has been reset at least once."""
        if not self.started:
            raise RuntimeError("the game has not started; call reset() first, for a full reset")
