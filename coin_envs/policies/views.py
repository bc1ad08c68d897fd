"""Build a `PlayerView` of some games, each field only when a policy reads it."""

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
    """A view whose fields may be functions, called on first use. `vars` shows what was read."""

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
    rules: Rules, player: int, board: Board, t: np.ndarray, last: np.ndarray, **replaced: Any
) -> PlayerView:
    """`player`'s view of boards at times `t`, after the packed steps `last`."""
    side, own, order = rules.grid_size, board.seen_by(player), [player, 1 - player]
    fields = {
        "obs": lambda: observe(rules, board, player),
        "t": lambda: t.astype(np.int64),
        "positions": lambda: to_coordinates(np, side, own.red, own.blue, np.int64),
        "coins": lambda: to_coordinates(np, side, own.red_coin, own.blue_coin, np.int64),
        "last_action": lambda: np.where(t > 0, np.array(unpack_actions(last), np.int64)[order], -1),
        "rewards": lambda: reward_table(rules)[last & 15].T[order],
        "took_own": lambda: np.array(unpack_picks(last)[0::2])[order],
        "took_other": lambda: np.array(unpack_picks(last)[1::2])[order],
    }
    return LazyView(rules=rules, player=player, **{**fields, **replaced})


def observe(rules: Rules, board: Board, player: int) -> np.ndarray:
    """One player's observations of boards."""
    return observe_boards(rules, np.array(pack_board(board)))[player]


def own_board(view: PlayerView) -> Board:
    """The boards of a view, with the viewer in red's place."""
    return from_coordinates(np, view.rules.grid_size, view.positions, view.coins)
