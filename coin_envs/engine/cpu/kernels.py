"""The CPU kernels: each loads some games, runs the shared transition and stores the results.

Machine code checks no bounds, so each kernel first checks the shapes of its arrays. For N games:

    packed   the `packed_params`
    state    uint32 (6, N), the rows of `PackedGame`; or (TALLIED_ROWS, N) with pick counts
    mask     (N,) of bytes, nonzero for the games to work on
    actions  (players, N), the caller's integers of any type
    moves    uint8 (2, N), the actions after they were checked
    obs      uint8 (2, bytes), the observations of any format; or empty if none are wanted

The other outputs have the shapes of the fields of `Step`.
"""

from functools import cache
from typing import Any

import numba
from numba import types
from numpy import ndarray as Array

from coin_envs.codegen.buffers import Buffer
from coin_envs.codegen.compiling import array_kernel, for_each_game
from coin_envs.codegen.lanes import Emitter, Lanes
from coin_envs.codegen.packed_params import unpack_params
from coin_envs.core import streams
from coin_envs.core.packed_game import (
    EPISODE,
    KEY0,
    KEY1,
    PackedGame,
    draw,
    ended,
    next_episode,
    next_step,
)
from coin_envs.core.params import Params, narrow
from coin_envs.core.picks import COUNTS, LAST_STEP, TALLIED_ROWS, pack_step
from coin_envs.core.transition import Picks, rewards
from coin_envs.engine.cpu.write_obs import write_obs

STAND_STILL = 255  # the move of a game that a mask leaves out
BAD_ACTION, HAS_ENDED = 1, 2  # the bits of a fault
_WORDS = len(PackedGame._fields)


def load_game(state: Buffer) -> PackedGame:
    """Load the current games."""
    return PackedGame._make(state[row] for row in range(_WORDS))


def advance(
    xp: Emitter, params: Params, state: Buffer, red: Lanes, blue: Lanes
) -> tuple[PackedGame, Picks]:
    """Step the stored games, and update their pick counts if they have any."""
    game, picks, moved = next_step(xp, params, load_game(state), red, blue)
    for row in range(EPISODE):
        state[row] = game[row]

    def tally() -> None:
        for row, pick in enumerate(picks, COUNTS):
            state[row] = state[row] + pick
        state[LAST_STEP] = xp.where(moved, pack_step(xp, picks, red, blue), state[LAST_STEP])

    state.longer_than(_WORDS).branch(tally)
    return game, picks


@for_each_game
def seed_games(xp: Emitter, state: Buffer, seeds: Buffer, mask: Buffer, episode: Buffer) -> None:
    words = (episode.item(0), *streams.stream_key(seeds[0], seeds[1], seeds[2]))
    for row, word in zip((EPISODE, KEY0, KEY1), words, strict=True):
        state[row] = xp.where(mask[0] != 0, word, state[row])


@for_each_game
def reset_games(xp: Emitter, packed: Buffer, state: Buffer, mask: Buffer, obs: Buffer) -> None:
    params, chosen = unpack_params(packed.row), mask[0] != 0
    game = next_episode(xp, params, load_game(state), chosen)
    for row in range(KEY0):
        state[row] = game[row]

    def clear_tally() -> None:
        for row in range(COUNTS, LAST_STEP + 1):
            state[row] = xp.where(chosen, 0, state[row])

    state.longer_than(_WORDS).branch(clear_tally)
    write_obs(xp, params, game, obs)


@for_each_game
def _load(
    xp: Emitter, packed: Buffer, state: Buffer, actions: Buffer, mask: Buffer, moves: Buffer
) -> Lanes:
    params, live = unpack_params(packed.row), narrow(mask[0]) != 0

    def copy(row: int) -> Lanes:
        action = narrow(actions.small_integer(row))
        moves[row] = xp.where(live, action, STAND_STILL)
        return action

    first = copy(0)
    largest = actions.longer_than(1).branch(lambda: xp.maximum(first, copy(1)), lambda: first)
    bad, over = largest >= narrow(params.actions), ended(params, load_game(state))
    return xp.where(live & bad, BAD_ACTION, 0) | xp.where(live & over, HAS_ENDED, 0)


@for_each_game
def _step(xp: Emitter, packed: Buffer, state: Buffer, moves: Buffer, *out: Buffer) -> None:
    obs, reward, truncated, took_own, took_other = out
    params = unpack_params(packed.row)
    game, picks = advance(xp, params, state, moves[0], moves[1])
    took_own[0], took_other[0], took_own[1], took_other[1] = picks
    truncated[0] = narrow(ended(params, game))
    reward[0], reward[1] = rewards(xp, params, picks)
    write_obs(xp, params, game, obs)


@for_each_game
def _observe(xp: Emitter, packed: Buffer, boards: Buffer, obs: Buffer) -> None:
    write_obs(xp, unpack_params(packed.row), boards, obs)


