"""Games in main memory, and the calls that run the CPU kernels on them."""

import math
import operator
import weakref
from typing import Any

import numpy as np

from coin_envs.codegen.packed_params import aligned_empty, packed_params
from coin_envs.core.packed_game import PackedGame, T
from coin_envs.core.picks import TALLIED_ROWS
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.step import Step, step_layout
from coin_envs.engine import inputs, threads
from coin_envs.engine.cpu import kernels
from coin_envs.engine.games import Games

NO_OBS = np.empty((0, 0), np.uint8)
_NO_ACTIONS = np.empty((0, 0), np.int64)
_BYTE = np.dtype(np.uint8)
_ALIGN_FROM = 4096  # for fewer games, aligning a new array takes longer than it saves
_CHECK_ON_THREADS = 2**18  # fewer games are checked sooner than another thread wakes up
# Each `Step` that has passed `check_step`, with its `obs_bytes`. Its arrays cannot be replaced.
_OBS_BYTES: weakref.WeakKeyDictionary[Step, np.ndarray] = weakref.WeakKeyDictionary()
_form_of = operator.attrgetter("shape", "dtype", "flags.carray")


def obs_bytes(obs: np.ndarray | None, rows: int = 2) -> np.ndarray:
    """View contiguous observations as rows of bytes, so that one kernel serves every format."""
    return NO_OBS if obs is None else np.ndarray((rows, obs.nbytes // rows), _BYTE, obs)


def observe_boards(rules: Rules, words: np.ndarray, *, players_first: bool = True) -> np.ndarray:
    """Return both players' observations of boards, given as the words (2, ...) of `pack_board`.

    The shape is (2, ..., *obs_shape) if `players_first`, and otherwise (..., 2, *obs_shape).
    """
    games = words.shape[1:]
    leading = (2, *games) if players_first else (*games, 2)
    obs = np.empty((*leading, *rules.obs_shape), rules.obs_dtype)
    boards = np.require(words, np.uint32, ["C", "A", "W"]).reshape(2, -1)
    kernel, rows = (kernels.observe, 2) if players_first else (kernels.observe_pairs, 1)
    parts = threads.split(boards.shape[1], obs.nbytes)
    threads.run(kernel, parts, packed_params(rules), boards, obs_bytes(obs, rows))
    return obs


def restore(owner: object, saved: dict[str, Any]) -> None:
    """Do `__setstate__` with copies of the arrays: Ray unpickles them read-only, kernels write."""
    for name, value in saved.items():
        setattr(owner, name, value.copy() if isinstance(value, np.ndarray) else value)


class CpuGames(Games):
    """N games on the CPU.

    Attributes:
        state: uint32 (rows, N). The rows of `PackedGame`, and then the pick counts, if `tally`.
        moves: uint8 (2, N), the checked actions that the next step plays.
        parts: The range of games of each thread.
    """

    def __init__(
        self, rules: Rules, count: int, thread_count: int | None = None, *, tally: bool = False
    ) -> None:
        self.rules, self.count = rules, count
        self.packed = packed_params(rules)
        self.layout = step_layout(rules, count)
        self._obs_form = (*self.layout["obs"], True)
        shape, dtype = self.layout["obs"]
        self.parts = threads.split(count, math.prod(shape) * dtype.itemsize, thread_count)
        rows = TALLIED_ROWS if tally else len(PackedGame._fields)
        self.state = aligned_empty((rows, count), np.dtype(np.uint32))
        self.state[:] = 0
        self.moves = np.zeros((2, count), np.uint8)
        self.everyone = np.ones(count, np.bool_)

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
        """Allocate a `Step`."""
        obs, rewards, *flags = self.layout.values()
        empty: Any = aligned_empty if self.count >= _ALIGN_FROM else np.empty
        return Step(empty(*obs), empty(*rewards), *[np.empty(*field) for field in flags])

    def seed(self, words: np.ndarray, mask: np.ndarray, episode: int) -> None:
        number = np.array([episode], np.uint32)
        threads.run(kernels.seed, self.parts, self.state, words, mask, number)

    def reset(self, mask: np.ndarray, obs: np.ndarray | None) -> None:
        threads.run(kernels.reset, self.parts, self.packed, self.state, mask, obs_bytes(obs))

    def checked_step(self, actions: Any, mask: Any, out: Step | None) -> Step:
        if out is None:
            out = self.as_step()
            obs = obs_bytes(out.obs)
        else:
            # A full check takes longer than a step of 256 games, so each `Step` gets just one.
            # Later, someone may reshape an array or make it read-only. For `obs` that is noticed
            # here, and for the others by the kernel.
            obs = _OBS_BYTES.get(out, NO_OBS)
            if obs is NO_OBS or _form_of(out.obs) != self._obs_form:
                inputs.check_step(out, self.layout)
                obs = _OBS_BYTES[out] = obs_bytes(out.obs)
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
        actions = inputs.as_actions(actions, self.moves.shape)
        if len(self.parts) > 1 or actions.dtype is not _NO_ACTIONS.dtype:
            self.load(actions, mask)  # no thread may start until all games have passed the checks
            return self.play_into(obs, out)
        # fmt: off
        faults = kernels.typed_step()(
            0, self.count, self.packed, self.state, actions, mask, self.moves,
            obs, out.rewards, out.truncated, out.took_own, out.took_other,
        )
        # fmt: on
        if faults:
            self._refuse(faults, actions, mask)

    def load(self, actions: np.ndarray, mask: np.ndarray, player: int = 0) -> None:
        """Check integer actions (players, N), from `player`'s on, and keep them for `advance`."""
        packed, state, moves = self.packed, self.state, self.moves[1:] if player else self.moves
        if self.count < _CHECK_ON_THREADS:
            faults = kernels.load(0, self.count, packed, state, actions, mask, moves)
        else:
            each = threads.run(kernels.load, self.parts, packed, state, actions, mask, moves)
            faults = np.bitwise_or.reduce(each)
        if faults:
            self._refuse(faults, actions, mask, player)

    def advance(self, out: Step) -> None:
        """Play `moves`, and fill `out`."""
        self.play_into(obs_bytes(out.obs), out)

    def play_into(self, obs: np.ndarray, out: Step) -> None:
        """Play `moves`. Write the observations to the bytes `obs`, and the rest to `out`."""
        # fmt: off
        threads.run(
            kernels.typed_step(), self.parts, self.packed, self.state, _NO_ACTIONS, self.everyone,
            self.moves, obs, out.rewards, out.truncated, out.took_own, out.took_other,
        )
        # fmt: on

    def observe(self, obs: np.ndarray) -> None:
        """Write all games' observations to `obs`."""
        threads.run(kernels.observe, self.parts, self.packed, self.state, obs_bytes(obs))

    def read(self) -> np.ndarray:
        """Return the rows of `PackedGame`: uint32 (6, N), a view."""
        return self.state[: len(PackedGame._fields)]

    def write(self, words: np.ndarray) -> None:
        """Set the rows that `read` returns."""
        self.read()[:] = words

    def _refuse(self, faults: int, actions: np.ndarray, mask: np.ndarray, player: int = 0) -> None:
        """Raise the error for the first game with one of the faults that a kernel reported."""
        rules = self.rules
        if faults & kernels.BAD_ACTION:
            row, game = np.argwhere(mask & ((actions < 0) | (actions >= rules.num_actions)))[0]
            who = f"{PLAYERS[player + row]}'s action in game {game}"
            raise inputs.out_of_range(rules, actions[row, game], who)
        game = np.argmax(mask & (self.state[T] >= rules.max_steps))
        raise RuntimeError(f"game {game} has ended after {rules.max_steps} steps; reset it first")
