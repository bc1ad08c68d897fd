"""The CPU kernels of a variant: each checks its arrays, and runs one of `programs.py` on them.

Machine code checks no bounds, so this is the one place that keeps arrays of other rules or other
games away from it. Each kernel works on the games from `start` up to `stop`.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba import types
from numpy import ndarray as Array

from coin_envs.codegen.compiling import array_kernel, fixed_types, for_each_game
from coin_envs.codegen.packed_params import ROW, packed_params
from coin_envs.codegen.processor import LANES, cache_bytes
from coin_envs.codegen.streaming import finish_streaming
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.rules import Rules
from coin_envs.core.variant import Variant, variant_of
from coin_envs.engine.cpu import programs
from coin_envs.engine.cpu.windows import window_writer

_BLOCK = 256  # games whose random words, drawn ahead, stay in the first-level cache
_LARGEST_DRAFT = 2**17  # in bytes; it must stay in the second-level cache
_NO_DRAFT = np.empty(0, np.uint8)
_MISFIT = "an array has the wrong shape for these games and rules"
_COMPILED: dict[str, SimpleNamespace] = {}  # by the name of the variant, and any fixed flags


@numba.njit(inline="always")
def require(fits: bool) -> None:
    """Refuse to run a kernel whose arrays do not fit each other."""
    if not fits:
        raise ValueError(_MISFIT)


def _compiled(variant: Variant, fixed_flags: bool) -> SimpleNamespace:
    """Return the kernels for all rules of a variant's name. Each compiles on its first call.

    With `fixed_flags`, `step` serves only the rules whose flags are also the variant's.
    """
    flags = [str(int(each)) for each in vars(variant.params).values() if type(each) is np.bool_]
    name = f"{variant.name}_{''.join(flags)}" if fixed_flags else variant.name
    if name not in _COMPILED:
        _COMPILED[name] = _define(variant, name, fixed_flags)
    return _COMPILED[name]


def _define(variant: Variant, name: str, fixed_flags: bool) -> SimpleNamespace:
    players, words = variant.players, variant.words
    _, plain, _, tallied = programs.rows_of(variant)
    packed_shape = (len(packed_params(variant.params)), ROW)
    compiled = partial(array_kernel, name=name)

    def traced(program: Callable[..., Any], *options: Any) -> Any:
        return for_each_game(partial(program, variant, *options))

    seed_games, reset_games = traced(programs.seed), traced(programs.reset)
    load_one, load_all = traced(programs.load, 1), traced(programs.load, players)
    step_games, draw_games = traced(programs.step, fixed_flags), traced(programs.draw_actions)
    draw_ahead = for_each_game(partial(programs.draw_ahead, variant), 2 * LANES)
    show_rows, show_pairs = traced(programs.observe, False), traced(programs.observe, True)

    @numba.njit(inline="always")
    def games_in(state: Array, stop: int) -> int:
        require((len(state) == plain or len(state) == tallied) and state.shape[1] >= stop)
        return state.shape[1]

    @numba.njit(inline="always")
    def check_obs(packed: Array, games: int, obs: Array, rows: int) -> None:
        require(packed.shape == packed_shape)
        require(len(obs) == 0 or (len(obs) == rows and obs.size == players * games * packed[0, 0]))

    # The arrays are named one by one, because numba takes longer to dispatch on `*arrays`.

    @compiled
    def seed(start: int, stop: int, state: Array, seeds: Array, mask: Array, first: Array) -> None:
        games = games_in(state, stop)
        require(seeds.shape == (3, games) and len(mask) == games and len(first) == 1)
        seed_games(start, stop, (state, seeds, mask, first))

    @compiled
    def reset(start: int, stop: int, packed: Array, state: Array, mask: Array, obs: Array) -> None:
        require(len(mask) == games_in(state, stop))
        check_obs(packed, len(mask), obs, players)
        reset_games(start, stop, (packed, state, mask, obs))

    @compiled
    def load(
        start: int, stop: int, packed: Array, state: Array, given: Array, mask: Array, moves: Array
    ) -> int:
        require(len(mask) == given.shape[1] == moves.shape[1] == games_in(state, stop))
        require(len(given) <= len(moves) and packed.shape == packed_shape)
        faults = 0
        for row in range(len(given)):
            faults |= load_one(start, stop, (packed, state, given[row], mask, moves[row]))
        return faults

    @compiled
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
        own: Array,
        other: Array,
        took: Array | None,
    ) -> int:
        games = games_in(state, stop)
        require(reward.shape == own.shape == other.shape == moves.shape == (players, games))
        require(len(truncated) == len(mask) == games)
        require(len(actions) == 0 or actions.shape == moves.shape)
        if took is not None:
            require(took.shape == (players, players, games))
        check_obs(packed, games, obs, players)
        faults = load_all(start, stop, (packed, state, actions, mask, moves)) if len(actions) else 0
        if faults:
            return faults
        arrays = (packed, state, moves, obs, reward, truncated, own, other, took)
        for first in range(start, stop, _BLOCK):
            draw_ahead(first, min(first + _BLOCK, stop), (state, reward))
            step_games(first, min(first + _BLOCK, stop), arrays)
        return 0

    @compiled
    def observe(
        start: int, stop: int, packed: Array, boards: Array, obs: Array, draft: Array
    ) -> None:
        require(len(boards) >= words and boards.shape[1] >= stop)
        check_obs(packed, boards.shape[1], obs, players)
        show_rows(start, stop, (packed, boards, obs, draft))
        finish_streaming()

    @compiled
    def observe_pairs(
        start: int, stop: int, packed: Array, boards: Array, obs: Array, draft: Array
    ) -> None:
        require(len(boards) >= words and boards.shape[1] >= stop)
        check_obs(packed, boards.shape[1], obs, 1)
        show_pairs(start, stop, (packed, boards, obs, draft))
        finish_streaming()

    @compiled
    def draw_actions(start: int, stop: int, state: Array, drawn: Array) -> None:
        require(drawn.shape == (players, games_in(state, stop)))
        draw_games(start, stop, (state, drawn))

    kernels = (seed, reset, load, step, observe, observe_pairs, draw_actions)
    return SimpleNamespace(**{each.__name__: each for each in kernels})


class Kernels:
    """The kernels for one set of rules. `programs.py` describes their arrays.

    Attributes:
        packed: The rules as the kernels read them.
        seed: `(start, stop, state, seeds, mask, episode)` gives the masked games new streams.
        load: `(start, stop, packed, state, actions, mask, moves)` copies some players' actions to
            `moves`, and returns the faults of the masked games.
        draw_actions: `(start, stop, state, words)` writes the words that choose the next actions.
    """

    def __init__(self, rules: Rules | RoomRules, fixed_flags: bool) -> None:
        self._rules, self._variant = rules, variant_of(rules)
        self._fixed_flags = fixed_flags
        self.compiled = compiled = _compiled(self._variant, fixed_flags=False)
        self.packed = packed_params(self._variant.params)
        self._write_windows = window_writer(rules) if isinstance(rules, RoomRules) else None
        self._obs_bytes = int(self._variant.params.obs_bytes)
        self.seed, self.load, self.draw_actions = (
            compiled.seed,
            compiled.load,
            compiled.draw_actions,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return kernels_of, (self._rules, self._fixed_flags)

    def observe(self, start: int, stop: int, boards: Array, obs: Array) -> None:
        """Write the observations of the boards in the first rows of `boards`.

        `obs` has a row for each player, or one row in which each game's follow each other.
        """
        if self._write_windows is None:
            kernel = self.compiled.observe_pairs if len(obs) == 1 else self.compiled.observe
            kernel(start, stop, self.packed, boards, obs, self._draft_for(obs))
        elif len(obs):
            rows, games = boards.shape
            whole = len(obs) <= 2 and obs.size == 2 * games * self._obs_bytes
            if not whole or rows < self._variant.words or games < stop:
                raise ValueError(_MISFIT)
            self._write_windows(start, stop, boards, obs)

    def _draft_for(self, obs: Array) -> Array:
        """Return room for a vector of games, if `write_obs` may stream their observations."""
        if obs.size <= cache_bytes():
            return _NO_DRAFT
        size = LANES * self._obs_bytes * (self._variant.players if len(obs) == 1 else 1)
        return np.empty(size, np.uint8) if size <= _LARGEST_DRAFT else _NO_DRAFT

    @cached_property
    def reset(self) -> Callable[..., Any]:
        """`(start, stop, packed, state, mask, obs)` starts the masked games' next episode."""
        return self._then_observe(self.compiled.reset, obs_at=1)

    @cached_property
    def step(self) -> Callable[..., Any]:
        """`(start, stop, packed, state, actions, mask, moves, *outputs)` plays a step.

        Unless `actions` is empty, it first does `load`, and returns any faults without playing.
        It takes one signature, and raises `TypeError` on any other: numba looks at each array's
        dtype, rank, layout and writability in any case, several times as fast as Python could.
        """
        words, octets, flags = (kind[:, ::1] for kind in (types.uint32, types.uint8, types.boolean))
        took = types.boolean[:, :, ::1] if self._variant.players > 2 else types.none
        outputs = (octets, types.float32[:, ::1], types.boolean[::1], flags, flags, took)
        inputs = (words, words, types.int64[:, ::1], types.boolean[::1], octets)
        params = self._variant.params
        pays = programs.is_fused(self._variant) and (params.small_bytes or params.small_floats)
        step = _compiled(self._variant, bool(self._fixed_flags and pays)).step
        step = fixed_types(step, (types.int64, types.int64, *inputs, *outputs))
        return self._then_observe(step, obs_at=3)

    def _then_observe(self, kernel: Callable[..., Any], obs_at: int) -> Callable[..., Any]:
        """Follow a kernel with a second pass, unless it writes the observations itself."""
        if programs.is_fused(self._variant):
            return kernel

        def both(start: int, stop: int, packed: Array, state: Array, *arrays: Any) -> Any:
            faults = kernel(start, stop, packed, state, *arrays)
            if not faults and len(arrays[obs_at]):
                self.observe(start, stop, state, arrays[obs_at])
            return faults

        return both


@lru_cache(maxsize=256)
def kernels_of(rules: Rules | RoomRules, fixed_flags: bool = False) -> Kernels:
    """Return the `Kernels` of `rules`.

    With `fixed_flags`, `step` is compiled for the flags of these rules, where that pays: for two
    players on a 3x3 board. It saves up to a tenth of each step.
    """
    return Kernels(rules, fixed_flags)
