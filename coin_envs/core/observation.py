"""What a player sees: where each player and each coin stands in its observation."""

import math
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from coin_envs.core.params import Flag, Params, Word, branch, narrow, params_of
from coin_envs.core.replay import check_coins
from coin_envs.core.rules import DIRECTIONS, Rules
from coin_envs.core.transition import ABSENT, Board, Picks, coordinates, walk


def planes(xp: Any, params: Params, board: Board, viewer: int) -> Board:
    """Return the board as `viewer` is shown it: its cells in the order of the planes."""
    return Board._make(
        branch(
            params.egocentric,
            lambda: centered(xp, params, board.seen_by(viewer)),
            lambda: fixed_planes(params.shared_view, board, viewer),
        )
    )


def fixed_planes(shared_view: Flag, board: Board, viewer: int) -> Board:
    """Return `planes` for the two views that do not move with the player."""
    if viewer == 0:
        return board
    return Board._make(branch(shared_view, lambda: board, lambda: board.seen_by(viewer)))


def marks(xp: Any, params: Params, shown: Board) -> list[Word]:
    """The flat index of each player and coin in an observation whose `planes` are `shown`.

    An absent coin repeats the first index, so that a writer needs no branch. The element at that
    index is 1. Any other is the number of its marks, which exceeds 1 only in a pooled plane.
    """
    starts, players = params.plane_starts, len(shown.players)
    at = [cell * params.cell_stride + start for cell, start in zip(shown, starts, strict=True)]
    coins = zip(shown.coins, at[players:], strict=True)
    return at[:players] + [xp.where(cell == ABSENT, at[0], mark) for cell, mark in coins]


def observe(xp: Any, rules: Rules, board: Board) -> Any:
    """Return all players' observations (P, ..., *obs_shape) with NumPy or JAX."""
    params, viewers = params_of(rules), range(rules.players)
    at = xp.array([marks(xp, params, planes(xp, params, board, viewer)) for viewer in viewers])
    index = xp.arange(math.prod(rules.obs_shape), dtype=np.uint32)
    first, *rest = (at[:, thing, ..., None] == index for thing in range(len(board)))
    if rules.obs_others == "pooled":
        obs = xp.where(first, 1, sum(each.astype(np.uint8) for each in rest))
    else:
        obs = reduce(or_, rest, first)
    return obs.astype(rules.obs_dtype).reshape(*at.shape[:1], *at.shape[2:], *rules.obs_shape)


def centered(xp: Any, params: Params, board: Board) -> Board:
    """The board shifted so that red stands in the middle."""
    side = narrow(params.side)
    middle = side + (side >> 1)  # plus one side, so that the differences are positive
    down, right = (_wrap(xp, params, middle - each) for each in coordinates(params, board.red))
    return _shifted(xp, params, board, down, right)


def read_board(rules: Rules, obs: np.ndarray) -> Board:
    """The cells of the ones in two-player observations (..., *obs_shape).

    For red's observations that is the board; under the egocentric view, the board around red.
    """
    games, cells = obs.shape[: obs.ndim - len(rules.obs_shape)], rules.grid_size**2
    if rules.obs_layout == "hwc":
        shown = np.moveaxis(obs.reshape(*games, cells, 4), -1, 0)
    else:
        shown = np.moveaxis(obs.reshape(*games, 4, cells), -2, 0)
    return Board._make(
        np.where(shown.any(axis=-1), shown.argmax(axis=-1), ABSENT).astype(np.uint32)
    )


def read_boards(
    rules: Rules, obs: np.ndarray, red_actions: np.ndarray, picks: Picks | None = None
) -> Board:
    """Return the boards (E, T + 1) of episodes, from red's observations and its actions (E, T).

    The egocentric view does not show where red stands. Red is taken to start in the middle and
    to follow its moves. Under noise those are not always its actions, so they are inferred from
    what it sees next. Give the `picks` (E, T) then, or an inferred move may contradict them.
    """
    boards, params = read_board(rules, obs), params_of(rules)
    if rules.obs_view != "egocentric":
        return boards
    moves = _infer_moves(rules, boards, red_actions, picks) if rules.noise else red_actions
    steps = np.array([DIRECTIONS[move] for move in rules.moves])[moves]
    walked = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))) % rules.grid_size
    return _shifted(np, params, boards, *np.moveaxis(walked.astype(np.uint32), -1, 0))


def _infer_moves(rules: Rules, seen: Board, actions: np.ndarray, picks: Picks | None) -> np.ndarray:
    """Return a move of red's that explains each step between egocentric boards, (E, T).

    That is the chosen action where it explains the step, and where no move does.
    """
    params, before = params_of(rules), Board._make(cells[:, :-1] for cells in seen)
    after = Board._make(cells[:, 1:] for cells in seen)
    every_move = np.arange(rules.num_actions, dtype=np.uint32)[:, None, None]
    blue_ends, explains = walk(np, params, before.blue, every_move), []
    for move in rules.moves:
        down, right = (np.uint32(step % rules.grid_size) for step in DIRECTIONS[move])
        moved = _shifted(np, params, after, down, right)
        coins_fit = check_coins(rules, before, moved, picks)[1]
        explains.append(coins_fit & (blue_ends == moved.blue).any(axis=0))
    return np.argmax(2 * np.array(explains) + (every_move == actions), axis=0)


def _shifted(xp: Any, params: Params, board: Board, down: Word, right: Word) -> Board:
    """Shift everything on the board by 0 to `side` rows down and columns right, wrapping around."""

    def shift(cell: Word) -> Word:
        row, column = coordinates(params, cell)
        row, column = _wrap(xp, params, row + down), _wrap(xp, params, column + right)
        return xp.where(cell == ABSENT, cell, row * narrow(params.side) + column)

    return Board._make(map(shift, board))


def _wrap(xp: Any, params: Params, value: Word) -> Word:
    """Return `value % side` for a value below twice the side. Unsigned, a negative is huge."""
    return xp.minimum(value, value - narrow(params.side))
