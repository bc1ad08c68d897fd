"""A room's board as 32-bit words and as arrays, and which boards a game can be in.

Word 0 holds red in its low 16 bits and blue in its high 16. Each further word holds the coins of
16 cells, in two bits for each: `EMPTY`, `RED_COIN` or `BLUE_COIN`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from coin_envs.core.params import Word, narrow, widen
from coin_envs.core.room.rules import RoomRules

EMPTY, RED_COIN, BLUE_COIN = range(3)
CELLS_PER_WORD = 16


class Player(NamedTuple):
    """One player of a room."""

    row: Word
    column: Word
    heading: Word  # 0 to 3 face up, right, down and left
    took: Word  # the coin that it took on the last step, or EMPTY


class RoomArrays(NamedTuple):
    """Boards as arrays, with red first. The games have any shape, written as `...` here.

    Attributes:
        positions: int16 (2, ..., 2), each player's row and column.
        headings: int8 (2, ...), where 0 to 3 face up, right, down and left.
        coins: bool (2, ..., rows, columns), the coins of each color.
        took: bool (2, 2, ...), the last step's picks, by taker and then by owner.
    """

    positions: Any
    headings: Any
    coins: Any
    took: Any


def word_count(rules: RoomRules) -> int:
    """Return the number of words in a board."""
    return 1 + math.ceil(math.prod(rules.grid_size) / CELLS_PER_WORD)


def pack_players(red: Player, blue: Player) -> Word:
    """Return word 0 of a board."""
    low, high = (p.row | (p.column << 5) | (p.heading << 10) | (p.took << 12) for p in (red, blue))
    return widen(low) | (widen(high) << 16)


def unpack_player(bits: Word) -> Player:
    """Return the player in the low 16 bits of a word."""
    return Player(bits & 31, (bits >> 5) & 31, (bits >> 10) & 3, (bits >> 12) & 3)


def unpack_players(word: Word) -> tuple[Player, Player]:
    """Return red and blue, given word 0 of a board."""
    return unpack_player(narrow(word)), unpack_player(narrow(word >> 16))


def unpack_cells(xp: Any, coins: Sequence[Word]) -> Any:
    """Return what lies on each cell, uint8 (..., 16 * len(coins)), given the words of the coins."""
    octets = xp.stack(list(coins), axis=-1).view(xp.uint8)
    cells = xp.stack([(octets >> shift) & 3 for shift in (0, 2, 4, 6)], axis=-1)
    return cells.reshape(*octets.shape[:-1], CELLS_PER_WORD * len(coins))


def unpack(xp: Any, rules: RoomRules, board: Sequence[Word]) -> RoomArrays:
    """Return boards as arrays, given their words."""
    players = unpack_players(board[0])
    cells = unpack_cells(xp, board[1:])[..., : math.prod(rules.grid_size)]
    cells = cells.reshape(*cells.shape[:-1], *rules.grid_size)
    return RoomArrays(
        xp.stack([xp.stack([p.row, p.column], axis=-1) for p in players]).astype(xp.int16),
        xp.stack([p.heading for p in players]).astype(xp.int8),
        xp.stack([cells == RED_COIN, cells == BLUE_COIN]),
        xp.stack([xp.stack([p.took == RED_COIN, p.took == BLUE_COIN]) for p in players]),
    )


def pack(xp: Any, rules: RoomRules, arrays: RoomArrays) -> list[Word]:
    """Return the words of boards: the inverse of `unpack`, for boards that have no `faults`."""
    positions, headings, coins, took = (xp.asarray(each).astype(xp.uint32) for each in arrays)
    taken = took[:, 0] * RED_COIN + took[:, 1] * BLUE_COIN
    red, blue = map(Player, positions[..., 0], positions[..., 1], headings, taken)
    games, count, words = headings.shape[1:], math.prod(rules.grid_size), word_count(rules) - 1
    cells = (coins[0] * RED_COIN + coins[1] * BLUE_COIN).reshape(*games, count)
    cells = xp.pad(cells, [(0, 0)] * len(games) + [(0, CELLS_PER_WORD * words - count)])
    cells = cells.reshape(*games, words, CELLS_PER_WORD)
    shifts = xp.broadcast_to(2 * xp.arange(CELLS_PER_WORD, dtype=xp.uint32), cells.shape)
    packed = (cells << shifts).sum(axis=-1, dtype=xp.uint32)
    return [pack_players(red, blue), *xp.moveaxis(packed, -1, 0)]


def faults(rules: RoomRules, arrays: RoomArrays) -> Iterator[tuple[Any, str]]:
    """Check N boards. Yield which of them pass each check, bool (N,), and what the others lack.

    A check relies on those before it, so stop at the first that a board fails.
    """
    positions, headings, coins, took = map(np.asarray, arrays)
    inside = (positions >= 0) & (positions < rules.grid_size)
    yield inside.all(axis=(0, 2)), "a player is outside the room"
    yield (positions[0] != positions[1]).any(axis=1), "the players share a cell"
    yield ((headings >= 0) & (headings <= 3)).all(axis=0), "a heading is not from 0 to 3"
    yield ~(coins[0] & coins[1]).any(axis=(1, 2)), "a cell has coins of both colors"
    underfoot = coins[:, np.arange(coins.shape[1]), positions[..., 0], positions[..., 1]]
    yield ~underfoot.any(axis=(0, 1)), "a player stands on a coin, which it would have taken"
    yield ~took.all(axis=1).any(axis=0), "a player took two coins on the last step"
