"""Games in main memory, and the calls that run the CPU kernels on them."""

import itertools
import weakref
from typing import Any

import numpy as np

from coin_envs.codegen.packed_params import packed_params
from coin_envs.core.packed_game import PackedGame, T
from coin_envs.core.picks import TALLIED_ROWS
from coin_envs.core.rules import PLAYERS, Rules
from coin_envs.core.step import Step, step_layout
from coin_envs.engine import inputs, threads
from coin_envs.engine.cpu import kernels
from coin_envs.engine.games import Games

NO_OBS = np.empty((0, 0), np.uint8)
_BYTE = np.dtype(np.uint8)


def obs_bytes(obs: np.ndarray | None, rows: int = 2) -> np.ndarray:
    """Contiguous observations as the bytes that kernels write, so that one serves every format."""
    return NO_OBS if obs is None else np.ndarray((rows, obs.nbytes // rows), _BYTE, obs)


def observe_boards(rules: Rules, words: np.ndarray, *, players_first: bool = True) -> np.ndarray:
    """Observations of boards packed as (2, ...): (2, ..., *obs_shape) or (..., 2, *obs_shape)."""
    games = words.shape[1:]
    leading = (2, *games) if players_first else (*games, 2)
    obs = np.empty((*leading, *rules.obs_shape), rules.obs_dtype)
    boards = np.require(words, np.uint32, ["C", "A", "W"]).reshape(2, -1)
    kernel, rows = (kernels.observe, 2) if players_first else (kernels.observe_pairs, 1)
    parts = threads.split(boards.shape[1])
    threads.run(kernel, parts, packed_params(rules), boards, obs_bytes(obs, rows))
    return obs


def restore(owner: object, saved: dict[str, Any]) -> None:
    """`__setstate__` for an owner of arrays that kernels write: Ray unpickles them read-only."""
    for name, value in saved.items():
        setattr(owner, name, value.copy() if isinstance(value, np.ndarray) else value)


class CpuGames(Games):
    """The CPU device of a batch. `state` has a row for each word of a game, then the tally."""

    def __init__(
        self, rules: Rules, count: int, thread_count: int | None = None, *, tally: bool = False
    ) -> None:
        self.rules, self.count = rules, count
        self.packed = packed_params(rules)
        self.layout = step_layout(rules, count)
        self.parts = threads.split(count, thread_count)
        self.state = np.zeros(
            (TALLIED_ROWS if tally else len(PackedGame._fields), count), np.uint32
        )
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

    def as_step(self, out: Step | None = None) -> Step:
        if out is None:
            return Step(*[np.empty(*field) for field in self.layout.values()])
        for name, (shape, dtype) in self.layout.items():
            inputs.check_out(name, getattr(out, name), shape, dtype)
        if out not in _DISJOINT:
            for (a, first), (b, second) in itertools.combinations(vars(out).items(), 2):
                if np.may_share_memory(first, second):
                    raise ValueError(f"out.{a} and out.{b} share memory")
            _DISJOINT.add(out)
        return out

    def seed(self, words: np.ndarray, mask: np.ndarray, episode: int) -> None:
        """Give the masked games the streams of `streams.seed_words`, at that episode."""
        threads.run(
            kernels.seed, self.parts, self.state, words, mask, np.array([episode], np.uint32)
        )

    def reset(self, mask: np.ndarray, obs: np.ndarray | None) -> None:
        """Start the masked games' next episode, and show all games in `obs`."""
        threads.run(kernels.reset, self.parts, self.packed, self.state, mask, obs_bytes(obs))

    def step(self, actions: Any, mask: np.ndarray, out: Step) -> None:
        """Step the masked games, or raise with none of them moved."""
        self.load(inputs.as_actions(actions, (2, self.count)), mask)
        self.advance(out)

    def load(self, actions: np.ndarray, mask: np.ndarray, player: int = 0) -> None:
        """Check rows of actions, the first being `player`'s, and keep them for `advance`."""
        rules, moves = self.rules, self.moves[player:] if player else self.moves
        fault = kernels.narrow(actions, mask, self.state, len(rules.moves), rules.max_steps, moves)
        if fault == kernels.BAD_ACTION:
            row, game = np.argwhere(mask & ((actions < 0) | (actions >= rules.num_actions)))[0]
            who = f"{PLAYERS[player + row]}'s action in game {game}"
            raise inputs.out_of_range(rules, actions[row, game], who)
        if fault == kernels.HAS_ENDED:
            game = np.argmax(mask & (self.state[T] >= rules.max_steps))
            raise RuntimeError(
                f"game {game} has ended after {rules.max_steps} steps; reset it first"
            )

    def advance(self, out: Step) -> None:
        """Play `moves`."""
        outputs = (obs_bytes(out.obs), out.rewards, out.truncated, out.took_own, out.took_other)
        threads.run(kernels.step, self.parts, self.packed, self.state, self.moves, *outputs)

    def observe(self, obs: np.ndarray) -> None:
        threads.run(kernels.observe, self.parts, self.packed, self.state, obs_bytes(obs))

    def read(self) -> np.ndarray:
        """The games' words, uint32 (6, N)."""
        return self.state[: len(PackedGame._fields)]

    def write(self, words: np.ndarray) -> None:
        self.read()[:] = words


_DISJOINT: weakref.WeakSet[Step] = weakref.WeakSet()  # a Step is frozen, so one look is enough
