"""A running game as six 32-bit words: its board, its step count and its random stream."""

from collections.abc import Callable
from typing import Any, NamedTuple

from coin_envs.core import streams
from coin_envs.core.params import Flag, Params, Word, branch, narrow, widen
from coin_envs.core.transition import Board, Chance, Picks, slip, start, transition


class PackedGame(NamedTuple):
    """The whole state of a game, 24 bytes. A batch stores these as the rows of one array."""

    players: Word  # red's cell in the low 16 bits, and blue's in the high 16
    coins: Word  # the same for their coins
    t: Word  # the steps played in this episode
    episode: Word
    key0: Word  # with `key1`, the key of the game's random stream
    key1: Word


PLAYERS, COINS, T, EPISODE, KEY0, KEY1 = range(6)
BEFORE_FIRST_EPISODE = 2**32 - 1  # a reset adds 1, which overflows to episode 0


def unpack_board(players: Word, coins: Word) -> Board:
    """Return the board that two words hold."""
    return Board._make(map(narrow, (players & 0xFFFF, players >> 16, coins & 0xFFFF, coins >> 16)))


def pack_board(board: Board) -> tuple[Word, Word]:
    """Return the two words that hold a board."""
    red, blue, red_coin, blue_coin = map(widen, board)
    return red | (blue << 16), red_coin | (blue_coin << 16)


def draw(game: PackedGame, purpose: int) -> tuple[Word, Word]:
    """Return the two random words that the game has for `purpose` at its current step."""
    return streams.threefry(game.key0, game.key1, game.episode, (game.t << 4) + purpose)


Draw = Callable[[PackedGame, int], tuple[Word, Word]]


def next_episode(
    xp: Any, params: Params, game: PackedGame, chosen: Flag, draw: Draw = draw
) -> PackedGame:
    """Start the next episode of the `chosen` games, and leave the others as they are."""
    new = game._replace(t=game.t & 0, episode=game.episode + 1)
    players = draw(new, streams.START_PLAYERS)
    board = start(xp, params, *players, _chance(*draw(new, streams.START_COINS)))
    words = zip((*pack_board(board), new.t, new.episode), game[:KEY0], strict=True)
    return PackedGame._make([*(xp.where(chosen, *pair) for pair in words), *game[KEY0:]])


def next_step(
    xp: Any,
    params: Params,
    game: PackedGame,
    red_action: Word,
    blue_action: Word,
    draw: Draw = draw,
) -> tuple[PackedGame, Picks, Flag]:
    """Return the games after a step, their picks, and which of them were stepped.

    The actions are at most 255. A game that has ended, or has an action out of range, stands
    still and has no picks.
    """
    red, blue = narrow(red_action), narrow(blue_action)
    moved = ~ended(params, game) & (xp.maximum(red, blue) < narrow(params.actions))

    def with_noise() -> tuple[Word, Word]:
        red_word, blue_word = draw(game, streams.NOISE)
        return slip(xp, params, red, red_word), slip(xp, params, blue, blue_word)

    red_move, blue_move = branch(params.noisy, with_noise, lambda: (red, blue))
    chance = _chance(*draw(game, streams.SETTLE))
    # Where bit 0 of the second word chooses the owner, the placement must not depend on it either.
    blue_coin = branch(params.random_owner, lambda: chance.blue_coin | 1, lambda: chance.blue_coin)
    before = unpack_board(game.players, game.coins)
    chance = chance._replace(blue_coin=blue_coin)
    board, picks = transition(xp, params, before, red_move, blue_move, chance)
    board = Board._make(xp.where(moved, *pair) for pair in zip(board, before, strict=True))
    game = PackedGame._make([*pack_board(board), game.t + moved, *game[EPISODE:]])
    return game, Picks._make(pick & moved for pick in picks), moved


def ended(params: Params, game: PackedGame) -> Flag:
    """Return whether the episode is over."""
    return game.t >= params.max_steps


def _chance(first: Word, second: Word) -> Chance:
    # Bit 0 is the coin flip. Set it to 1, so that the placement is independent of it.
    return Chance(narrow(first & 1) != 0, first | 1, second, narrow(second & 1) != 0)
