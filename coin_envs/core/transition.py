"""The rules of the game, written once for any number of players.

Every function is pure, and has no `if` on a game's values. It uses operators on unsigned integers,
and `where`, `minimum` and `maximum` from `xp`. That is NumPy, `jax.numpy`, or the tracer in
`codegen/lanes.py`, which turns the same calls into CPU vector code or CUDA code.

A cell is numbered `row * side + column`. A random word is a uniform 32-bit integer. In
arithmetic, a flag counts as 0 or 1. The number of players is a Python integer, so loops over the
players are unrolled.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, TypeAlias

from coin_envs.core import streams
from coin_envs.core.params import RECIPROCAL_BITS, Flag, Params, Real, Word, branch, narrow
from coin_envs.core.streams import Draw, cut_action, draw_words

ABSENT = 0xFFFF  # the cell of a coin that is not on the board; larger than every real cell
Took: TypeAlias = Any  # `took[taker][owner]` is a Flag: whether that player took that one's coin


class Board(tuple[Word, ...]):
    """The cell of each player in seat order, and then the cell of each one's coin."""

    def __new__(cls, *cells: Word) -> "Board":
        return super().__new__(cls, cells)

    def __getnewargs__(self) -> tuple[Word, ...]:
        return tuple(self)

    @classmethod
    def _make(cls, cells: Iterable[Word]) -> "Board":
        return cls(*cells)

    players: Any = property(lambda self: self[: len(self) // 2])
    coins: Any = property(lambda self: self[len(self) // 2 :])
    red: Any = property(lambda self: self[0])
    blue: Any = property(lambda self: self[1])
    red_coin: Any = property(lambda self: self.coins[0])
    blue_coin: Any = property(lambda self: self.coins[1])

    def seen_by(self, player: int) -> "Board":
        """Return the board with `player` in red's place, and the others after it in seat order."""
        players, coins = self.players, self.coins
        return Board(*players[player:], *players[:player], *coins[player:], *coins[:player])


class Picks(NamedTuple):
    """A step of two players: whether each took its own coin, and whether it took the other's."""

    red_own: Flag
    red_other: Flag
    blue_own: Flag
    blue_other: Flag

    @classmethod
    def of(cls, took: Took) -> "Picks":
        """Return the picks that `took[taker][owner]` holds."""
        return cls(took[0][0], took[0][1], took[1][1], took[1][0])

    @property
    def took(self) -> Took:
        """The inverse of `of`."""
        return (self.red_own, self.red_other), (self.blue_other, self.blue_own)


class Chance(NamedTuple):
    """The random draws that settle a step, or place the first coins.

    Attributes:
        flip: A fair coin flip. If set, a random tie goes to blue.
        owner: A flag for each seat, one of them set: who gets a single coin, if that is drawn.
        coins: A random word for the cell of each seat's coin.
    """

    flip: Flag
    owner: Sequence[Flag]
    coins: Sequence[Word]


class Respawn(NamedTuple):
    """Whose coins must be placed, and the cells to avoid, which rise and may end in `ABSENT`."""

    due: Sequence[Flag]
    avoided: Sequence[Word]


def draw_chance(params: Params, players: int, draw: Draw, purpose: int) -> Chance:
    """Return the `Chance` of a reset (for the purpose `START_COINS`) or of a step (`SETTLE`)."""
    first, second = draw(purpose)
    flip = narrow(first & 1) != 0
    if players > 2:

        def each() -> list[Word]:
            return [first, second, *draw_words(draw, purpose, players)[2:]]

        seat = below(second, players)
        words = branch(params.coin_each, each, lambda: [first] * players)
        return Chance(flip, [seat == player for player in range(players)], words)
    # Two players need only these two words. Where bit 0 of a word serves as a coin flip, set it
    # to 1, so that the coin's cell is independent of the flip.
    if purpose == streams.START_COINS:
        return Chance(flip, (~flip, flip), (first | 1, second))
    blue = narrow(second & 1) != 0
    second = branch(params.random_owner, lambda: second | 1, lambda: second)
    return Chance(flip, (~blue, blue), (first | 1, second))


def start(xp: Any, params: Params, words: Sequence[Word], chance: Chance) -> Board:
    """Return the first board of an episode, given a random word for each player's cell."""
    players = [below(words[0], params.cells)]
    occupied = players[:]
    for word in words[1:]:
        players.append(_draw_cell(xp, params, word, params.distinct_start, occupied))
        occupied = _insert_new(xp, occupied, players[-1])
    board = Board(*players, *[players[0] | ABSENT] * len(players))
    due = [params.coin_each | owns for owns in chance.owner]
    return _place_coins(xp, params, board, Respawn(due, occupied), chance)


def slip(xp: Any, params: Params, action: Word, word: Word) -> Word:
    """Return the move that is made when a player chooses `action`, given a random word.

    The lowest fraction `noise` of the word's range is cut into one equal share for each action.
    A word in share k gives move k, and any higher word gives the chosen action.
    """
    drawn = cut_action(xp, params.noise_cuts, word)
    return xp.where(drawn < params.actions, narrow(drawn), action)


def move(xp: Any, params: Params, board: Board, moves: Sequence[Word]) -> Board:
    """Return the board after all players have made the moves that `slip` leaves."""
    pairs = zip(board.players, moves, strict=True)
    return Board(*(walk(xp, params, *pair) for pair in pairs), *board.coins)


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


def settle(xp: Any, params: Params, board: Board, chance: Chance) -> tuple[Board, Took]:
    """Let the players take the coins that they stand on, and put those coins back."""
    left, took, respawn = take_coins(xp, params, board, chance)
    return _place_coins(xp, params, left, respawn, chance), took


def take_coins(
    xp: Any, params: Params, board: Board, chance: Chance
) -> tuple[Board, Took, Respawn]:
    """Return the board without the coins that are taken, who takes them, and what comes back."""
    players, coins = board.players, board.coins
    took = [[cell == coin for coin in coins] for cell in players]
    if len(players) == 2:  # with more, `tie` and `pickup` have their defaults
        loses_tie = branch(
            params.tie_random,
            lambda: (chance.flip, ~chance.flip),
            lambda: (narrow(params.tie_blue), narrow(params.tie_red)),
        )
        together = board.red == board.blue
        takes = [~xp.where(together, loses, params.pickup_both) for loses in loses_tie]
        took = [[may & each for each in row] for may, row in zip(takes, took, strict=True)]
    gone = [reduce(or_, takers) for takers in zip(*took, strict=True)]
    left = [xp.where(taken, ABSENT, coin) for taken, coin in zip(gone, coins, strict=True)]

    def single_coin() -> list[Flag]:
        taken = reduce(or_, gone)
        return branch(
            params.random_owner,
            lambda: [taken & owns for owns in chance.owner],
            lambda: gone[-1:] + gone[:-1],  # the next seat gets it
        )

    due = branch(params.coin_each, lambda: gone, single_coin)
    avoided = branch(
        params.spawn_elsewhere,
        lambda: [reduce(xp.minimum, coins), *[board.red | ABSENT] * (len(players) - 1)],
        lambda: reduce(lambda cells, cell: _insert_new(xp, cells, cell), players[1:], [board.red]),
    )
    return Board(*players, *left), took, Respawn(due, avoided)


def rewards(params: Params, took: Took) -> Sequence[Real]:
    """Return each player's reward: own * its coins + other * the others' + robbed * its losses.

    Unless the penalty is per coin, that is linear in `took`, which may then hold counts or means.
    """
    seats = range(len(took))

    def add_up(per_coin: bool) -> list[Real]:
        totals = []
        for me in seats:
            others = [seat for seat in seats if seat != me]
            thefts = [took[thief][me] for thief in others]
            # One term for each flag keeps every product exact, so all devices round alike.
            total = params.pays_own[me] * took[me][me]
            for owner in others:
                total = total + params.pays_other[me] * took[me][owner]
            for theft in [reduce(or_, thefts)] if per_coin else thefts:
                total = total + params.pays_robbed[me] * theft
            totals.append(total)
        return totals

    if len(took) == 2:
        each = add_up(False)
    else:
        each = branch(params.penalty_per_coin, lambda: add_up(True), lambda: add_up(False))
    return branch(params.shared_reward, lambda: [sum(each[1:], each[0])] * len(each), lambda: each)


def _insert(xp: Any, rising: Sequence[Word], cell: Word) -> list[Word]:
    """Return the cells of `rising` and `cell`, in rising order."""
    merged = []
    for each in rising:
        merged.append(xp.minimum(each, cell))
        cell = xp.maximum(each, cell)
    return [*merged, cell]


def _insert_new(xp: Any, rising: Sequence[Word], cell: Word) -> list[Word]:
    """Do `_insert`, with `ABSENT` in the place of a cell that is there already."""
    return _insert(xp, rising, xp.where(reduce(or_, [cell == c for c in rising]), ABSENT, cell))


def _place_coins(xp: Any, params: Params, board: Board, respawn: Respawn, chance: Chance) -> Board:
    """Place the coins that are due, in seat order. Each of several also avoids the others."""
    due, coins = respawn.due, board.coins

    def one() -> list[Word]:
        word = chance.coins[-1]
        for is_due, each in zip(due[:-1], chance.coins, strict=False):
            word = xp.where(is_due, each, word)
        return [_draw_cell(xp, params, word, params.spawn_avoids, respawn.avoided)] * len(due)

    def several() -> list[Word]:
        # A coin that is due is `ABSENT`, so the list can keep one place less than the board has.
        cells = reduce(lambda cells, coin: _insert(xp, cells, coin), coins[1:], respawn.avoided)
        drawn = [_draw_cell(xp, params, chance.coins[0], params.spawn_avoids, cells)]
        for last, word in enumerate(chance.coins[1:]):
            added = xp.where(due[last], drawn[last], ABSENT if last else coins[0])
            cells = _insert(xp, cells, added)[:-1]
            drawn.append(_draw_cell(xp, params, word, params.spawn_avoids, cells))
        return drawn

    drawn = branch(params.coin_each, several, one)
    return Board(*board.players, *map(xp.where, due, drawn, coins))


def _draw_cell(xp: Any, params: Params, word: Word, avoid: Flag, cells: Sequence[Word]) -> Word:
    """Draw a uniform cell. If `avoid`, leave out `cells`, which rise and may end in `ABSENT`."""

    def among_the_rest() -> Word:
        count = narrow(params.cells) - 1
        for cell in cells[1:]:
            count = count - (cell != ABSENT)
        drawn = below(word, count)
        for cell in cells:  # step over each avoided cell that is not above the drawn one
            drawn = drawn + (drawn >= cell)
        return drawn

    return branch(avoid, among_the_rest, lambda: below(word, params.cells))


def below(word: Word, count: Word) -> Word:
    """Return `word * count // 2**32`, computed exactly in 32 bits: `count` is at most 4,096."""
    return narrow(((word >> 16) * count + (((word & 0xFFFF) * count) >> 16)) >> 16)
