"""Games in main memory, and the calls that run the CPU kernels on them."""

import math
import operator
import weakref
from time import perf_counter
from typing import Any

import numpy as np

from coin_envs.codegen.packed_params import aligned_empty
from coin_envs.core.rules import SEATS, Rules
from coin_envs.core.step import Step, StepWithTook, step_layout
from coin_envs.core.variant import variant_of
from coin_envs.engine import inputs, threads
from coin_envs.engine.cpu.kernels import kernels_of
from coin_envs.engine.cpu.programs import BAD_ACTION, rows_of
from coin_envs.engine.games import Games
from coin_envs.engine.thread_tuner import tuner_for

NO_OBS = np.empty((0, 0), np.uint8)
_NO_ACTIONS = np.empty((0, 0), np.int64)
_BYTE = np.dtype(np.uint8)
_ALIGN_FROM = 4096  # for fewer games, aligning a new array takes longer than it saves
# Fewer games would not repay the time to compile a kernel for their flags. Games with a tally never
# get one, since their policies take far longer than the step.
FIXED_FLAGS_FROM = 4096
_CHECK_ON_THREADS = 2**18  # fewer games are checked sooner than another thread wakes up
# The `obs_bytes` of each living `Step` that has passed `check_step`, by its id. Its arrays cannot
# be replaced. A `WeakKeyDictionary` would take four times as long to look up.
_OBS_BYTES: dict[int, np.ndarray] = {}
_form_of = operator.attrgetter("shape", "dtype", "flags.carray")


