"""Boards as words, numbers and coordinates, and which of them a game can show."""

import itertools
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from coin_envs.core.params import Params, Word, branch, narrow, widen
from coin_envs.core.rules import Rules, check_two_player_grid
from coin_envs.core.transition import ABSENT, Board


def pack_board(board: Board) -> list[Word]:
    """Return a board as words: its cells in order, two to a word, the first in the low half."""
    cells = [widen(cell) for cell in board]
    return [low | (high << 16) for low, high in zip(cells[::2], cells[1::2], strict=True)]


def unpack_board(*words: Word) -> Board:
    """The inverse of `pack_board`."""
    return Board._make(narrow(cell) for word in words for cell in (word & 0xFFFF, word >> 16))


def check_numbered(rules: Rules) -> None:
    """Refuse a game whose boards have no `board_index`, and so no tables and no exact answers."""
    why = "that game has too many boards to list, so it can only be sampled"
    check_two_player_grid(rules, "an exact method or a table", why)


def coin_count(rules: Rules) -> int:
    """The number of values of `coin_index`."""
    check_numbered(rules)
    cells = rules.grid_size**2
    return cells * (cells if rules.coins == 2 else 2)


def board_count(rules: Rules) -> int:
    """The number of values of `board_index`, those that cannot occur included."""
    return coin_count(rules) * rules.grid_size**4


def coin_index(xp: Any, params: Params, board: Board) -> Word:
    """Number the places of the coins: one coin's cell and color, or the cells of two."""
    return branch(
        params.coin_each,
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
    possible = _count([coin != ABSENT for coin in board.coins]) == rules.coins
    if rules.spawn != "anywhere":
        for first, second in itertools.combinations(board.coins, 2):
            possible &= (first != second) | (first == ABSENT)
        possible &= _players_on_a_coin(board) <= most_players_on_a_coin(rules)
    return possible


def is_possible_start(rules: Rules, board: Board) -> np.ndarray:
    """Return whether a reset can give each board."""
    possible = is_possible(rules, board)
    if rules.start == "distinct":
        for first, second in itertools.combinations(board.players, 2):
            possible &= first != second
    if rules.spawn != "anywhere":
        possible &= _players_on_a_coin(board) == 0
    return possible


def most_players_on_a_coin(rules: Rules) -> int:
    """Return how many players can stand on one coin when a step is over."""
    if rules.spawn == "anywhere":
        return rules.players
    return rules.players - 1 if rules.spawn == "elsewhere" or rules.pickup == "both" else 0


def _players_on_a_coin(board: Board) -> np.ndarray:
    each = (_count([coin == cell for cell in board.players]) for coin in board.coins)
    return reduce(np.maximum, each)


def _count(flags: list[np.ndarray]) -> np.ndarray:
    return sum(flags[1:], np.asarray(flags[0], np.int8))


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


def rows_and_columns(xp: Any, side: int, each: Sequence[Word], dtype: Any) -> Any:
    """P arrays of cells (...) as rows and columns (P, ..., 2), with -1 where absent."""
    cells = xp.stack(each)
    pairs = xp.stack([cells // side, cells % side], axis=-1).astype(dtype)
    return xp.where((cells == ABSENT)[..., None], -1, pairs)


def from_coordinates(xp: Any, side: int, positions: Any, coins: Any) -> Board:
    """The inverse of `rows_and_columns`, for the players and for the coins."""
    pairs = xp.concatenate([positions, coins]).astype(xp.int32)
    cells = xp.where(pairs[..., 0] < 0, ABSENT, pairs[..., 0] * side + pairs[..., 1])
    return Board._make(cells.astype(xp.uint32))
