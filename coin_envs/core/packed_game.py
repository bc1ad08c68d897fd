"""A running game of any kind as 32-bit words: its board, its step count and its random stream."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from coin_envs.core import streams
from coin_envs.core.boards import pack_board as pack_board
from coin_envs.core.params import Flag, Params, Word, branch, narrow
from coin_envs.core.transition import Took, slip
from coin_envs.core.variant import Variant

BEFORE_FIRST_EPISODE = 2**32 - 1  # a reset adds 1, which overflows to episode 0
CLOCK_AND_STREAM = 4  # the words that follow a board


class PackedGame(NamedTuple):
    """The whole state of a game. A batch stores its words as the rows of one array."""

    board: Sequence[Word]
    t: Word  # the steps played in this episode
    episode: Word
    key0: Word  # with `key1`, the key of the game's random stream
    key1: Word

    @classmethod
    def of(cls, words: Sequence[Word]) -> "PackedGame":
        """Return the game whose `words` those are."""
        return cls(list(words[:-CLOCK_AND_STREAM]), *words[-CLOCK_AND_STREAM:])

    @property
    def words(self) -> list[Word]:
        """The board's words, and then the other four."""
        return [*self.board, *self[1:]]


def draw(game: PackedGame, purpose: int, block: Word = 0) -> tuple[Word, Word]:
    """Return two of the random words that the game has for `purpose` at its current step."""
    return streams.threefry(game.key0, game.key1 + block, game.episode, (game.t << 4) + purpose)


def next_episode(
    xp: Any,
    variant: Variant,
    params: Params,
    game: PackedGame,
    chosen: Flag,
    draw: Callable[..., Any] = draw,
) -> PackedGame:
    """Start the next episode of the `chosen` games, and leave the others as they are."""
    new = game._replace(t=game.t & 0, episode=game.episode + 1)
    board = variant.start(xp, params, partial(draw, new))
    return game._replace(
        board=[xp.where(chosen, *pair) for pair in zip(board, game.board, strict=True)],
        t=xp.where(chosen, new.t, game.t),
        episode=xp.where(chosen, new.episode, game.episode),
    )


def next_step(
    xp: Any,
    variant: Variant,
    params: Params,
    game: PackedGame,
    actions: Sequence[Word],
    draw: Callable[..., Any] = draw,
) -> tuple[PackedGame, Took, Flag]:
    """Return the games after a step, who took whose coin, and which games were stepped.

    The actions are at most 255. A game that has ended, or has an action out of range, stands
    still, and nobody takes a coin.
    """
    actions, draw = [narrow(action) for action in actions], partial(draw, game)
    moved = ~ended(params, game) & (reduce(xp.maximum, actions) < narrow(params.actions))

    def with_noise() -> list[Word]:
        words = streams.draw_words(draw, streams.NOISE, len(actions))
        return [slip(xp, params, *pair) for pair in zip(actions, words, strict=True)]

    moves = branch(params.noisy, with_noise, lambda: actions)
    board, took = variant.step(xp, params, game.board, moves, draw)
    board = [xp.where(moved, *pair) for pair in zip(board, game.board, strict=True)]
    took = [[flag & moved for flag in row] for row in took]
    return game._replace(board=board, t=game.t + moved), took, moved


def ended(params: Params, game: PackedGame) -> Flag:
    """Return whether the episode is over."""
    return game.t >= params.max_steps
