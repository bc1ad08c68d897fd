"""`RoomRules` as the plain numbers that the room's transition reads."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from coin_envs.core.params import Flag, Word
from coin_envs.core.room.rules import MOVES, RoomRules

# At the highest growth that the rules allow, a step needs more darts with a probability of 1e-12.
MOST_DARTS = 64
FEW_DARTS = 8  # enough for the presets


class RoomParams(NamedTuple):
    """The rules of a room as scalars. A cell is numbered `row * columns + column`."""

    rows: Word
    columns: Word
    move_codes: Word  # four bits for each action: 4 times its kind, plus its quarter turns
    first_row: Word  # the row and the column of one start cell
    first_column: Word
    second_row: Word  # and of the other
    second_column: Word
    start_headings: Word  # a player starts with one of the first so many headings
    red_share: Word  # how many of 2**31 random values make a dart red
    socialjax: Flag  # whether the dynamics are SocialJax's, and not Melting Pot's
    many_darts: Flag  # whether a step can throw more than FEW_DARTS
    dart_cuts: tuple[Word, ...]  # entry k is 2**32 times the probability of more than k darts


@lru_cache(maxsize=256)
def room_params(rules: RoomRules) -> RoomParams:
    """Return the `RoomParams` of `rules` as NumPy scalars."""
    (rows, columns), growth = rules.grid_size, sum(rules.growth)
    socialjax = rules.dynamics == "socialjax"
    codes = [4 * kind + quarters for kind, quarters in map(MOVES.__getitem__, rules.moves)]
    words = {
        "rows": rows,
        "columns": columns,
        "move_codes": sum(code << 4 * action for action, code in enumerate(codes)),
        "first_row": 1,
        "first_column": 1 if socialjax else columns - 2,
        "second_row": rows - 2,
        "second_column": columns - 2 if socialjax else 1,
        "start_headings": 3 if socialjax else 4,
        "red_share": round(2**31 * rules.growth[0] / growth) if growth else 0,
    }
    # If a room gets Poisson(m * cells) darts, each cell gets Poisson(m) of them, independently of
    # the other cells. It is hit with probability 1 - exp(-m), which must be `growth`.
    cuts = _poisson_tails(-math.log1p(-growth) * rows * columns)
    return RoomParams(
        **{name: np.uint32(value) for name, value in words.items()},
        socialjax=np.bool_(socialjax),
        many_darts=np.bool_(cuts[FEW_DARTS] > 0),
        dart_cuts=tuple(map(np.uint32, cuts)),
    )


def _poisson_tails(mean: float) -> list[int]:
    """Return 2**32 P(count > k) for each k below `MOST_DARTS`, rounded to fit in a word."""
    tails, tail, probability = [], 1.0, math.exp(-mean)
    for count in range(MOST_DARTS):
        tail -= probability
        probability *= mean / (count + 1)
        tails.append(min(round(2**32 * tail), 2**32 - 1))
    return tails
