"""`GameState`: a copy of some games, to set again, select from or save."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coin_envs._support.archives import load_archive, save_archive
from coin_envs._support.files import FilePath
from coin_envs.core.boards import (
    from_coordinates,
    is_possible,
    most_players_on_a_coin,
    to_coordinates,
)
from coin_envs.core.packed_game import EPISODE, T, pack_board, unpack_board
from coin_envs.core.rules import Rules

_FORMAT = 1


@dataclass(frozen=True, eq=False)
class GameState:
    """The boards, clocks and random streams of N games. It shares no memory with a batch.

    `state[indices]` selects or repeats games, and `dataclasses.replace` sets up other boards.
    The fields are NumPy arrays, or JAX arrays under JAX.

    Attributes:
        positions: int16 (2, N, 2), the row and column of red and of blue.
        coins: int16 (2, N, 2), those of red's and of blue's coin, -1 if it is absent.
        t: int32 (N,), the steps played in the episode.
    """

    positions: Any
    coins: Any
    t: Any
    _streams: Any = field(repr=False)
    _grid_size: int = field(repr=False)

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, games: Any) -> "GameState":
        """Return the state of some of the games.

        Args:
            games: An index, a slice, a list of indices that may repeat, or a bool mask (N,).
        """
        index = np.atleast_1d(np.arange(len(self))[games])
        if index.ndim != 1:
            raise ValueError(f"games are selected along one axis, got shape {index.shape}")
        arrays = (self.positions[:, index], self.coins[:, index], self.t[index])
        return GameState(*arrays, self._streams[:, index], self._grid_size)

    def save(self, path: FilePath) -> None:
        """Write the state as a versioned `.npz`, whole or not at all.

        Args:
            path: The file. If it exists, it is replaced.
        """
        self._check_arrays(len(self))
        arrays = {"positions": self.positions, "coins": self.coins, "t": self.t}
        header = {"grid_size": self._grid_size}
        save_archive(path, "state", _FORMAT, header, {**arrays, "streams": self._streams})

    @classmethod
    def load(cls, path: FilePath) -> "GameState":
        """Read a state that `save` wrote, and return it.

        Args:
            path: The file.

        Raises:
            ValueError: The file is damaged, is not a state, or has a newer format.
        """
        names = ("positions", "coins", "t", "streams", "grid_size")
        state = cls(*load_archive(path, "state", _FORMAT, names).values())
        try:
            state._check_arrays(np.size(state.t))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        return state

    def _check_arrays(self, count: int) -> list[np.ndarray]:
        shapes = {
            "positions": (2, count, 2),
            "coins": (2, count, 2),
            "t": (count,),
            "_streams": (3, count),
        }
        arrays = [np.asarray(getattr(self, name)) for name in shapes]
        for (name, shape), array in zip(shapes.items(), arrays, strict=True):
            if array.shape != shape:
                raise ValueError(
                    f"state.{name} must be {shape} for {count} games, got {array.shape}"
                )
            if array.dtype.kind not in "iu":
                raise TypeError(f"state.{name} must hold integers, got {array.dtype}")
        return arrays


def check_state(state: GameState, rules: Rules) -> None:
    """Refuse anything but a `GameState` whose board has the size that the rules give."""
    if not isinstance(state, GameState):
        raise TypeError(f"expected a GameState, got {type(state).__name__}")
    if state._grid_size != rules.grid_size:
        raise ValueError(
            f"the state is of a board with grid_size {state._grid_size}, not {rules.grid_size}"
        )


def state_of(rules: Rules, words: np.ndarray) -> GameState:
    """Return the state of games that are given as the rows of `PackedGame`: uint32 (6, N)."""
    side, board = rules.grid_size, unpack_board(words[0], words[1])
    positions = to_coordinates(np, side, board.red, board.blue, np.int16)
    coins = to_coordinates(np, side, board.red_coin, board.blue_coin, np.int16)
    return GameState(positions, coins, words[T].astype(np.int32), words[EPISODE:].copy(), side)


def words_of(rules: Rules, state: GameState, count: int) -> np.ndarray:
    """The inverse of `state_of`. Refuses a state that `count` games of these rules cannot be in."""
    check_state(state, rules)
    positions, coins, t, streams = state._check_arrays(count)
    side = rules.grid_size

    def refuse_unless(fits: np.ndarray, fault: str) -> None:
        if not fits.all():
            raise ValueError(f"game {np.argmin(fits)} of the state does not fit the rules: {fault}")

    def on_board(pairs: np.ndarray) -> Any:
        return ((pairs >= 0) & (pairs < side)).all(axis=-1)

    refuse_unless(on_board(positions).all(axis=0), "a player is off the board")
    placed = on_board(coins) | (coins == -1).all(axis=-1)
    refuse_unless(placed.all(axis=0), "a coin is off the board")
    refuse_unless((t >= 0) & (t <= rules.max_steps), f"t is not from 0 to {rules.max_steps}")
    board = from_coordinates(np, side, positions, coins)
    free = (
        ", with no player or other coin on the same cell",
        ", with at most one player and no other coin on the same cell",
        "",
    )[most_players_on_a_coin(rules)]
    refuse_unless(is_possible(rules, board), f"it must have {rules.coins} coin(s){free}")
    return np.array([*pack_board(board), t, *streams], np.uint32)
