"""The rules of the coin room, written once, in the style of `core/transition.py`.

A board is a list of words, as `boards.py` lays them out. `draw(purpose, block=0)` gives two of the
random words that the game has for that purpose at its current step.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from coin_envs.core import streams
from coin_envs.core.params import Flag, Word, branch, narrow, widen
from coin_envs.core.room.boards import (
    BLUE_COIN,
    EMPTY,
    RED_COIN,
    Player,
    pack_players,
    unpack_players,
)
from coin_envs.core.room.params import FEW_DARTS, RoomParams
from coin_envs.core.room.rules import RELATIVE, TURN
from coin_envs.core.transition import below

Draw = Callable[..., tuple[Word, Word]]
UP, RIGHT, DOWN, LEFT = range(4)


def start(xp: Any, params: RoomParams, words: int, draw: Draw) -> list[Word]:
    """Return the first board of an episode, which has that many words."""
    red_word, blue_word = draw(streams.START_PLAYERS)
    swapped, zero = (red_word & 1) != 0, red_word & 0

    def player(second: Flag, word: Word) -> Player:
        row = xp.where(second, params.second_row, params.first_row)
        column = xp.where(second, params.second_column, params.first_column)
        # Bit 0 chose the start cells. Set it to 1, so that the heading is independent of it.
        return Player(row, column, widen(below(word | 1, params.start_headings)), zero)

    empty, draw_coins = [zero] * (words - 1), partial(draw, streams.START_COINS)
    coins = branch(
        params.socialjax,
        lambda: empty,
        lambda: grow(xp, params, empty, count_darts(params, draw_coins()[0]), draw_coins, []),
    )
    return [pack_players(player(swapped, red_word), player(~swapped, blue_word)), *coins]


def step(
    xp: Any, params: RoomParams, board: Sequence[Word], moves: Sequence[Word], draw: Draw
) -> tuple[list[Word], list[list[Flag]]]:
    """Play one step. Return the new board, and the picks by taker and then by owner.

    Melting Pot grows coins last, but only on cells that had none when the step began, and a coin
    that grows under a player is taken at once. That is the same as growing them first. So under
    both dynamics coins grow, the players move, and each takes the coin that it then stands on.
    """
    before, (darts_word, order_word) = unpack_players(board[0]), draw(streams.SETTLE)
    darts = count_darts(params, darts_word)
    occupied = [cell_of(params, each.row, each.column) for each in before]
    coins = grow(xp, params, list(board[1:]), darts, partial(draw, streams.SETTLE), occupied)
    wanted = [act(xp, params, *pair) for pair in zip(before, moves, strict=True)]
    stopped = _stopped(xp, params, before, wanted, red_wins=narrow(order_word & 1) == 0)
    players = []
    for old, new, stays in zip(before, wanted, stopped, strict=True):
        row, column = xp.where(stays, old.row, new.row), xp.where(stays, old.column, new.column)
        cell = widen(cell_of(params, row, column))
        coin = _coin_at(xp, coins, cell)
        coins = _toggle(xp, coins, cell, coin)
        players.append(Player(row, column, new.heading, narrow(coin)))
    took = [[player.took == RED_COIN, player.took == BLUE_COIN] for player in players]
    return [pack_players(*players), *coins], took


def act(xp: Any, params: RoomParams, player: Player, move: Word) -> Player:
    """Return the player after a move, numbered like the actions, if the other is not in its way."""
    code = narrow(params.move_codes >> widen((move & 7) << 2))
    kind, quarters = (code >> 2) & 3, code & 3
    turned, turns = (player.heading + quarters) & 3, kind == TURN
    direction = xp.where(kind == RELATIVE, turned, quarters)

    def along(position: Word, forward: int, back: int, size: Word) -> Word:
        end = position + (direction == forward) - (direction == back)  # unsigned: -1 is huge
        return xp.where(turns | (end >= narrow(size)), position, end)

    return player._replace(
        row=along(player.row, DOWN, UP, params.rows),
        column=along(player.column, RIGHT, LEFT, params.columns),
        heading=xp.where(turns, turned, player.heading),
    )


def cell_of(params: RoomParams, row: Word, column: Word) -> Word:
    """Return the number of a cell."""
    return narrow(row) * narrow(params.columns) + narrow(column)


def _stopped(
    xp: Any, params: RoomParams, before: Sequence[Player], wanted: Sequence[Player], red_wins: Flag
) -> tuple[Flag, Flag]:
    """Return whether red, and whether blue, must stay on its cell because of the other.

    `red_wins` is a fair coin flip. Under Melting Pot's dynamics the winner moves first, and under
    SocialJax's it gets a free cell that both want.
    """
    red, blue, red_goal, blue_goal = (cell_of(params, *each[:2]) for each in (*before, *wanted))
    red_bumps, blue_bumps, same_goal = red_goal == blue, blue_goal == red, red_goal == blue_goal
    swap = red_bumps & blue_bumps
    # A player that bumps into one who walks away follows it, unless it has to move first.
    red_first, blue_first = red_wins & ~params.socialjax, ~red_wins & ~params.socialjax
    return (
        swap | xp.where(red_bumps, same_goal | red_first, same_goal & ~red_wins),
        swap | xp.where(blue_bumps, same_goal | blue_first, same_goal & red_wins),
    )


def count_darts(params: RoomParams, word: Word) -> Word:
    """Return the Poisson number of darts that a random word draws for `grow`."""

    def count(cuts: Sequence[Word]) -> Word:
        return sum((word < cut for cut in cuts), word & 0)

    few = params.dart_cuts[:FEW_DARTS]
    return branch(params.many_darts, lambda: count(params.dart_cuts), lambda: count(few))


def grow(
    xp: Any, params: RoomParams, coins: list[Word], darts: Word, draw: Draw, occupied: list[Word]
) -> list[Word]:
    """Return the coins after one round of growth.

    A random number for every cell would be slow to draw. Instead, dart i draws a uniform cell and a
    color from `draw(i + 1)`. It leaves a coin unless its cell has one or is a start cell. Under
    SocialJax's dynamics it leaves none on the `occupied` cells either.
    """

    def throw(index: Word, coins: list[Word]) -> list[Word]:
        cell_word, color_word = draw(index + 1)
        cell = below(cell_word, params.rows * params.columns)
        grows = (darts > index) & (_coin_at(xp, coins, widen(cell)) == EMPTY)
        grows &= cell != cell_of(params, params.first_row, params.first_column)
        grows &= cell != cell_of(params, params.second_row, params.second_column)
        for players_cell in occupied:
            grows &= ~(params.socialjax & (cell == players_cell))
        color = (color_word & 0) + RED_COIN + ((color_word >> 1) >= params.red_share)
        return _toggle(xp, coins, widen(cell), xp.where(grows, color, EMPTY))

    return _repeat(xp, params, darts, throw, coins)


def _repeat(
    xp: Any, params: RoomParams, darts: Word, throw: Callable[..., list[Word]], coins: list[Word]
) -> list[Word]:
    """Do `coins = throw(i, coins)` for i = 0, 1, ..., until every game has thrown its darts."""
    if hasattr(xp, "loop"):  # in a kernel
        return xp.loop(darts, throw, coins)
    if xp.__name__ == "jax.numpy":
        from jax import lax

        # The number of rounds is fixed, since a GPU would have to wait for one that it computes.
        rounds = xp.arange(sum(cut > 0 for cut in params.dart_cuts), dtype=xp.uint32)
        return lax.scan(lambda coins, index: (throw(index, coins), None), coins, rounds)[0]
    for index in range(int(xp.max(darts, initial=0))):
        coins = throw(index, coins)
    return coins


def _coin_at(xp: Any, coins: Sequence[Word], cell: Word) -> Word:
    """Return what lies on a cell."""
    word = coins[0]
    for index in range(1, len(coins)):
        word = xp.where((cell >> 4) == index, coins[index], word)
    return (word >> ((cell & 15) << 1)) & 3


def _toggle(xp: Any, coins: Sequence[Word], cell: Word, coin: Word) -> list[Word]:
    """Put `coin` on an empty cell, or take it off the cell on which it lies."""
    bits = coin << ((cell & 15) << 1)
    return [word ^ xp.where((cell >> 4) == index, bits, 0) for index, word in enumerate(coins)]
