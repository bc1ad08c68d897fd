"""Boards as numbers and as coordinates, and which of them a game can show."""

from functools import lru_cache
from typing import Any

import numpy as np

from coin_envs.core.params import Params, Word, branch
from coin_envs.core.rules import Rules
from coin_envs.core.transition import ABSENT, Board


def coin_count(rules: Rules) -> int:
    """The number of values of `coin_index`."""
    cells = rules.grid_size**2
    return cells * (cells if rules.coins == 2 else 2)


def board_count(rules: Rules) -> int:
    """The number of values of `board_index`, those that cannot occur included."""
    return rules.grid_size**4 * coin_count(rules)


def coin_index(xp: Any, params: Params, board: Board) -> Word:
    """A number for where the coins lie."""
    return branch(
        params.two_coins,
        lambda: board.blue_coin * params.cells + board.red_coin,
        lambda: xp.minimum(board.red_coin, board.blue_coin + params.cells),
    )


def board_index(xp: Any, params: Params, board: Board) -> Word:
    """A number for a whole board. Saved tables are in this order."""
    return (coin_index(xp, params, board) * params.cells + board.blue) * params.cells + board.red


def boards_at(rules: Rules, index: np.ndarray) -> Board:
    """The inverse of `board_index`."""
    cells = rules.grid_size**2
    high, low, blue, red = np.array(np.unravel_index(index, (cells,) * 4), np.uint32)
    if rules.coins == 2:
        return Board(red, blue, low, high)
    return Board(red, blue, np.where(high, ABSENT, low), np.where(high, low, ABSENT))


@lru_cache(maxsize=32)
def possible_indices(rules: Rules) -> np.ndarray:
    """The `board_index` of every board that a player can be shown."""
    return np.flatnonzero(is_possible(rules, boards_at(rules, np.arange(board_count(rules)))))


def is_possible(rules: Rules, board: Board) -> np.ndarray:
    """Whether each board has its coins, on cells where `spawn` can leave them."""
    possible = np.add(board.red_coin != ABSENT, board.blue_coin != ABSENT, dtype=int) == rules.coins
    if rules.spawn == "free":
        possible &= board.red_coin != board.blue_coin
        for coin in (board.red_coin, board.blue_coin):
            possible &= (coin != board.red) & (coin != board.blue)
    return possible


def to_coordinates(xp: Any, side: int, first: Word, second: Word, dtype: Any) -> Any:
    """Two arrays of cells (...) as rows and columns (2, ..., 2), with -1 where absent."""
    cells = xp.stack([first, second])
    pairs = xp.stack([cells // side, cells % side], axis=-1).astype(dtype)
    return xp.where((cells == ABSENT)[..., None], -1, pairs)


def from_coordinates(xp: Any, side: int, positions: Any, coins: Any) -> Board:
    """The inverse of `to_coordinates`, for the players and for the coins."""
    pairs = xp.concatenate([positions, coins]).astype(xp.int32)
    cells = xp.where(pairs[..., 0] < 0, ABSENT, pairs[..., 0] * side + pairs[..., 1])
    return Board._make(cells.astype(xp.uint32))
