"""The partner in a probe of reciprocity: it cooperates, except for one theft."""

from typing import Any

import numpy as np

from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import PlayerView, Policy


class StealsOnce(Policy):
    """Plays `cooperate`, but from step `at` plays `defect` until it has taken the other's coin.

    The solver needs a memory that is updated from the picks alone, so the memory itself counts the
    steps. It is t + 1 at step t, stays at `at` + 1 while defecting, and is `at` + 2 afterwards.
    A coin that it takes by accident before `at`, as under noise, therefore does not count.
    """

    name = "steals once"

    def __init__(self, at: int) -> None:
        self._defecting, self.memory_states = at + 1, at + 3
        self._scripts = as_policy("cooperate"), as_policy("defect")

    def initial_memory(self, n: int) -> np.ndarray:
        return np.zeros(n, np.int64)

    def act(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, np.ndarray]:
        moves_on, waiting = memory < self._defecting, memory == self._defecting
        if waiting.any():  # the solver asks again for each kind of pick only if they are read
            moves_on |= waiting & view.took_other[0]
        memory = memory + moves_on
        probs, defecting = self._scripts[0].act(view, None)[0], memory == self._defecting
        if defecting.any():
            probs = np.where(defecting[:, None], self._scripts[1].act(view, None)[0], probs)
        return probs, memory
