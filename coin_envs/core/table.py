"""`Table`: a policy with finite memory, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coin_envs.core import streams

CUTS = 4  # thresholds in a row, for five actions at most
START, MEMORIES, BOARDS, LAST_TIME, RELATIVE, UPDATE = range(6)  # the entries of a header


@dataclass(frozen=True, eq=False)
class Table:
    """What a player does, with boards and picks as that player sees them: itself in red's place.

    Attributes:
        probs: float64 (times, memories, boards, actions). `times` is 1 if time plays no part.
            Boards are in the order of `board_index`; or of `coin_index` around the player, if
            `relative`; or there is only one.
        update: (memories, 16), the memory after a step with each pick code.
        start: The memory with which the first action is chosen.
        horizon: The longest episode that the table covers, if there is a limit.
    """

    probs: np.ndarray
    update: np.ndarray
    start: int
    relative: bool = False
    horizon: int | None = None

    def over(self, boards: int) -> "Table":
        """Return the table with one row for each board, repeating its row if it has only one."""
        held = self.probs.shape[2]
        return self if held == boards else replace(self, probs=self.probs.repeat(boards, axis=2))

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The table as kernels take it: a header with the update, and each row's thresholds."""
        times, memories, boards, actions = self.probs.shape
        header = [self.start, memories, boards, times - 1, self.relative, *self.update.ravel()]
        cuts = np.full((times, memories, boards, CUTS), 2**31, np.uint32)
        for time, probs in enumerate(self.probs):
            cuts[time, ..., : actions - 1] = streams.action_cuts(probs)
        return np.array(header, np.uint32), cuts.ravel()
