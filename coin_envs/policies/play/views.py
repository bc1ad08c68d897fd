"""Build a `PlayerView` of some games. Each field is computed only when a policy reads it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from coin_envs.core.boards import from_coordinates, to_coordinates
from coin_envs.core.packed_game import pack_board
from coin_envs.core.picks import reward_table, unpack_actions, unpack_picks
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Board
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.policies.protocol import PlayerView


class LazyView(PlayerView):
    """A view whose fields may be given as functions, which are called on first use."""

    _makers: dict[str, Any]

    def __init__(self, **fields: Any) -> None:
        makers = {name: value for name, value in fields.items() if callable(value)}
        vars(self).update({k: v for k, v in fields.items() if k not in makers}, _makers=makers)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_makers", ()):
            raise AttributeError(f"a PlayerView has no field {name!r}")
        value = vars(self)[name] = self._makers[name]()
        return value


def view_of(
    rules: Rules,
    player: int,
    board: Board,
    t: np.ndarray,
    last: np.ndarray,
    reads: set[str] | None = None,
) -> PlayerView:
    """Return what one player knows in n games.

    Args:
        rules: The rules of the games.
        player: The viewer's seat: 0 for red, 1 for blue.
        board: The cell of each player and coin, (n,) each.
        t: The steps played so far, (n,).
        last: The last step of each game as `pack_step` packs it, (n,).
        reads: A set that gets the name of each field that is read, also through a copy of the view.
    """
    side, own, order = rules.grid_size, board.seen_by(player), [player, 1 - player]
    fields: dict[str, Callable[[], Any]] = {
        "obs": lambda: observe(rules, board, player),
        "player": lambda: player,
        "t": lambda: t.astype(np.int64),
        "positions": lambda: to_coordinates(np, side, own.red, own.blue, np.int64),
        "coins": lambda: to_coordinates(np, side, own.red_coin, own.blue_coin, np.int64),
        "last_action": lambda: np.where(t > 0, np.array(unpack_actions(last), np.int64)[order], -1),
        "rewards": lambda: reward_table(rules)[last & 15].T[order],
        "took_own": lambda: np.array(unpack_picks(last)[0::2])[order],
        "took_other": lambda: np.array(unpack_picks(last)[1::2])[order],
    }
    if reads is not None:
        fields = {name: _recording(reads, name, make) for name, make in fields.items()}
    return LazyView(rules=rules, **fields)


def observe(rules: Rules, board: Board, player: int) -> np.ndarray:
    """Return one player's observations of n boards: (n, *rules.obs_shape)."""
    return observe_boards(rules, np.array(pack_board(board)))[player]


def own_board(view: PlayerView) -> Board:
    """Return the boards of a view, with the viewer in red's place."""
    return from_coordinates(np, view.rules.grid_size, view.positions, view.coins)


def _recording(reads: set[str], name: str, make: Callable[[], Any]) -> Callable[[], Any]:
    # A closure and not an object, so that even a deep copy of the view reports to the same set.
    def read() -> Any:
        reads.add(name)
        return make()

    return read
