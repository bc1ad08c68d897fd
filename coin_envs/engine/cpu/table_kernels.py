"""The kernels that play a `Table`, which only two players on a grid have."""

from functools import partial
from typing import Any

import numba
import numpy as np

from coin_envs.codegen.buffers import Buffer
from coin_envs.codegen.compiling import for_each_game, kernel
from coin_envs.codegen.lanes import Emitter, Lanes
from coin_envs.codegen.packed_params import packed_params, unpack_params
from coin_envs.core import streams
from coin_envs.core.boards import board_index, coin_index, unpack_board
from coin_envs.core.observation import centered
from coin_envs.core.packed_game import BEFORE_FIRST_EPISODE, PackedGame, draw
from coin_envs.core.params import Params, branch
from coin_envs.core.picks import PICK_CODES, code_seen_by
from coin_envs.core.rules import Rules
from coin_envs.core.table import BOARDS, CUTS, LAST_TIME, MEMORIES, RELATIVE, START, UPDATE
from coin_envs.core.variant import variant_of
from coin_envs.engine.cpu import programs
from coin_envs.engine.cpu.kernels import require

BLOCK = 256  # games whose state stays in the first-level cache through an episode
_GRID = variant_of(Rules())  # it stands for all rules of two players
_, COUNTS, LAST_STEP, TALLIED_ROWS = programs.rows_of(_GRID)
_PACKED_ROWS = len(packed_params(_GRID.params))
seed_games, reset_games = (
    for_each_game(partial(p, _GRID)) for p in (programs.seed, programs.reset)
)


def _choose(
    xp: Emitter,
    params: Params,
    game: PackedGame,
    last: Lanes,
    player: int,
    word: Lanes,
    *seat: Buffer,
) -> tuple[Lanes, Lanes, Lanes]:
    """A player's action, its updated memory, and the row of its table that it played."""
    header, cuts, memories = seat

    def remember() -> Lanes:
        before = xp.minimum(memories[player], header.item(MEMORIES) - 1)  # never past the table
        at = before * PICK_CODES + code_seen_by(last, player) + UPDATE
        return xp.where(game.t == 0, header.item(START), header.take(at)[0])

    memory = branch(header.item(MEMORIES) != 1, remember, lambda: xp.lanes(0))

    def look_up() -> tuple[Lanes, Lanes]:
        board = unpack_board(*game.board).seen_by(player)
        index = branch(
            header.item(RELATIVE) != 0,
            lambda: coin_index(xp, params, centered(xp, params, board)),
            lambda: board_index(xp, params, board),
        )
        time, boards = xp.minimum(game.t, header.item(LAST_TIME)), header.item(BOARDS)
        row = (time * header.item(MEMORIES) + memory) * boards + xp.minimum(index, boards - 1)
        return streams.cut_action(xp, cuts.take(row * CUTS, CUTS), word), row

    def only_row() -> tuple[Lanes, Lanes]:  # as in `random`, the environments' default opponent
        return streams.cut_action(xp, map(cuts.item, range(CUTS)), word), xp.lanes(0)

    action, row = branch(cuts.longer_than(CUTS), look_up, only_row)
    return action, memory, row


def _seat_program(player: int) -> Any:
    def program(
        xp: Emitter, packed: Buffer, state: Buffer, moves: Buffer, rows: Buffer, *seat: Buffer
    ) -> None:
        params, memories = unpack_params(_GRID.params, packed.row), seat[-1]
        game = programs.load_game(_GRID, state)
        word = draw(game, streams.ACTIONS)[player]
        chosen = _choose(xp, params, game, state[LAST_STEP], player, word, *seat)
        moves[player], memories[player], rows[0] = chosen

    return for_each_game(program)


_choose_red, _choose_blue = _seat_program(0), _seat_program(1)


@kernel
def choose(player: int, count: int, *arrays: np.ndarray) -> None:
    """Write a player's next moves. Arrays: params, state, moves, rows, the table, memories."""
    state, moves, rows, memories = arrays[1], arrays[2], arrays[3], arrays[-1]
    require(len(arrays[0]) == _PACKED_ROWS and state.shape == (TALLIED_ROWS, count))
    require(moves.shape == memories.shape == (2, count) and len(rows) == count)
    if player:
        _choose_blue(0, count, arrays)
    else:
        _choose_red(0, count, arrays)


@for_each_game
def _play(xp: Emitter, packed: Buffer, state: Buffer, memories: Buffer, *tables: Buffer) -> None:
    params, actions = unpack_params(_GRID.params, packed.row), []
    game = programs.load_game(_GRID, state)
    for player, word in enumerate(draw(game, streams.ACTIONS)):
        seat = (*tables[2 * player : 2 * player + 2], memories)
        action, memories[player], _ = _choose(
            xp, params, game, state[LAST_STEP], player, word, *seat
        )
        actions.append(action)
    programs.advance(_GRID, xp, params, state, actions)


@numba.njit(inline="always")
def _total(state: np.ndarray, row: int, size: int) -> np.uint32:
    """Sum the start of a row modulo 2**32, which is twice as fast as a sum in 64 bits."""
    total = np.uint32(0)
    for i in range(size):
        total = np.uint32(total + state[row, i])
    return total


@kernel
def play_steps(
    packed: np.ndarray,
    seeds: np.ndarray,
    state: np.ndarray,
    memories: np.ndarray,
    restart: bool,
    counts: np.ndarray,
    by_step: np.ndarray,
    *tables: np.ndarray,
) -> None:
    """Play `len(by_step)` steps between two tables in each game, and write no observations.

    Games are played `BLOCK` at a time. So only `BLOCK` games can be continued by another call.

    Args:
        packed: The `packed_params`.
        seeds: uint32 (3, games), from `seed_words`.
        state: uint32 (TALLIED_ROWS, BLOCK), the games that are being played.
        memories: uint32 (2, BLOCK), both players' memories in those games.
        restart: Whether to start new episodes, or to continue those in `state`.
        counts: uint32 (4, games). It is set to each episode's count of each of `Picks` so far.
        by_step: uint32 (steps, 4). Each step's picks in all games are added to it.
        *tables: The `arrays` of red's table, and then those of blue's.
    """
    require(state.shape == (TALLIED_ROWS, BLOCK) and memories.shape == (2, BLOCK))
    require(len(packed) == _PACKED_ROWS)
    require(len(seeds) == 3 and counts.shape == (4, seeds.shape[1]) and by_step.shape[1] == 4)
    words, before = np.empty((3, BLOCK), np.uint32), np.zeros(4, np.uint32)
    everyone, no_obs = np.ones(BLOCK, np.bool_), np.empty((0, 0), np.uint8)
    episode = np.full(1, BEFORE_FIRST_EPISODE, np.uint32)
    for first in range(0, seeds.shape[1], BLOCK):
        size = min(BLOCK, seeds.shape[1] - first)
        if restart:
            for row in range(3):
                for i in range(size):
                    words[row, i] = seeds[row, np.uint64(first + i)]
            seed_games(0, size, (state, words, everyone, episode))
            reset_games(0, size, (packed, state, everyone, no_obs))
        for pick in range(4):
            before[pick] = _total(state, COUNTS + pick, size)
        for t in range(len(by_step)):
            _play(0, size, (packed, state, memories, tables[0], tables[1], tables[2], tables[3]))
            for pick in range(4):
                total = _total(state, COUNTS + pick, size)
                by_step[t, pick] += total - before[pick]
                before[pick] = total
        for pick in range(4):
            for i in range(size):
                counts[pick, np.uint64(first + i)] = state[COUNTS + pick, i]
