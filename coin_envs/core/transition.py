"""The rules of the game, written once.

Every function is pure and never branches on a game: it uses operators on unsigned 32-bit words,
and `where`, `minimum` and `maximum` from `xp`. That is NumPy, `jax.numpy`, or a `lanes.Emitter`,
which turns the same calls into CPU vector code or CUDA code. A cell is `row * side + column`.
"""

from typing import Any, NamedTuple

from coin_envs.core.params import RECIPROCAL_BITS, STEP_BITS, Flag, Params, Real, Word, branch
from coin_envs.core.rules import DIRECTIONS
from coin_envs.core.streams import cut_action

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
    """The random draws that settle a step, or place the first coins.

    Attributes:
        flip: A fair coin flip. If set, a random tie goes to blue, or a first single coin is blue.
        red_coin: A uniform word for the cell of red's coin.
        blue_coin: The same for blue's coin.
        owner: Another fair flip. If set, a coin with a random next owner returns blue.
    """

    flip: Flag
    red_coin: Word
    blue_coin: Word
    owner: Flag = False


class Respawn(NamedTuple):
    """Which coins must be placed, and two cells to avoid: `low < high`, which may be `ABSENT`."""

    red: Flag
    blue: Flag
    low: Word
    high: Word


def start(xp: Any, params: Params, red_word: Word, blue_word: Word, chance: Chance) -> Board:
    """Return the first board of an episode, given a uniform word for each player's cell."""
    red = _below(red_word, params.cells)
    nowhere = red | ABSENT
    blue = _draw_cell(xp, params, blue_word, params.distinct_start, red, nowhere, nowhere)
    board = Board(red, blue, nowhere, nowhere)
    due = (params.two_coins | ~chance.flip, params.two_coins | chance.flip)
    return _place_coins(xp, params, board, Respawn(*due, *_player_cells(xp, board)), chance)


def slip(xp: Any, params: Params, action: Word, word: Word) -> Word:
    """Return the move that is made when a player chooses `action`, given a uniform word.

    The lowest `noise` of the word's range is cut into one equal share for each action. A word in
    share k gives move k, and any higher word gives the chosen action.
    """
    shares = range(1, len(DIRECTIONS) + 1)
    cuts = [xp.minimum(params.actions, k) * params.noise_share for k in shares]
    drawn = cut_action(xp, cuts, word)
    return xp.where(drawn < params.actions, drawn, action)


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
    """Let the players take the coins that they stand on, and put those coins back."""
    left, picks, respawn = take_coins(xp, params, board, chance)
    return _place_coins(xp, params, left, respawn, chance), picks


def take_coins(
    xp: Any, params: Params, board: Board, chance: Chance
) -> tuple[Board, Picks, Respawn]:
    """Return the board without the coins that are taken, who takes them, and what comes back."""
    tied = board.red == board.blue
    red_loses = params.tie_blue | (params.tie_random & chance.flip)
    blue_loses = params.tie_red | (params.tie_random & ~chance.flip)
    red_takes = ~xp.where(tied, red_loses, params.pickup_both)
    blue_takes = ~xp.where(tied, blue_loses, params.pickup_both)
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

    def single_coin() -> tuple[Flag, Flag]:
        gone = red_gone | blue_gone
        return branch(
            params.random_owner,
            lambda: (gone & ~chance.owner, gone & chance.owner),
            lambda: (blue_gone, red_gone),
        )

    due = branch(params.two_coins, lambda: (red_gone, blue_gone), single_coin)
    avoided = branch(
        params.spawn_elsewhere,
        lambda: (xp.minimum(board.red_coin, board.blue_coin), board.red | ABSENT),
        lambda: _player_cells(xp, board),
    )
    return left, picks, Respawn(*due, *avoided)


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
    """Return the cell that the move `action` leads to from `cell`."""
    at, field = action * STEP_BITS, 2**STEP_BITS - 1
    down, right = (params.row_steps >> at) & field, (params.column_steps >> at) & field

    def within_walls() -> Word:
        # These steps are stored plus one, so the sums are clipped to 1 ... side.
        row, column = (
            xp.minimum(xp.maximum(position + step, 1), params.side) - 1
            for position, step in zip(coordinates(params, cell), (down, right), strict=True)
        )
        return row * params.side + column

    return branch(params.walls, within_walls, lambda: shift(xp, params, cell, down, right))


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


def _player_cells(xp: Any, board: Board) -> tuple[Word, Word]:
    """Return the players' cells in order. The second is `ABSENT` if they share one."""
    high = xp.where(board.red == board.blue, ABSENT, xp.maximum(board.red, board.blue))
    return xp.minimum(board.red, board.blue), high


def _place_coins(xp: Any, params: Params, board: Board, respawn: Respawn, chance: Chance) -> Board:
    """Place red's coin if it is due, and then blue's. Each also avoids the other coin."""
    red, blue, red_coin, blue_coin = board
    avoid = (params.spawn_avoids, respawn.low, respawn.high)
    cell = _draw_cell(xp, params, chance.red_coin, *avoid, blue_coin)
    red_coin = xp.where(respawn.red, cell, red_coin)
    cell = _draw_cell(xp, params, chance.blue_coin, *avoid, red_coin)
    return Board(red, blue, red_coin, xp.where(respawn.blue, cell, blue_coin))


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