@for_each_game
def _observe_pairs(xp: Emitter, packed: Buffer, boards: Buffer, obs: Buffer) -> None:
    write_obs(xp, unpack_params(packed.row), boards, obs, pairs=True)


@numba.njit(inline="always")
def require(fits: bool) -> None:
    """Refuse to run a kernel whose arrays do not fit each other."""
    if not fits:
        raise ValueError("an array has the wrong shape for these games and rules")


@numba.njit(inline="always")
def games_in(state: Array, stop: int) -> int:
    """Return the number of games, after checking that `state` has its rows and reaches `stop`."""
    require((len(state) == _WORDS or len(state) == TALLIED_ROWS) and state.shape[1] >= stop)
    return state.shape[1]


@numba.njit(inline="always")
def _holds(obs: Array, rows: int, packed: Array, games: int) -> bool:
    """Return whether `obs` is empty, or is the observations of so many games in so many rows."""
    return len(obs) == 0 or (len(obs) == rows and obs.size == games * packed[0, 0])


# Each kernel works on the games from `start` up to `stop`. Its arrays are named one by one,
# because numba takes longer to dispatch on `*arrays`.


@array_kernel
def seed(start: int, stop: int, state: Array, seeds: Array, mask: Array, episode: Array) -> None:
    """Give the masked games the streams of `seed_words`, and the episode number `episode[0]`."""
    games = games_in(state, stop)
    require(seeds.shape == (3, games) and len(mask) == games and len(episode) == 1)
    seed_games(start, stop, (state, seeds, mask, episode))


@array_kernel
def reset(start: int, stop: int, packed: Array, state: Array, mask: Array, obs: Array) -> None:
    """Start the masked games' next episode, and write all games' observations."""
    games = games_in(state, stop)
    require(len(mask) == games and _holds(obs, 2, packed, games))
    reset_games(start, stop, (packed, state, mask, obs))


@array_kernel
def load(
    start: int, stop: int, packed: Array, state: Array, actions: Array, mask: Array, moves: Array
) -> int:
    """Copy one or two rows of `actions` to `moves`, and return the faults of the masked games."""
    games = games_in(state, stop)
    require(len(mask) == actions.shape[1] == moves.shape[1] == games)
    require(0 < len(actions) <= len(moves))
    return _load(start, stop, (packed, state, actions, mask, moves))


@array_kernel
def step(
    start: int,
    stop: int,
    packed: Array,
    state: Array,
    actions: Array,
    mask: Array,
    moves: Array,
    obs: Array,
    reward: Array,
    truncated: Array,
    took_own: Array,
    took_other: Array,
) -> int:
    """Do what `load` does, unless `actions` is empty. Then play `moves`, if there is no fault."""
    games = games_in(state, stop)
    require(reward.shape == took_own.shape == took_other.shape == moves.shape == (2, games))
    require(len(truncated) == len(mask) == games and _holds(obs, 2, packed, games))
    require(len(actions) == 0 or actions.shape == moves.shape)
    faults = _load(start, stop, (packed, state, actions, mask, moves)) if len(actions) else 0
    if not faults:
        _step(start, stop, (packed, state, moves, obs, reward, truncated, took_own, took_other))
    return faults


@cache
def typed_step() -> Any:
    """Return `step`, compiled for its one signature, so that it raises `TypeError` on any other.

    numba looks at each array's dtype, rank, layout and writability on every call in any case, and
    does so several times as fast as Python could.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return step
    words, octets, flags = (kind[:, ::1] for kind in (types.uint32, types.uint8, types.boolean))
    outputs = (octets, types.float32[:, ::1], types.boolean[::1], flags, flags)
    inputs = (words, words, types.int64[:, ::1], types.boolean[::1], octets)
    step.compile((types.int64, types.int64, *inputs, *outputs))
    step.disable_compile()
    return step


@array_kernel
def observe(start: int, stop: int, packed: Array, boards: Array, obs: Array) -> None:
    """Write the observations of packed boards, with a row of `obs` for each player."""
    require(
        len(boards) >= 2 and boards.shape[1] >= stop and _holds(obs, 2, packed, boards.shape[1])
    )
    _observe(start, stop, (packed, boards, obs))


@array_kernel
def observe_pairs(start: int, stop: int, packed: Array, boards: Array, obs: Array) -> None:
    """Write the observations of packed boards to one row of `obs`: red's, blue's, red's, ..."""
    require(
        len(boards) >= 2 and boards.shape[1] >= stop and _holds(obs, 1, packed, boards.shape[1])
    )
    _observe_pairs(start, stop, (packed, boards, obs))


@for_each_game
def _draw_actions(xp: Emitter, state: Buffer, words: Buffer) -> None:
    words[0], words[1] = draw(load_game(state), streams.ACTIONS)


@array_kernel
def draw_action_words(start: int, stop: int, state: Array, words: Array) -> None:
    """Write the random words, uint32 (2, N), that choose both players' next actions."""
    require(words.shape == (2, games_in(state, stop)))
    _draw_actions(start, stop, (state, words))
