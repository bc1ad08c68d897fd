"""The rules of the game, written once.

Every function is pure, and has no `if` on a game's values. It uses operators on unsigned integers,
and `where`, `minimum` and `maximum` from `xp`. That is NumPy, `jax.numpy`, or the tracer in
`codegen/lanes.py`, which turns the same calls into CPU vector code or CUDA code.

A cell is numbered `row * side + column`. A random word is a uniform 32-bit integer. In
arithmetic, a flag counts as 0 or 1.
"""

from typing import Any, NamedTuple

from coin_envs.core.params import RECIPROCAL_BITS, Flag, Params, Real, Word, branch, narrow
from coin_envs.core.rules import DIRECTIONS
from coin_envs.core.streams import cut_action

ABSENT = 0xFFFF  # the cell of a coin that is not on the board; larger than every real cell


class Board(NamedTuple):
    """The cells of the two players and of their coins."""

    red: Word
    blue: Word
    red_coin: Word
    blue_coin: Word

    def seen_by(self, player: int) -> "Board":
        """Return the board with `player` in red's place. Doing it twice gives the board back."""
        return Board(self.blue, self.red, self.blue_coin, self.red_coin) if player else self


class Picks(NamedTuple):
    """Whether each player took its own coin on a step, and whether it took the other's."""

    red_own: Flag
    red_other: Flag
    blue_own: Flag
    blue_other: Flag


class Chance(NamedTuple):
    """The random draws that settle a step, or place the first coins.

    Attributes:
        flip: A fair coin flip. If set, a random tie goes to blue, or a first single coin is blue.
        red_coin: A random word for the cell of red's coin.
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
    """Return the first board of an episode, given a random word for each player's cell."""
    red = _below(red_word, params.cells)
    blue = _draw_cell(xp, params, blue_word, params.distinct_start, [red])
    board = Board(red, blue, red | ABSENT, red | ABSENT)
    due = (params.two_coins | ~chance.flip, params.two_coins | chance.flip)
    return _place_coins(xp, params, board, Respawn(*due, *_player_cells(xp, board)), chance)


def slip(xp: Any, params: Params, action: Word, word: Word) -> Word:
    """Return the move that is made when a player chooses `action`, given a random word.

    The lowest fraction `noise` of the word's range is cut into one equal share for each action.
    A word in share k gives move k, and any higher word gives the chosen action.
    """
    shares = range(1, len(DIRECTIONS) + 1)
    cuts = [xp.minimum(params.actions, k) * params.noise_share for k in shares]
    drawn = cut_action(xp, cuts, word)
    return xp.where(drawn < params.actions, narrow(drawn), action)


def transition(
    xp: Any, params: Params, board: Board, red_move: Word, blue_move: Word, chance: Chance
) -> tuple[Board, Picks]:
    """Play one step, given the moves that `slip` leaves: the players move, then take coins."""
    return settle(xp, params, move(xp, params, board, red_move, blue_move), chance)


def move(xp: Any, params: Params, board: Board, red_move: Word, blue_move: Word) -> Board:
    """Return the board after both players have moved, before any coin is taken."""
    red, blue = walk(xp, params, board.red, red_move), walk(xp, params, board.blue, blue_move)
    return board._replace(red=red, blue=blue)


def walk(xp: Any, params: Params, cell: Word, move: Word) -> Word:
    """Return the cell that a move, numbered like the actions, leads to from `cell`."""
    side = narrow(params.side)

    def along(position: Word, forward: Word, back: Word) -> Word:
        end = position + (move == narrow(forward)) - (move == narrow(back))  # unsigned: -1 is huge
        opposite_edge = side - 1 - position
        return xp.where(end >= side, xp.where(params.walls, position, opposite_edge), end)

    row, column = coordinates(params, cell)
    return along(row, params.down, params.up) * side + along(column, params.right, params.left)


