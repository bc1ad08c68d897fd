"""`GameState`: a copy of some games, to set again, select from or save."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coin_envs._support.archives import load_archive, save_archive
from coin_envs._support.files import FilePath
from coin_envs.core.packed_game import PackedGame
from coin_envs.core.rules import Rules
from coin_envs.core.variant import variant_of

_FORMAT = 2  # format 1 holds two players on a grid, and is still written for those
_GAMES_AXIS = {"t": 0, "took": 2}  # in all other arrays it is 1


@dataclass(frozen=True, eq=False)
class GameState:
    """The boards, clocks and random streams of N games. It shares no memory with a batch.

    `state[indices]` selects or repeats games, and `dataclasses.replace` sets up other boards.
    The fields are NumPy arrays, or JAX arrays under JAX.

    Attributes:
        positions: int16 (P, N, 2), the row and column of each player.
        coins: int16 (P, N, 2), those of each player's coin, -1 if it is absent. In a room it is
            bool (2, N, rows, columns), and the state also has `headings`, int8 (2, N), and the
            last step's `took`, bool (2, 2, N).
        t: int32 (N,), the steps played in the episode.
    """

    positions: Any
    coins: Any
    t: Any
    _streams: Any = field(repr=False)
    _grid_size: Any = field(repr=False)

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
        arrays = {name: getattr(self, name) for name in self._shapes(0, 0)}
        return replace(self, **{k: v.take(index, _GAMES_AXIS.get(k, 1)) for k, v in arrays.items()})

    def save(self, path: FilePath) -> None:
        """Write the state as a versioned `.npz`, whole or not at all.

        Args:
            path: The file. If it exists, it is replaced.
        """
        players = len(self.positions)
        arrays = {k.lstrip("_"): v for k, v in self._checked(players, len(self)).items()}
        version = 1 if players == 2 and type(self) is GameState else _FORMAT
        save_archive(path, "state", version, {"grid_size": self._grid_size}, arrays)

    @classmethod
    def load(cls, path: FilePath) -> "GameState":
        """Read a state that `save` wrote, and return it.

        Args:
            path: The file.

        Raises:
            ValueError: The file is damaged, is not a state, or has a newer format.
        """
        size = load_archive(path, "state", _FORMAT, ["grid_size"])["grid_size"]
        is_room = isinstance(size, list)
        names = ["positions", "coins", "t", "streams", *["headings", "took"] * is_room]
        arrays = list(load_archive(path, "state", _FORMAT, names).values())
        kind, size = (RoomState, tuple(size)) if is_room else (GameState, size)
        positions, coins, t, streams, *of_a_room = arrays
        state = kind(positions, coins, t, streams, size, *of_a_room)
        try:
            state._checked(len(state.positions), np.size(state.t))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        return state

    def _shapes(self, players: int, count: int) -> dict[str, tuple[int, ...]]:
        cells = (players, count, 2)
        return {"positions": cells, "coins": cells, "t": (count,), "_streams": (3, count)}

    def _checked(self, players: int, count: int) -> dict[str, np.ndarray]:
        """Return the arrays by name, if they have the shapes of so many players and games."""
        arrays = {}
        for name, shape in self._shapes(players, count).items():
            array = arrays[name] = np.asarray(getattr(self, name))
            if array.shape != shape:
                raise ValueError(
                    f"state.{name} must be {shape} for {count} games, got {array.shape}"
                )
            if isinstance(self, RoomState) and name in ("coins", "took"):
                if array.dtype != bool:
                    raise TypeError(f"state.{name} must hold booleans, got {array.dtype}")
            elif array.dtype.kind not in "iu":
                raise TypeError(f"state.{name} must hold integers, got {array.dtype}")
        return arrays


@dataclass(frozen=True, eq=False)
class RoomState(GameState):
    """The `GameState` of a coin room."""

    headings: Any
    took: Any

    def _shapes(self, players: int, count: int) -> dict[str, tuple[int, ...]]:
        room = {"coins": (2, count, *self._grid_size), "headings": (2, count)}
        return super()._shapes(2, count) | room | {"took": (2, 2, count)}


def check_state(state: GameState, rules: Rules) -> None:
    """Refuse anything but a `GameState` of the rules' kind of game and size of board."""
    if not isinstance(state, GameState):
        raise TypeError(f"expected a GameState, got {type(state).__name__}")
    if state._grid_size != rules.grid_size:
        kind = "room" if isinstance(state, RoomState) else "board"
        raise ValueError(
            f"the state is of a {kind} with grid_size {state._grid_size}, not {rules.grid_size}"
        )


def state_of(xp: Any, rules: Rules, game: PackedGame) -> GameState:
    """Return the state of packed games, with NumPy or JAX."""
    kind = GameState if isinstance(rules, Rules) else RoomState
    return kind(
        **variant_of(rules).unpack(xp, game.board),
        t=game.t.astype(np.int32),
        _streams=xp.stack([game.episode, game.key0, game.key1]),
        _grid_size=rules.grid_size,
    )


def game_of(xp: Any, rules: Rules, state: GameState) -> PackedGame:
    """The inverse of `state_of`. It checks nothing."""
    board = variant_of(rules).pack(xp, _board_of(vars(state)))
    return PackedGame(list(board), xp.asarray(state.t, np.uint32), *state._streams)


def words_of(rules: Rules, state: GameState, count: int) -> np.ndarray:
    """Return the `PackedGame.words` of a state, if `count` games of these rules can be in it."""
    check_state(state, rules)
    if np.ndim(state.positions) == 3 and len(state.positions) != rules.players:
        raise ValueError(f"the state has {len(state.positions)} players, not {rules.players}")
    arrays = state._checked(rules.players, count)
    on_time = (arrays["t"] >= 0) & (arrays["t"] <= rules.max_steps)
    clock = [(on_time, f"t is not from 0 to {rules.max_steps}")]
    for fits, fault in itertools.chain(clock, variant_of(rules).checks(_board_of(arrays))):
        if not fits.all():
            raise ValueError(f"game {np.argmin(fits)} of the state does not fit the rules: {fault}")
    return np.array(game_of(np, rules, replace(state, **arrays)).words, np.uint32)


def _board_of(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != "t" and name[0] != "_"}
