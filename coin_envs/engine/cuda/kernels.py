"""The CUDA kernels: a thread plays a game, then its block writes the observations together.

Words are held as int32, which torch knows. With NUMBA_ENABLE_CUDASIM=1 this runs as plain Python.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.core import config

from coin_envs.codegen.lanes import INDEX, WORD, Emitter, Lanes
from coin_envs.codegen.packed_params import ROW, unpack_params
from coin_envs.core import packed_game as core
from coin_envs.core.boards import unpack_board
from coin_envs.core.observation import marks, planes
from coin_envs.core.packed_game import PackedGame
from coin_envs.core.params import Params, Word
from coin_envs.core.rules import Rules
from coin_envs.core.streams import stream_key
from coin_envs.core.transition import Picks, rewards
from coin_envs.core.variant import variant_of

SIMULATED = bool(config.ENABLE_CUDASIM)
BLOCK = 128
WORDS = 6  # of a game: the players' cells, the coins' cells, the step, the episode and the key
_GRID = variant_of(Rules())  # it stands for all rules of two players
_NAN, _ONE = (int(np.float32(value).view(np.uint32)) for value in ("nan", 1))


def _on_words(results: int) -> Callable[[Callable[..., Any]], Any]:
    """Make `function(xp, rule, *words)` a device function of (packed params, integers)."""

    def simulated(function: Callable[..., Any]) -> Any:
        def call(packed: Any, integers: tuple[int, ...]) -> tuple[Any, ...]:
            params = unpack_params(
                _GRID.params, lambda row: np.int32(packed[row, 0]).view(np.uint32)
            )
            with np.errstate(over="ignore"):
                words = function(np, params, *np.array(integers, np.int64).astype(np.uint32))
            return tuple(np.array(words, np.uint32).view(np.int32))

        return call

    def compiled(function: Callable[..., Any]) -> Any:
        from numba.cuda import cgutils, types
        from numba.cuda.extending import intrinsic

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            xp, (packed, integers) = Emitter(builder, 1), signature.args
            data = context.make_array(packed)(context, builder, arguments[0]).data
            params = unpack_params(
                _GRID.params,
                lambda row: Lanes(xp, builder.load(builder.gep(data, [INDEX(row * ROW)]))),
            )
            values = zip(cgutils.unpack_tuple(builder, arguments[1]), integers, strict=True)
            words = [Lanes(xp, context.cast(builder, *each, types.int32)) for each in values]
            return cgutils.pack_array(
                builder, [w.value for w in function(xp, params, *words)], WORD
            )

        def typed(typing_context: Any, packed: Any, integers: Any) -> Any:
            return types.UniTuple(types.int32, results)(packed, integers), emit

        return intrinsic(typed)

    return simulated if SIMULATED else compiled


@_on_words(2)
def _stream_key(xp: Any, params: Params, *seed: Word) -> Any:
    return stream_key(*seed)


@_on_words(4)
def _next_episode(xp: Any, params: Params, chosen: Word, *game: Word) -> Any:
    return core.next_episode(xp, _GRID, params, PackedGame.of(game), chosen != 0).words[:4]


@_on_words(10)
def _next_step(xp: Any, params: Params, live: Word, red: Word, blue: Word, *words: Word) -> Any:
    red = xp.where(live != 0, red, params.actions)
    game, took, moved = core.next_step(xp, _GRID, params, PackedGame.of(words), (red, blue))
    refused = (live != 0) & ~moved
    pay = [xp.where(refused, _NAN, each.view(np.uint32)) for each in rewards(params, took)]
    return [*game.board, game.t, *pay, core.ended(params, game), *Picks.of(took)]


@_on_words(10)
def _ones(xp: Any, params: Params, players: Word, coins: Word) -> Any:
    """The byte offset of each one in red's and in blue's observation, and the format."""
    board = unpack_board(players, coins)
    shown = (planes(xp, params, board, viewer) for viewer in (0, 1))
    offsets = [mark * params.item_bytes for each in shown for mark in marks(xp, params, each)]
    return [*offsets, params.cells * params.item_bytes, xp.where(params.item_bytes == 1, 1, _ONE)]


@cuda.jit(device=True)
def _paint(packed: Any, players: int, coins: int, count: int, obs: Any) -> None:
    """Write the block's observations: neighboring threads write neighboring words, each once."""
    offsets = cuda.shared.array((8, BLOCK), np.int32)
    thread = cuda.threadIdx.x
    first: Any = np.int64(cuda.blockIdx.x) * BLOCK
    ones = _ones(packed, (players, coins))
    offsets[0, thread], offsets[1, thread], offsets[2, thread], offsets[3, thread] = ones[:4]
    offsets[4, thread], offsets[5, thread], offsets[6, thread], offsets[7, thread] = ones[4:8]
    cuda.syncthreads()
    size, one = np.uint32(ones[8]), ones[9]
    for at in range(thread, min(BLOCK, count - first) * size, BLOCK):
        game = np.uint32(np.uint32(at) // size)
        place = np.int32(at - game * size)
        for player in range(2):
            word = 0
            for plane in range(4):
                offset = offsets[4 * player + plane, game]
                word |= one << (8 * (offset & 3)) if offset >> 2 == place else 0
            obs[player, first * size + at] = word


@cuda.jit(device=True)
def _load(state: Any, i: int) -> Any:
    return state[0, i], state[1, i], state[2, i], state[3, i], state[4, i], state[5, i]


@cuda.jit
def seed(packed: Any, state: Any, seeds: Any, mask: Any, episode: int) -> None:
    """Give the masked games new streams."""
    i = cuda.grid(1)
    if i < len(mask) and mask[i]:
        state[3, i] = episode
        state[4, i], state[5, i] = _stream_key(packed, (seeds[0, i], seeds[1, i], seeds[2, i]))


@cuda.jit
def reset(packed: Any, state: Any, mask: Any, obs: Any) -> None:
    """Start the masked games' next episode, and show all games."""
    i, players, coins = cuda.grid(1), np.int32(0), np.int32(0)
    if i < len(mask):
        players, coins, t, episode = _next_episode(packed, (np.int32(mask[i]), *_load(state, i)))
        state[0, i], state[1, i], state[2, i], state[3, i] = players, coins, t, episode
    _paint(packed, players, coins, len(mask), obs)


@cuda.jit
def observe(packed: Any, state: Any, obs: Any) -> None:
    """Show all games."""
    i = min(cuda.grid(1), state.shape[1] - 1)
    _paint(packed, state[0, i], state[1, i], state.shape[1], obs)


@cuda.jit
def step(
    packed: Any,
    state: Any,
    red: Any,
    blue: Any,
    mask: Any,
    obs: Any,
    reward: Any,
    truncated: Any,
    took_own: Any,
    took_other: Any,
) -> None:
    """Step the masked games. One that cannot be stepped stands still, with NaN rewards."""
    i, players, coins = cuda.grid(1), np.int32(0), np.int32(0)
    if i < len(mask):
        # Clamp before narrowing, so that 2**32 does not wrap into range.
        first = np.int32(min(np.uint64(np.int64(red[i])), np.uint64(255)))
        second = np.int32(min(np.uint64(np.int64(blue[i])), np.uint64(255)))
        new = _next_step(packed, (np.int32(mask[i]), first, second, *_load(state, i)))
        players, coins = new[:2]
        state[0, i], state[1, i], state[2, i], reward[0, i], reward[1, i] = new[:5]
        truncated[i], took_own[0, i], took_other[0, i] = new[5] != 0, new[6] != 0, new[7] != 0
        took_own[1, i], took_other[1, i] = new[8] != 0, new[9] != 0
    _paint(packed, players, coins, len(mask), obs)
