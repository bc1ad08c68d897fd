"""The scripts of the coin room, as the costs of actions. They see the whole room.

A script walks a shortest path to the nearest coin that it wants. While it is calm it wants its own
coins, and walks around the other's. While it is angry it wants all. It always walks around the
other player. Its memory is a *grudge*, which starts at 0, and it is angry while that is positive.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from coin_envs.codegen.compiling import array_kernel
from coin_envs.core.room.boards import Player
from coin_envs.core.room.params import room_params
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.room.transition import act

_MOST_GRUDGE = 3
_BEST, _TURN, _HARMLESS, _THEFT = range(4)  # the costs of actions
# The sets of cells that a search keeps. NEAR has one for each heading: the cells from which a
# wanted coin is at most so many actions away. BEFORE is NEAR one round earlier.
_MINE, _THEIRS, _FREE, _NEAR, _BEFORE, _SETS = 0, 1, 2, 3, 7, 11

# The grudge after a step, given the grudge before it, whether the script was robbed on that step,
# and whether it stole. All three have the shape (n,).
GrudgeUpdate = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
GRUDGE_UPDATES: dict[str, GrudgeUpdate] = {
    "grim": lambda grudge, robbed, stole: grudge | robbed,
    "tit_for_tat": lambda grudge, robbed, stole: np.clip(
        grudge + robbed - stole, -_MOST_GRUDGE, _MOST_GRUDGE
    ),
}


def room_costs(
    rules: RoomRules,
    positions: np.ndarray,
    headings: np.ndarray,
    coins: np.ndarray,
    angry: bool | np.ndarray,
) -> np.ndarray:
    """Return the cost of each action in n games: uint8 (actions, n). Scripts take the cheapest.

    The first steps of the shortest paths cost the least. A script that can reach no coin which it
    wants waits, so that it takes no coin by accident.

    Args:
        rules: The rules of the room.
        positions: Integers (2, n, 2), the row and column of the script and then of the other.
        headings: Integers (2, n), in the same order.
        coins: bool (2, n, rows, columns), the script's coins and then the other's.
        angry: bool, or bool (n,). `False` gives `cooperate` and `True` gives `defect`.
    """
    count = len(headings[0])
    if np.shape(positions) != (2, count, 2) or np.shape(coins) != (2, count, *rules.grid_size):
        raise ValueError(f"positions and coins do not fit {count} rooms of {rules.grid_size}")
    places = np.ascontiguousarray(positions, np.int64)
    if ((places < 0) | (places >= rules.grid_size)).any():
        raise ValueError(f"a player is outside the room of {rules.grid_size}")
    facing, moods = np.asarray(headings[0], np.int64) & 3, np.full(count, angry, np.bool_)
    cells = np.reshape(coins, (2, count, math.prod(rules.grid_size)))
    bits = np.ascontiguousarray(np.packbits(cells, axis=-1, bitorder="little"))
    costs = np.empty((count, rules.num_actions), np.uint8)
    sets = np.zeros((_SETS, rules.grid_size[0] + 2), np.int64)
    _search(*_effects(rules), rules.grid_size[1], places, facing, bits, moods, sets, costs)
    return costs.T


@lru_cache(maxsize=64)
def _effects(rules: RoomRules) -> tuple[np.ndarray, bool]:
    """Return what the actions do, and whether a shortest path may need a turn.

    The first is int64 (4, actions, 3): for each heading and action, the rows down, the columns
    right and the next heading.
    """
    heading, action = np.indices((4, rules.num_actions), np.uint32)
    inner = np.ones_like(heading)  # cell (1, 1) has no wall beside it
    after = act(np, room_params(rules), Player(inner, inner, heading, inner), action)
    effects = np.stack(after[:3], axis=-1).astype(np.int64) - (1, 1, 0)
    directions = [{(down, right) for down, right, _ in each} - {(0, 0)} for each in effects]
    return effects, any(len(each) < 4 for each in directions)


@array_kernel
def _search(
    effects: np.ndarray,
    turns: bool,
    columns: int,
    positions: np.ndarray,
    headings: np.ndarray,
    coins: np.ndarray,
    angry: np.ndarray,
    sets: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Fill `costs` by a breadth-first search that spreads from the wanted coins to the script.

    `coins` has a bit for each cell. Each of `sets` has an integer for each row, with a bit for each
    column. Rows are numbered from 1 there, so that an empty row lies above and below the room.
    """
    for game in range(len(costs)):
        heading, row, column = headings[game], positions[0, game, 0] + 1, positions[0, game, 1]
        first, last = (0, 4) if turns else (heading, heading + 1)  # the headings to search
        for owner in (_MINE, _THEIRS):
            _read_rows(coins[owner, game], columns, sets[owner])
        for each in range(1, sets.shape[1] - 1):
            free = (1 << columns) - 1 - (0 if angry[game] else sets[_THEIRS, each])
            sets[_FREE, each] = free
            for facing in range(first, last):
                sets[_NEAR + facing, each] = (sets[_MINE, each] | sets[_THEIRS, each]) & free
        sets[_FREE, positions[1, game, 0] + 1] &= ~(1 << positions[1, game, 1])

        found, spreading = False, True
        while spreading:
            for action in range(effects.shape[1]):
                down, right, facing = effects[heading, action]
                bit = (1 << (column + right + 1)) >> 1  # 0 beyond the left wall
                if first <= facing < last and sets[_NEAR + facing, row + down] & bit:
                    costs[game, action], found = _BEST, True
                else:
                    costs[game, action] = _THEFT if sets[_THEIRS, row + down] & bit else _HARMLESS
            spreading = not found and _spread(effects, first, last, sets)
        for action in range(effects.shape[1]):
            down, right, facing = effects[heading, action]
            if not found and down == right == 0:
                costs[game, action] = _BEST if facing == heading else _TURN


@array_kernel
def _read_rows(octets: np.ndarray, columns: int, rows: np.ndarray) -> None:
    """Cut a bit for each cell into an integer for each row."""
    bits, held, read = np.int64(0), 0, 0
    for row in range(1, len(rows) - 1):
        while held < columns:
            bits, held, read = bits | (np.int64(octets[read]) << held), held + 8, read + 1
        rows[row], bits, held = bits & ((1 << columns) - 1), bits >> columns, held - columns


@array_kernel
def _spread(effects: np.ndarray, first: int, last: int, sets: np.ndarray) -> bool:
    """Add to NEAR the free cells from which one action leads into it. Return whether any is new."""
    rows, added = sets.shape[1] - 2, 0
    for heading in range(first, last):
        for row in range(rows + 2):
            sets[_BEFORE + heading, row] = sets[_NEAR + heading, row]
    for heading in range(first, last):
        near, free = sets[_NEAR + heading, 1:], sets[_FREE, 1:]
        for action in range(effects.shape[1]):
            down, right, facing = effects[heading, action]
            if first <= facing < last:
                goals = sets[_BEFORE + facing, 1 + down :]
                for row in range(rows):
                    new = ((goals[row] << 1) >> (right + 1)) & free[row]
                    added |= new & ~near[row]
                    near[row] |= new
    return added != 0
