"""What a player sees of a room: the windows as tables, which each device only has to look up.

In the tables, a number stands for all the planes of one cell of a window: bit p is plane p.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from coin_envs.core.params import Word
from coin_envs.core.room.boards import BLUE_COIN, RED_COIN, unpack_cells, unpack_players
from coin_envs.core.room.rules import PLANES, WINDOW, RoomRules

OUTSIDE = 3  # beside EMPTY, RED_COIN and BLUE_COIN: what a cell outside the room holds
_OWN_ROW, _OWN_COLUMN = 9, 5  # the player's place in its window
AHEAD = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # one step for each heading: rows, columns


class Planes(NamedTuple):
    """The planes that are set on a cell of a window. Each array is uint16, with the viewer first.

    Attributes:
        things: (2, 4), by what the cell holds. Only the first four planes show these.
        me: (2, 4, 4), on the viewer's cell, by the coin that red and that blue last took.
        other: (2, 4), on the other's cell, by the left turns from the viewer's heading to its.
    """

    things: np.ndarray
    me: np.ndarray
    other: np.ndarray


@lru_cache
def planes_of(view: str) -> Planes:
    """Return the planes of an `obs_view`."""
    things, me, other = (np.zeros(shape, np.uint16) for shape in ((2, 4), (2, 4, 4), (2, 4)))
    for viewer, (mine, theirs) in enumerate([(RED_COIN, BLUE_COIN), (BLUE_COIN, RED_COIN)]):
        if view == "socialjax":
            things[viewer, [OUTSIDE, RED_COIN, BLUE_COIN]] = 1 << np.array([0, 2, 3])
            me[viewer] = 1 << (5 - viewer)
            other[viewer] = (1 << (4 + viewer)) | (1 << (6 + np.arange(4)))
        else:
            things[viewer, [mine, theirs, OUTSIDE]] = 1 << np.array([1, 2, 3])
            other[viewer] = 1
            took = np.indices((4, 4))
            i_took, it_took = took[viewer], took[1 - viewer]
            picks = [it_took == mine, i_took == mine, i_took == theirs, it_took == theirs]
            me[viewer] = sum(pick << plane for plane, pick in enumerate(picks))
    return Planes(things, me, other)


@lru_cache
def offsets_of(view: str) -> np.ndarray:
    """Return how many rows down and columns right of the player each cell of its window lies.

    The shape is (4, 11, 11, 2), with the player's heading first.
    """
    i, j = np.indices((WINDOW, WINDOW))[..., None]
    ahead, right = AHEAD[:, None, None], np.roll(AHEAD, -1, axis=0)[:, None, None]
    offsets = (_OWN_ROW - i) * ahead + (j - _OWN_COLUMN) * right
    if view == "socialjax":  # it turns the window by half a circle for the headings up and down
        offsets[::2] = offsets[::2, ::-1, ::-1].copy()
    return offsets


@lru_cache(maxsize=16)
def cells_of(grid_size: tuple[int, int], view: str) -> np.ndarray:
    """Return the room's cell that each cell of a window shows: uint16 (cells * 4, 11, 11).

    The first index is 4 times the player's cell, plus its heading. Outside the room the entry is
    the number of cells, which is one more than the last cell's.
    """
    players = np.indices(grid_size).reshape(2, -1).T
    shown = players[:, None, None, None] + offsets_of(view)
    inside = ((shown >= 0) & (shown < grid_size)).all(axis=-1)
    cells = np.where(inside, shown[..., 0] * grid_size[1] + shown[..., 1], len(players))
    return cells.reshape(-1, WINDOW, WINDOW).astype(np.uint16)


def observe(xp: Any, rules: RoomRules, board: Sequence[Word]) -> Any:
    """Return both players' observations of boards, given their words: (2, ..., *obs_shape)."""
    count, games = math.prod(rules.grid_size), xp.shape(board[0])
    players, planes = unpack_players(board[0]), planes_of(rules.obs_view)
    table = cells_of(rules.grid_size, rules.obs_view).reshape(-1, WINDOW**2)
    contents = unpack_cells(xp, board[1:])[..., :count]
    contents = xp.pad(contents, [(0, 0)] * len(games) + [(0, 1)], constant_values=OUTSIDE)
    cells = [player.row * rules.grid_size[1] + player.column for player in players]
    windows = []
    for viewer, (me, other) in enumerate([players, players[::-1]]):
        shown = _look_up(xp, table, 4 * cells[viewer] + me.heading)
        window = _look_up(xp, planes.things[viewer], xp.take_along_axis(contents, shown, axis=-1))
        marks = (
            _look_up(xp, planes.me[viewer].ravel(), 4 * players[0].took + players[1].took),
            _look_up(xp, planes.other[viewer], (me.heading - other.heading) & 3),
        )
        for cell, mark in zip((cells[viewer], cells[1 - viewer]), marks, strict=True):
            window = xp.where(shown == cell.astype(xp.uint16)[..., None], mark[..., None], window)
        windows.append(window)
    bits = xp.arange(PLANES[rules.obs_view], dtype=xp.uint16)
    if rules.obs_layout == "hwc":
        obs = xp.stack(windows)[..., None] >> bits
    else:
        obs = xp.stack(windows)[..., None, :] >> bits[:, None]
    return (obs & 1).astype(rules.obs_dtype).reshape(2, *games, *rules.obs_shape)


def _look_up(xp: Any, table: np.ndarray, index: Word) -> Any:
    """Return `table[index]`. On a mesh of devices, JAX must be told to shard it like the index."""
    if xp is np:
        return table[index]
    import jax

    index = index[None]  # with a scalar index, JAX would ignore `out_sharding`
    return xp.asarray(table).at[index].get(out_sharding=jax.typeof(index).sharding)[0]
