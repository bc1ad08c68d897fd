"""`Variant`: what differs between the games. Nothing else knows how a board is packed.

The random stream, the clock, noise, masks and rewards are the same for all, in `packed_game.py`.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from coin_envs.core import boards, observation, streams, transition
from coin_envs.core.params import Params, Word, params_of
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.room.variant import Room
from coin_envs.core.rules import Rules
from coin_envs.core.streams import Draw
from coin_envs.core.transition import Took


class Variant(Protocol):
    """A game under one set of rules, as pure functions of boards. A board is `words` uint32.

    `start` and `step` run on NumPy, JAX and the kernels' tracer. The others run on NumPy and JAX,
    where each word of a board is an array of any shape `games`.

    Attributes:
        players: The number of players, P.
        words: The number of words in a board.
        name: An identifier. One kernel is compiled for each name, so it spells out everything
            that `start` and `step` read from the variant and not from their `params`.
        params: The rules as numbers.
    """

    players: int
    words: int
    name: str
    params: Params

    def start(self, xp: Any, params: Params, draw: Draw) -> Sequence[Word]:
        """Return the first board of an episode."""

    def step(
        self, xp: Any, params: Params, board: Sequence[Word], moves: Sequence[Word], draw: Draw
    ) -> tuple[Sequence[Word], Took]:
        """Return the board after each player's move, and who took whose coin."""

    def observe(self, xp: Any, board: Any) -> Any:
        """Return all players' observations: (P, *games, *obs_shape)."""

    def unpack(self, xp: Any, board: Any) -> dict[str, Any]:
        """Return a board as the arrays of a `GameState`, by name."""

    def pack(self, xp: Any, arrays: Mapping[str, Any]) -> Sequence[Word]:
        """The inverse of `unpack`."""

    def checks(self, arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[np.ndarray, str]]:
        """Yield each test of unpacked boards: which ones pass it, and the fault of the others."""


class Grid:
    """The `Variant` of a `Rules`: the game of `transition.py`. A word holds two cells."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.params = rules, params_of(rules)
        self.players = self.words = rules.players
        self.name = f"grid{rules.players}"

    def start(self, xp: Any, params: Params, draw: Draw) -> Sequence[Word]:
        words = streams.draw_words(draw, streams.START_PLAYERS, self.players)
        chance = transition.draw_chance(params, self.players, draw, streams.START_COINS)
        return boards.pack_board(transition.start(xp, params, words, chance))

    def step(
        self, xp: Any, params: Params, board: Sequence[Word], moves: Sequence[Word], draw: Draw
    ) -> tuple[Sequence[Word], Took]:
        chance = transition.draw_chance(params, self.players, draw, streams.SETTLE)
        moved = transition.move(xp, params, boards.unpack_board(*board), moves)
        settled, took = transition.settle(xp, params, moved, chance)
        return boards.pack_board(settled), took

    def observe(self, xp: Any, board: Any) -> Any:
        return observation.observe(xp, self.rules, boards.unpack_board(*board))

    def unpack(self, xp: Any, board: Any) -> dict[str, Any]:
        side, cells = self.rules.grid_size, boards.unpack_board(*board)
        return {
            "positions": boards.rows_and_columns(xp, side, cells.players, np.int16),
            "coins": boards.rows_and_columns(xp, side, cells.coins, np.int16),
        }

    def pack(self, xp: Any, arrays: Mapping[str, Any]) -> Sequence[Word]:
        return boards.pack_board(self._cells(xp, arrays))

    def checks(self, arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[np.ndarray, str]]:
        rules, coins = self.rules, arrays["coins"]

        def on_board(pairs: np.ndarray) -> Any:
            return ((pairs >= 0) & (pairs < rules.grid_size)).all(axis=-1)

        yield on_board(arrays["positions"]).all(axis=0), "a player is off the board"
        yield (on_board(coins) | (coins == -1).all(axis=-1)).all(axis=0), "a coin is off the board"
        fault = f"it must have {rules.coins} coin(s)"
        if rules.spawn != "anywhere":
            most = boards.most_players_on_a_coin(rules)
            fault += f", with at most {most} player(s) and no other coin on the same cell"
        yield boards.is_possible(rules, self._cells(np, arrays)), fault

    def _cells(self, xp: Any, arrays: Mapping[str, Any]) -> transition.Board:
        side = self.rules.grid_size
        return boards.from_coordinates(xp, side, arrays["positions"], arrays["coins"])


@lru_cache(maxsize=256)
def variant_of(rules: Rules | RoomRules) -> Variant:
    """Return the game that `rules` describe."""
    return Room(rules) if isinstance(rules, RoomRules) else Grid(rules)


def obs_high(rules: Rules | RoomRules) -> int:
    """Return the largest element that an observation can have. The smallest is 0."""
    return rules.players - 1 if isinstance(rules, Rules) and rules.obs_others == "pooled" else 1