def coordinates(params: Params, cell: Word) -> tuple[Word, Word]:
    """Return the row and the column of a cell."""
    row = narrow((cell * params.reciprocal) >> RECIPROCAL_BITS)
    return row, cell - row * narrow(params.side)


def settle(xp: Any, params: Params, board: Board, chance: Chance) -> tuple[Board, Picks]:
    """Let the players take the coins that they stand on, and put those coins back."""
    left, picks, respawn = take_coins(xp, params, board, chance)
    return _place_coins(xp, params, left, respawn, chance), picks


def take_coins(
    xp: Any, params: Params, board: Board, chance: Chance
) -> tuple[Board, Picks, Respawn]:
    """Return the board without the coins that are taken, who takes them, and what comes back."""
    together = board.red == board.blue
    red_loses, blue_loses = branch(
        params.tie_random,
        lambda: (chance.flip, ~chance.flip),
        lambda: (narrow(params.tie_blue), narrow(params.tie_red)),
    )
    red_takes = ~xp.where(together, red_loses, params.pickup_both)
    blue_takes = ~xp.where(together, blue_loses, params.pickup_both)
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
    """Return both rewards. They are linear in the picks, which may be counts or expectations."""
    red_own, red_other, blue_own, blue_other = picks
    red = params.red_own * red_own + params.red_other * red_other + params.red_robbed * blue_other
    blue = (
        params.blue_own * blue_own + params.blue_other * blue_other + params.blue_robbed * red_other
    )
    return tuple(branch(params.shared_reward, lambda: (red + blue,) * 2, lambda: (red, blue)))


def _player_cells(xp: Any, board: Board) -> tuple[Word, Word]:
    """Return the players' cells in order. The second is `ABSENT` if they share one."""
    high = xp.where(board.red == board.blue, ABSENT, xp.maximum(board.red, board.blue))
    return xp.minimum(board.red, board.blue), high


def _place_coins(xp: Any, params: Params, board: Board, respawn: Respawn, chance: Chance) -> Board:
    """Place red's coin if it is due, and then blue's. Each of two also avoids the other."""
    _, _, low, high = respawn

    def one() -> tuple[Word, Word]:
        word = xp.where(respawn.red, chance.red_coin, chance.blue_coin)
        return (_draw_cell(xp, params, word, params.spawn_avoids, [low, high]),) * 2

    def beside(word: Word, coin: Word) -> Word:
        middle = xp.maximum(low, xp.minimum(high, coin))
        in_order = [xp.minimum(low, coin), middle, xp.maximum(high, coin)]
        return _draw_cell(xp, params, word, params.spawn_avoids, in_order)

    def two() -> tuple[Word, Word]:
        red = beside(chance.red_coin, board.blue_coin)
        return red, beside(chance.blue_coin, xp.where(respawn.red, red, board.red_coin))

    red, blue = branch(params.two_coins, two, one)
    return board._replace(
        red_coin=xp.where(respawn.red, red, board.red_coin),
        blue_coin=xp.where(respawn.blue, blue, board.blue_coin),
    )


def _draw_cell(xp: Any, params: Params, word: Word, avoid: Flag, cells: list[Word]) -> Word:
    """Draw a uniform cell. If `avoid`, leave out `cells`, which rise and may end in `ABSENT`."""

    def among_the_rest() -> Word:
        count = narrow(params.cells) - 1
        for cell in cells[1:]:
            count = count - (cell != ABSENT)
        drawn = _below(word, count)
        for cell in cells:  # step over each avoided cell that is not above the drawn one
            drawn = drawn + (drawn >= cell)
        return drawn

    return branch(avoid, among_the_rest, lambda: _below(word, params.cells))


def _below(word: Word, count: Word) -> Word:
    """Return `word * count // 2**32`, computed exactly in 32 bits: `count` is at most 4,096."""
    return narrow(((word >> 16) * count + (((word & 0xFFFF) * count) >> 16)) >> 16)
