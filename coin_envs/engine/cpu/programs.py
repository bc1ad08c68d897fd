"""What the CPU kernels do for each game: load it, run the shared rules and store the results.

These functions are traced while a kernel compiles; see `for_each_game`. For N games of P players:

    packed   the `packed_params`
    state    uint32 (rows, N), laid out as `Rows` says
    mask     (N,) of bytes, nonzero for the games to work on
    actions  (P, N), the caller's integers of any type
    moves    uint8 (P, N), the actions after they were checked
    obs      uint8 (P, bytes), the observations of any format; or empty if none are wanted
    draft    uint8, room for the observations of one vector of games; or empty

The other outputs have the shapes of the fields of `Step`.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from coin_envs.codegen.buffers import Buffer
from coin_envs.codegen.lanes import Emitter, Lanes
from coin_envs.codegen.packed_params import unpack_params
from coin_envs.core import streams
from coin_envs.core.packed_game import (
    CLOCK_AND_STREAM,
    PackedGame,
    draw,
    ended,
    next_episode,
    next_step,
)
from coin_envs.core.params import Params, Word, narrow
from coin_envs.core.picks import own_and_other, pack_steps, step_words
from coin_envs.core.transition import Took, rewards
from coin_envs.core.variant import Grid, Variant
from coin_envs.engine.cpu.write_obs import write_obs

STAND_STILL = 255  # the move of a game that a mask leaves out
BAD_ACTION, HAS_ENDED = 1, 2  # the bits of a fault


class Rows(NamedTuple):
    """Where the parts of a state begin. First come the words of `PackedGame`, from row 0.

    Attributes:
        t: The row of the step count, which follows the board.
        counts: Each player's count of own coins and then of others' coins in this episode. A state
            that keeps no tally ends before this row.
        last_step: The words of `pack_steps`.
        tallied: The number of rows in a state that keeps the tally.
    """

    t: int
    counts: int
    last_step: int
    tallied: int


def rows_of(variant: Variant) -> Rows:
    """Return the layout of a variant's state."""
    counts = variant.words + CLOCK_AND_STREAM
    last_step = counts + 2 * variant.players
    return Rows(variant.words, counts, last_step, last_step + step_words(variant.players))


def is_fused(variant: Variant) -> bool:
    """Whether `reset` and `step` write the observations, while the boards are in registers.

    That pays for two players on a grid. Larger observations get a second pass, compiled just once.
    """
    return isinstance(variant, Grid) and variant.players == 2


def load_game(variant: Variant, state: Buffer) -> PackedGame:
    """Load the current games."""
    return PackedGame.of([state[row] for row in range(rows_of(variant).counts)])


def seed(
    variant: Variant, xp: Emitter, state: Buffer, seeds: Buffer, mask: Buffer, episode: Buffer
) -> None:
    """Give the masked games the streams of `seed_words`, and the episode number `episode[0]`."""
    words = (episode.item(0), *streams.stream_key(seeds[0], seeds[1], seeds[2]))
    for row, word in enumerate(words, rows_of(variant).t + 1):
        state[row] = xp.where(mask[0] != 0, word, state[row])


def reset(
    variant: Variant, xp: Emitter, packed: Buffer, state: Buffer, mask: Buffer, obs: Buffer
) -> None:
    """Start the masked games' next episode."""
    params, chosen, rows = unpack_params(variant.params, packed.row), mask[0] != 0, rows_of(variant)
    game = next_episode(xp, variant, params, load_game(variant, state), chosen)
    for row, word in enumerate([*game.board, game.t, game.episode]):
        state[row] = word

    def clear_tally() -> None:
        for row in range(rows.counts, rows.tallied):
            state[row] = xp.where(chosen, 0, state[row])

    state.longer_than(rows.counts).branch(clear_tally)
    if is_fused(variant):
        write_obs(xp, params, game.board, obs)


