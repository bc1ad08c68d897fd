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
    """Number the places of the coins: one coin's cell and color, or the cells of two."""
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
    """Return whether each board has its coins, on cells where a step or a reset can leave them."""
    possible = np.add(board.red_coin != ABSENT, board.blue_coin != ABSENT, dtype=int) == rules.coins
    if rules.spawn != "anywhere":
        possible &= board.red_coin != board.blue_coin
        possible &= _players_on_a_coin(board) <= most_players_on_a_coin(rules)
    return possible


def is_possible_start(rules: Rules, board: Board) -> np.ndarray:
    """Return whether a reset can give each board."""
    possible = is_possible(rules, board)
    if rules.start == "distinct":
        possible &= board.red != board.blue
    if rules.spawn != "anywhere":
        possible &= _players_on_a_coin(board) == 0
    return possible


def most_players_on_a_coin(rules: Rules) -> int:
    """Return how many players can stand on one coin when a step is over."""
    if rules.spawn == "anywhere":
        return 2
    return int(rules.spawn == "elsewhere" or rules.pickup == "both")


def _players_on_a_coin(board: Board) -> np.ndarray:
    red_coin, blue_coin = (
        np.add(coin == board.red, coin == board.blue, dtype=np.int8) for coin in board[2:]
    )
    return np.maximum(red_coin, blue_coin)


def distance(rules: Rules, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Return the rows plus the columns between cells, the short way round unless there are walls.

    The two arrays of cells broadcast against each other. The result for `ABSENT` has no meaning.
    """
    side = rules.grid_size
    pairs = zip(
        *(np.divmod(np.asarray(cell, np.int32), side) for cell in (start, goal)), strict=True
    )
    rows, columns = (np.abs(a - b) for a, b in pairs)
    if rules.edges == "walls":
        return rows + columns
    return np.minimum(rows, side - rows) + np.minimum(columns, side - columns)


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
