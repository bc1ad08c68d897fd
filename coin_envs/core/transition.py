"""The rules of the game, written once.

Every function is pure and never branches on a game: it uses operators on unsigned 32-bit words,
and `where`, `minimum` and `maximum` from `xp`. That is NumPy, `jax.numpy`, or a `lanes.Emitter`,
which turns the same calls into CPU vector code or CUDA code. A cell is `row * side + column`.
"""

from typing import Any, NamedTuple

from coin_envs.core.params import RECIPROCAL_BITS, STEP_BITS, Flag, Params, Real, Word, branch

ABSENT = 0xFFFF  # the cell of a coin that is not on the board; above every real cell


class Board(NamedTuple):
    """The cell of each thing."""

    red: Word
    blue: Word
    red_coin: Word
    blue_coin: Word

    def seen_by(self, player: int) -> "Board":
        """The board with `player` in red's place. Doing it twice gives the board back."""
        return Board(self.blue, self.red, self.blue_coin, self.red_coin) if player else self


class Picks(NamedTuple):
    """Who took whose coin."""

    red_own: Flag
    red_other: Flag
    blue_own: Flag
    blue_other: Flag


class Chance(NamedTuple):
    """A fair flip, and a uniform word for the cell of each coin."""

    flip: Flag
    red_coin: Word
    blue_coin: Word


def start(xp: Any, params: Params, red_word: Word, blue_word: Word, chance: Chance) -> Board:
    """The first board of an episode. The flip gives a single coin its color."""
    red = _below(red_word, params.cells)
    nowhere = red | ABSENT
    blue = _draw_cell(xp, params, blue_word, params.distinct_start, red, nowhere, nowhere)
    due = (params.two_coins | ~chance.flip, params.two_coins | chance.flip)
    return _place_coins(xp, params, Board(red, blue, nowhere, nowhere), *due, chance)


def transition(
    xp: Any, params: Params, board: Board, red_action: Word, blue_action: Word, chance: Chance
) -> tuple[Board, Picks]:
    """One step: both players move, then the coins are settled."""
    return settle(xp, params, move(xp, params, board, red_action, blue_action), chance)


def move(xp: Any, params: Params, board: Board, red_action: Word, blue_action: Word) -> Board:
    """The board after both players have moved, before any coin is taken."""
    red, blue = walk(xp, params, board.red, red_action), walk(xp, params, board.blue, blue_action)
    return board._replace(red=red, blue=blue)


def settle(xp: Any, params: Params, board: Board, chance: Chance) -> tuple[Board, Picks]:
    """Players take the coins that they stand on, and those coins come back."""
    tied = board.red == board.blue
    red_takes = ~(tied & (params.tie_blue | (params.tie_random & chance.flip)))
    blue_takes = ~(tied & (params.tie_red | (params.tie_random & ~chance.flip)))
    picks = Picks(
        red_own=red_takes & (board.red == board.red_coin),
        red_other=red_takes & (board.red == board.blue_coin),
        blue_own=blue_takes & (board.blue == board.blue_coin),
        blue_other=blue_takes & (board.blue == board.red_coin),
    )
    red_gone, blue_gone = picks.red_own | picks.blue_other, picks.blue_own | picks.red_other
    left = board._replace(
        red_coin=xp.where(red_gone, ABSENT, board.red_coin),
        blue_coin=xp.where(blue_gone, ABSENT, board.blue_coin),
    )
    red_due = xp.where(params.two_coins, red_gone, blue_gone)
    blue_due = xp.where(params.two_coins, blue_gone, red_gone)
    return _place_coins(xp, params, left, red_due, blue_due, chance), picks


def rewards(xp: Any, params: Params, picks: Picks) -> tuple[Real, Real]:
    """Red's and blue's reward. It is linear in the picks, which may be counts or expectations."""
    red_own, red_other, blue_own, blue_other = picks
    red = params.red_own * red_own + params.red_other * red_other + params.red_robbed * blue_other
    blue = (
        params.blue_own * blue_own + params.blue_other * blue_other + params.blue_robbed * red_other
    )
    both = red + blue
    return xp.where(params.shared_reward, both, red), xp.where(params.shared_reward, both, blue)


def walk(xp: Any, params: Params, cell: Word, action: Word) -> Word:
    """The cell that `action` leads to."""
    at, field = action * STEP_BITS, 2**STEP_BITS - 1
    return shift(
        xp, params, cell, (params.row_steps >> at) & field, (params.column_steps >> at) & field
    )


def shift(xp: Any, params: Params, cell: Word, down: Word, right: Word) -> Word:
    """The cell that lies 0 to `side` rows down and columns right, around the edges."""
    row, column = coordinates(params, cell)
    return wrap(xp, params, row + down) * params.side + wrap(xp, params, column + right)


def wrap(xp: Any, params: Params, value: Word) -> Word:
    """`value % side`, below twice the side. A difference below zero wraps to a huge word."""
    return xp.minimum(value, value - params.side)


def coordinates(params: Params, cell: Word) -> tuple[Word, Word]:
    """The row and column of a cell."""
    row = (cell * params.reciprocal) >> RECIPROCAL_BITS
    return row, cell - row * params.side


def _place_coins(
    xp: Any, params: Params, board: Board, red_due: Flag, blue_due: Flag, chance: Chance
) -> Board:
    red, blue, red_coin, blue_coin = board
    low = xp.minimum(red, blue)
    high = xp.where(red == blue, ABSENT, xp.maximum(red, blue))
    cell = _draw_cell(xp, params, chance.red_coin, params.free_spawn, low, high, blue_coin)
    red_coin = xp.where(red_due, cell, red_coin)
    cell = _draw_cell(xp, params, chance.blue_coin, params.free_spawn, low, high, red_coin)
    return Board(red, blue, red_coin, xp.where(blue_due, cell, blue_coin))


def _draw_cell(
    xp: Any, params: Params, word: Word, avoid: Flag, low: Word, high: Word, third: Word
) -> Word:
    """A uniform cell; if `avoid`, none of three distinct cells (`low < high`), some absent."""

    def free() -> Word:
        count = params.cells - 1
        for taken in (high, third):
            count = xp.where(taken == ABSENT, count, count - 1)
        cell = _below(word, count)
        middle = xp.maximum(low, xp.minimum(high, third))
        for taken in (xp.minimum(low, third), middle, xp.maximum(high, third)):
            cell = xp.where(cell >= taken, cell + 1, cell)
        return cell

    return branch(avoid, free, lambda: _below(word, params.cells))


def _below(word: Word, count: Word) -> Word:
    """`word * count // 2**32`, exactly, in 32 bits: `count` is at most 4,096."""
    return ((word >> 16) * count + (((word & 0xFFFF) * count) >> 16)) >> 16