def load(variant: Variant, players: int, xp: Emitter, *arrays: Buffer) -> Lanes:
    """Copy so many players' `actions` to `moves`, and return the faults of the masked games."""
    packed, state, actions, mask, moves = arrays
    params, live = unpack_params(variant.params, packed.row), narrow(mask[0]) != 0
    each = [narrow(actions.small_integer(row)) for row in range(players)]
    for row, action in enumerate(each):
        moves[row] = xp.where(live, action, STAND_STILL)
    bad = reduce(xp.maximum, each) >= narrow(params.actions)
    over = ended(params, load_game(variant, state))
    return xp.where(live & bad, BAD_ACTION, 0) | xp.where(live & over, HAS_ENDED, 0)


def advance(
    variant: Variant,
    xp: Emitter,
    params: Params,
    state: Buffer,
    actions: Sequence[Lanes],
    draw: Callable[..., Any] = draw,
) -> tuple[PackedGame, Took]:
    """Step the stored games, and update their tally if they keep one."""
    game, took, moved = next_step(xp, variant, params, load_game(variant, state), actions, draw)
    for row, word in enumerate([*game.board, game.t]):
        state[row] = word
    rows = rows_of(variant)

    def tally() -> None:
        for me, flags in enumerate(took):
            own, other = rows.counts + 2 * me, rows.counts + 2 * me + 1
            state[own] = state[own] + flags[me]
            state[other] = sum([*flags[:me], *flags[me + 1 :]], state[other])
        for row, word in enumerate(pack_steps(xp, took, actions), rows.last_step):
            state[row] = xp.where(moved, word, state[row])

    state.longer_than(rows.counts).branch(tally)
    return game, took


def draw_ahead(variant: Variant, xp: Emitter, state: Buffer, reward: Buffer) -> None:
    """Draw the two random words that every step needs, and keep them in `reward` for `step`.

    Threefry is one long chain of instructions. The registers hold enough games to keep the
    processor busy with it only if they hold nothing else, so it gets a loop of its own.
    """
    for row, word in enumerate(draw(load_game(variant, state), streams.SETTLE)):
        reward[row] = word.view(np.float32)


def step(variant: Variant, fixed_flags: bool, xp: Emitter, *arrays: Buffer) -> None:
    """Play `moves`, and fill the fields of a `Step`. Only more than two players store `took`."""
    packed, state, moves, obs, reward, truncated, took_own, took_other, took_whose = arrays
    params, seats = unpack_params(variant.params, packed.row, fixed_flags), range(variant.players)

    def drawn(game: PackedGame, purpose: int, block: Word = 0) -> tuple[Lanes, Lanes]:
        if purpose == streams.SETTLE and isinstance(block, int) and block == 0:
            return reward[0], reward[1]
        return draw(game, purpose, block)

    game, took = advance(variant, xp, params, state, [moves[player] for player in seats], drawn)
    for player, own, other in zip(seats, *own_and_other(took), strict=True):
        took_own[player], took_other[player] = own, other
    if took_whose is not None:
        for row, flag in enumerate(flag for flags in took for flag in flags):
            took_whose[row] = flag
    truncated[0] = narrow(ended(params, game))
    for player, earned in enumerate(rewards(params, took)):
        reward[player] = earned
    if is_fused(variant):
        write_obs(xp, params, game.board, obs)


def observe(variant: Variant, pairs: bool, xp: Emitter, *arrays: Buffer) -> None:
    """Write the observations of boards on a grid."""
    packed, boards, obs, draft = arrays
    words = [boards[row] for row in range(variant.words)]
    write_obs(xp, unpack_params(variant.params, packed.row), words, obs, pairs, draft)


def draw_actions(variant: Variant, xp: Emitter, state: Buffer, words: Buffer) -> None:
    """Write the random words, uint32 (P, N), that choose the players' next actions."""
    draws = partial(draw, load_game(variant, state))
    for player, word in enumerate(streams.draw_words(draws, streams.ACTIONS, variant.players)):
        words[player] = word
