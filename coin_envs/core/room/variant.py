"""`Room`: the coin room behind the interface that all games share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from coin_envs.core.params import Flag, Word, make_params
from coin_envs.core.room import boards, transition, windows
from coin_envs.core.room.params import room_params
from coin_envs.core.room.rules import RoomRules


class Room:
    """The `Variant` of some `RoomRules`."""

    players = 2

    def __init__(self, rules: RoomRules) -> None:
        self.rules, self.words = rules, boards.word_count(rules)
        self.name = f"room_of_{self.words}_words"  # the transition reads all else from `params`
        self.params = make_params(rules, **room_params(rules)._asdict())

    def start(self, xp: Any, params: Any, draw: transition.Draw) -> list[Word]:
        return transition.start(xp, params, self.words, draw)

    def step(
        self, xp: Any, params: Any, board: Sequence[Word], moves: Sequence[Word], draw: Any
    ) -> tuple[list[Word], list[list[Flag]]]:
        return transition.step(xp, params, board, moves, draw)

    def observe(self, xp: Any, board: Sequence[Word]) -> Any:
        return windows.observe(xp, self.rules, board)

    def unpack(self, xp: Any, board: Sequence[Word]) -> dict[str, Any]:
        return boards.unpack(xp, self.rules, board)._asdict()

    def pack(self, xp: Any, arrays: Mapping[str, Any]) -> list[Word]:
        return boards.pack(xp, self.rules, boards.RoomArrays(**arrays))

    def checks(self, arrays: Mapping[str, Any]) -> Iterator[tuple[np.ndarray, str]]:
        return boards.faults(self.rules, boards.RoomArrays(**arrays))