def obs_bytes(obs: np.ndarray | None, rows: int = 0) -> np.ndarray:
    """View contiguous observations as rows of bytes, so that one kernel serves every format."""
    if obs is None:
        return NO_OBS
    rows = rows or len(obs)
    return np.ndarray((rows, obs.nbytes // rows), _BYTE, obs)


def observe_boards(rules: Rules, words: np.ndarray, *, players_first: bool = True) -> np.ndarray:
    """Return all players' observations of boards, given as their words: uint32 (words, ...).

    The shape is (P, ..., *obs_shape) if `players_first`, and otherwise (..., P, *obs_shape).
    """
    games, count = words.shape[1:], variant_of(rules).words
    if len(words) != count:
        raise ValueError(f"a board of these rules has {count} words, got {len(words)}")
    leading = (rules.players, *games) if players_first else (*games, rules.players)
    obs = np.empty((*leading, *rules.obs_shape), rules.obs_dtype)
    boards = np.require(words, np.uint32, ["C", "A", "W"]).reshape(count, -1)
    parts, rows = threads.split(boards.shape[1], obs.nbytes), rules.players if players_first else 1
    threads.run(kernels_of(rules).observe, parts, boards, obs_bytes(obs, rows))
    return obs


def restore(owner: object, saved: dict[str, Any]) -> None:
    """Do `__setstate__` with copies of the arrays: Ray unpickles them read-only, kernels write."""
    for name, value in saved.items():
        setattr(owner, name, value.copy() if isinstance(value, np.ndarray) else value)


class CpuGames(Games):
    """N games on the CPU.

    Attributes:
        state: uint32 (rows, N). The words of `PackedGame`, and then the `tally`; see `Rows`.
        moves: uint8 (P, N), the checked actions that the next step plays.
        parts: The range of games of each thread. Unless `thread_count` is given, `step` tunes it.
    """

    def __init__(
        self, rules: Rules, count: int, thread_count: int | None = None, *, tally: bool = False
    ) -> None:
        self.rules, self.count = rules, count
        self.kernels = kernels_of(rules, not tally and count >= FIXED_FLAGS_FROM)
        self.rows = rows_of(variant_of(rules))
        self.layout = step_layout(rules, count)
        self._obs_form = (*self.layout["obs"], True)
        self._actions_form = ((rules.players, count), _NO_ACTIONS.dtype, True)
        shape, dtype = self.layout["obs"]
        size = math.prod(shape) * dtype.itemsize
        self.parts = threads.split(count, size, thread_count)
        self._tuner = tuner_for(count, size) if thread_count is None else None
        rows = self.rows.tallied if tally else self.rows.counts
        self.state = aligned_empty((rows, count), np.dtype(np.uint32))
        self.state[:] = 0
        self.moves = np.zeros((rules.players, count), np.uint8)
        self.everyone = np.ones(count, np.bool_)
        self._stores_took = "took" in self.layout
        self._align_next_step = True

    def __setstate__(self, saved: dict[str, Any]) -> None:
        restore(self, saved)

    def as_mask(self, mask: Any) -> np.ndarray:
        return self.everyone if mask is None else inputs.as_mask(mask, self.count)

    def as_obs(self, out: Any = None) -> np.ndarray:
        if out is None:
            return np.empty(*self.layout["obs"])
        inputs.check_out("out", out, *self.layout["obs"])
        return out

    def as_step(self) -> Step:
        """Allocate a `Step`.

        A large batch starts the observations and rewards on a cache line. A small one does so only
        for its first `Step`, which callers often reuse as `out`.
        """
        obs, rewards, *flags = self.layout.values()
        empty: Any = aligned_empty if self._align_next_step else np.empty
        self._align_next_step = self.count >= _ALIGN_FROM
        kind = StepWithTook if self._stores_took else Step
        return kind(empty(*obs), empty(*rewards), *[np.empty(*field) for field in flags])

    def seed(self, words: np.ndarray, mask: np.ndarray, episode: int) -> None:
        number = np.array([episode], np.uint32)
        threads.run(self.kernels.seed, self.parts, self.state, words, mask, number)

    def reset(self, mask: np.ndarray, obs: np.ndarray | None) -> None:
        kernels = self.kernels
        threads.run(kernels.reset, self.parts, kernels.packed, self.state, mask, obs_bytes(obs))

    def checked_step(self, actions: Any, mask: Any, out: Step | None) -> Step:
        if out is None:
            out = self.as_step()
            obs = obs_bytes(out.obs)
        else:
            # A full check takes longer than a step of 256 games, so each `Step` gets just one.
            # Later, someone may reshape an array or make it read-only. For `obs` that is noticed
            # here, and for the others by the kernel.
            obs = _OBS_BYTES.get(id(out), NO_OBS)
            if obs is NO_OBS or _form_of(out.obs) != self._obs_form:
                inputs.check_step(out, self.layout)
                obs = _OBS_BYTES[id(out)] = obs_bytes(out.obs)
                weakref.finalize(out, _OBS_BYTES.pop, id(out), None)
        try:
            mask = self.everyone if mask is None else self.as_mask(mask)
            self._step(actions, mask, obs, out)
            return out
        except (TypeError, ValueError) as error:
            refused = error
        inputs.check_step(out, self.layout)  # which names the array, if one was at fault
        raise refused

    def step(self, actions: Any, mask: np.ndarray, out: Step) -> None:
        """Do `checked_step`, for a mask and an `out` that need no checks."""
        self._step(actions, mask, obs_bytes(out.obs), out)

    def _step(self, actions: Any, mask: np.ndarray, obs: np.ndarray, out: Step) -> None:
        began = perf_counter() if self._tuner else 0.0
        ready = type(actions) is np.ndarray and _form_of(actions) == self._actions_form
        if not ready:
            actions = inputs.as_actions(actions, self.moves.shape)
        if len(self.parts) > 1 or not (ready or actions.dtype == np.int64):
            self.load(actions, mask)  # no thread may start until all games have passed the checks
            self.play_into(obs, out)
        else:
            kernels, took = self.kernels, out.took if self._stores_took else None
            # fmt: off
            faults = kernels.step(
                0, self.count, kernels.packed, self.state, actions, mask, self.moves,
                obs, out.rewards, out.truncated, out.took_own, out.took_other, took,
            )
            # fmt: on
            if faults:
                self._refuse(faults, actions, mask)
        if self._tuner:
            self.parts = self._tuner.after_step(perf_counter() - began)

    def load(self, actions: np.ndarray, mask: np.ndarray, player: int = 0) -> None:
        """Check integer actions (players, N), from `player`'s on, and keep them in `moves`."""
        kernels, moves = self.kernels, self.moves[player:] if player else self.moves
        packed, state = kernels.packed, self.state
        if self.count < _CHECK_ON_THREADS:
            faults = kernels.load(0, self.count, packed, state, actions, mask, moves)
        else:
            each = threads.run(kernels.load, self.parts, packed, state, actions, mask, moves)
            faults = np.bitwise_or.reduce(each)
        if faults:
            self._refuse(faults, actions, mask, player)

    def play_into(self, obs: np.ndarray, out: Step) -> None:
        """Play `moves`. Write the observations to the bytes `obs`, and the rest to `out`."""
        kernels, took = self.kernels, out.took if self._stores_took else None
        # fmt: off
        threads.run(
            kernels.step, self.parts, kernels.packed, self.state, _NO_ACTIONS, self.everyone,
            self.moves, obs, out.rewards, out.truncated, out.took_own, out.took_other, took,
        )
        # fmt: on

    def observe(self, obs: np.ndarray) -> None:
        """Write all games' observations to `obs`."""
        threads.run(self.kernels.observe, self.parts, self.state, obs_bytes(obs))

    def read(self) -> np.ndarray:
        """Return the `PackedGame.words`: uint32 (words, N), a view."""
        return self.state[: self.rows.counts]

    def write(self, words: np.ndarray) -> None:
        """Set the rows that `read` returns."""
        self.read()[:] = words

    def _refuse(self, faults: int, actions: np.ndarray, mask: np.ndarray, player: int = 0) -> None:
        """Raise the error for the first game with one of the faults that a kernel reported."""
        rules = self.rules
        if faults & BAD_ACTION:
            row, game = np.argwhere(mask & ((actions < 0) | (actions >= rules.num_actions)))[0]
            who = f"{SEATS[player + row]}'s action in game {game}"
            raise inputs.out_of_range(rules, actions[row, game], who)
        game = np.argmax(mask & (self.state[self.rows.t] >= rules.max_steps))
        raise RuntimeError(f"game {game} has ended after {rules.max_steps} steps; reset it first")
