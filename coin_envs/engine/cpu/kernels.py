"""The CPU kernels: load games, run the one transition, store the results.

Callers check shapes first. An empty output array means that the output is not wanted.
"""

import numpy as np

from coin_envs.codegen.buffers import Buffer
from coin_envs.codegen.compiling import for_each_game, kernel
from coin_envs.codegen.lanes import Emitter, Lanes
from coin_envs.codegen.packed_params import unpack_params
from coin_envs.core import streams
from coin_envs.core.packed_game import (
    EPISODE,
    KEY0,
    KEY1,
    PackedGame,
    T,
    draw,
    ended,
    next_episode,
    next_step,
)
from coin_envs.core.params import Params
from coin_envs.core.picks import COUNTS, LAST_STEP, pack_step
from coin_envs.core.transition import Picks, rewards
from coin_envs.engine.cpu.write_obs import paint

STAND_STILL = 255  # the move of a game that a mask leaves out
FINE, BAD_ACTION, HAS_ENDED = range(3)
_WORDS = len(PackedGame._fields)


def load_game(state: Buffer) -> PackedGame:
    """The current games."""
    return PackedGame._make(state[row] for row in range(_WORDS))


def advance(
    xp: Emitter, params: Params, state: Buffer, red: Lanes, blue: Lanes
) -> tuple[PackedGame, Picks]:
    """Step the stored games, and their tally if they have one."""
    game, picks, moved = next_step(xp, params, load_game(state), red, blue)
    for row in range(EPISODE):
        state[row] = game[row]

    def tally() -> None:
        for row, pick in enumerate(picks, COUNTS):
            state[row] = state[row] + xp.where(pick, 1, 0)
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
    paint(xp, params, game, obs)


@for_each_game
def _step(xp: Emitter, packed: Buffer, state: Buffer, moves: Buffer, *out: Buffer) -> None:
    obs, reward, truncated, took_own, took_other = out
    params = unpack_params(packed.row)
    game, picks = advance(xp, params, state, moves[0], moves[1])
    reward[0], reward[1] = rewards(xp, params, picks)
    truncated[0] = ended(params, game)
    took_own[0], took_other[0], took_own[1], took_other[1] = picks
    paint(xp, params, game, obs)


@for_each_game
def _observe(xp: Emitter, packed: Buffer, boards: Buffer, obs: Buffer) -> None:
    paint(xp, unpack_params(packed.row), boards, obs)


@for_each_game
def _observe_pairs(xp: Emitter, packed: Buffer, boards: Buffer, obs: Buffer) -> None:
    paint(xp, unpack_params(packed.row), boards, obs, records=2)


@kernel
def seed(start: int, stop: int, *arrays: np.ndarray) -> None:
    """Give the masked games new streams. Arrays: state, seed words, mask, [episode]."""
    seed_games(start, stop, arrays)


@kernel
def reset(start: int, stop: int, *arrays: np.ndarray) -> None:
    """Start the masked games' next episode. Arrays: params, state, mask, observation bytes."""
    reset_games(start, stop, arrays)


@kernel
def step(start: int, stop: int, *arrays: np.ndarray) -> None:
    """Step. Arrays: params, state, moves, observation bytes, then the rest of a `Step`."""
    _step(start, stop, arrays)


@kernel
def observe(start: int, stop: int, *arrays: np.ndarray) -> None:
    """Write observations players first. Arrays: params, packed boards, bytes (2, ...)."""
    _observe(start, stop, arrays)


@kernel
def observe_pairs(start: int, stop: int, *arrays: np.ndarray) -> None:
    """Write observations games first. Arrays: params, packed boards, bytes (1, ...)."""
    _observe_pairs(start, stop, arrays)


@kernel
def narrow(
    actions: np.ndarray,
    mask: np.ndarray,
    state: np.ndarray,
    count: int,
    max_steps: int,
    moves: np.ndarray,
) -> int:
    """Copy rows of actions to bytes, and say what is wrong with the masked games, if anything."""
    ended = bad = np.uint32(0)
    for i in range(len(mask)):
        ended |= np.uint32(mask[i] & (state[T, i] >= np.uint32(max_steps)))
    for row in range(len(actions)):
        for i in range(len(mask)):
            # Both halves in 32 bits, which vectorizes far better than one comparison in 64.
            action = np.uint64(actions[row, i])
            low, high = np.uint32(action), np.uint32(action >> np.uint64(32))
            bad |= np.uint32(mask[i] & ((low >= np.uint32(count)) | (high != 0)))
            moves[row, i] = np.uint8(low) | np.uint8(STAND_STILL * (not mask[i]))
    return BAD_ACTION if bad else HAS_ENDED if ended else FINE


@for_each_game
def _draw_actions(xp: Emitter, state: Buffer, words: Buffer) -> None:
    words[0], words[1] = draw(load_game(state), streams.ACTIONS)


@kernel
def draw_action_words(start: int, stop: int, *arrays: np.ndarray) -> None:
    """Write the words that choose both players' next actions. Arrays: state, words (2, N)."""
    _draw_actions(start, stop, arrays)
