"""`rollout`: whole episodes between two policies."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.checks import check_bytes, check_int
from coin_envs._support.files import FilePath
from coin_envs.core.observation import read_boards
from coin_envs.core.picks import reward_table, unpack_actions, unpack_picks
from coin_envs.core.presets import RulesLike, describe
from coin_envs.core.rules import Rules
from coin_envs.core.streams import MAX_STREAMS, check_seed
from coin_envs.core.transition import Board, Picks
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.policies.loading import as_policy, seat_policies
from coin_envs.policies.play.seats import play
from coin_envs.policies.protocol import Policy, name_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coin_envs.render.frames import Frame

Names = Sequence[str] | None
Steps = Iterable[int] | None

_STEP_BYTES = 64  # what a step takes beside its observations, in `Episodes` and `Trace` together


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """E episodes of T steps. On the players' axis, 0 is red and 1 is blue.

    Attributes:
        rules: The rules that they were played under.
        obs: `rules.obs_dtype` (E, T + 1, 2, *obs_shape); `obs[:, t]` comes before `actions[:, t]`.
        actions: int64 (E, T, 2), the actions that the players chose.
        rewards: float32 (E, T, 2).
        took_own: bool (E, T, 2), whether the player took its own coin.
        took_other: bool (E, T, 2), whether it took the other's.
        action_prob: float32 (E, T, 2), the chosen action's probability; NaN if it is unknown.
        names: The names of the policies that played, if they are known.
    """

    rules: Rules
    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    took_own: np.ndarray
    took_other: np.ndarray
    action_prob: np.ndarray
    names: Sequence[str] | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        count, steps = np.shape(self.actions)[:2]
        return f"<Episodes: {count:,} x {steps:,} steps under {describe(self.rules)}>"

    def save_gif(self, path: FilePath, *, episode: int = 0, names: Names = None) -> None:
        """Draw one episode as an animated GIF, with each move, each theft and the score.

        Args:
            path: The file to write. Its name ends in `.gif`.
            episode: Which episode. A negative index counts from the last.
            names: What to call red and blue. By default, the names of the policies in `rollout`.

        Raises:
            ValueError: The name ends otherwise, or the episode is too long to animate.
        """
        from coin_envs.render.animation import check_gif, save_gif

        check_gif(path, self.rules)
        save_gif(path, self._frames(episode, names))

    def save_filmstrip(
        self, path: FilePath, *, episode: int = 0, names: Names = None, steps: Steps = None
    ) -> None:
        """Write the figure that `plot` draws.

        Args:
            path: The file to write. Its suffix decides the format: `.png`, `.pdf`, `.svg`, `.jpg`.
            episode: Which episode. A negative index counts from the last.
            names: What to call red and blue. By default, the names of the policies in `rollout`.
            steps: The steps to draw, at most 70, where 0 is the first board. By default 0 to 20.

        Raises:
            ValueError: The suffix is another one, or a step is not in the episode.
        """
        from coin_envs.render.filmstrip import save_filmstrip

        save_filmstrip(path, self._frames(episode, names), steps)

    def plot(self, *, episode: int = 0, names: Names = None, steps: Steps = None) -> "Figure":
        """Draw one episode as a filmstrip, with a small board for each step.

        Args:
            episode: Which episode. A negative index counts from the last.
            names: What to call red and blue. By default, the names of the policies in `rollout`.
            steps: The steps to draw, at most 70, where 0 is the first board. By default 0 to 20.

        Returns:
            A matplotlib figure.
        """
        from coin_envs.render.filmstrip import filmstrip

        return filmstrip(self._frames(episode, names), steps)

    def to_text(self, *, episode: int = 0, names: Names = None) -> str:
        """Return one episode as text: the board after each step, and what happened in it.

        Args:
            episode: Which episode. A negative index counts from the last.
            names: What to call red and blue. By default, the names of the policies in `rollout`.
        """
        from coin_envs.render.text import frame_text

        return "\n\n".join(map(frame_text, self._frames(episode, names)))

    def _frames(self, episode: int, names: Names) -> Any:
        from coin_envs.render.frames import episode_frames

        index = check_int("episode", episode, -len(self), len(self) - 1)
        actions, own, other = self.actions[index], self.took_own[index], self.took_other[index]
        picks = Picks._make(took[None, :, player] for player in (0, 1) for took in (own, other))
        cells = read_boards(self.rules, self.obs[index, None, :, 0], actions[None, :, 0], picks)
        boards = [Board._make(each) for each in np.array(cells)[:, 0].T]
        names = self.names if names is None else names
        return episode_frames(self.rules, boards, actions, own, other, names)


@dataclass(frozen=True, eq=False)
class Trace:
    """E episodes of T steps, packed into 18 bytes a step.

    Attributes:
        rules: The rules that they were played under.
        boards: uint32 (2, E, T + 1), each board as the two integers of `pack_board`.
        steps: uint16 (E, T), each step's actions and picks as `pack_step` packs them.
        action_prob: float32 (E, T, 2), as in `Episodes`.
    """

    rules: Rules
    boards: np.ndarray
    steps: np.ndarray
    action_prob: np.ndarray

    def episodes(self) -> Episodes:
        """Unpack the episodes into observations, actions and rewards."""
        index, lookups = self.steps.astype(np.intp), _lookups(self.rules)
        actions, rewards, took_own, took_other = (each.take(index, axis=0) for each in lookups)
        obs = observe_boards(self.rules, self.boards, players_first=False)
        return Episodes(self.rules, obs, actions, rewards, took_own, took_other, self.action_prob)


def rollout(
    red: Any,
    blue: Any,
    *,
    episodes: int = 1000,
    rules: RulesLike | None = None,
    seed: int = 0,
    **fields: Any,
) -> Episodes:
    """Play whole episodes between two policies.

    Args:
        red: Red's policy, or anything that `as_policy` takes.
        blue: Blue's.
        episodes: How many to play.
        rules: As for `make_rules`. By default those that the policies were made for, or "default".
        seed: From 0 to 2**64 - 1. Episode i is game i of a `CoinGameBatch` reset with this seed.
        **fields: Changes to the rules, such as `max_steps=16`, as for `make_rules`.

    Returns:
        Every observation, action and reward of the episodes.

    Raises:
        ValueError: A policy does not fit the rules or returns no probabilities, or the episodes
            would take more than 32 GiB.
    """
    given = as_policy(red), as_policy(blue)
    rules, policies = seat_policies(given, rules, fields)
    count = check_int("episodes", episodes, 1, MAX_STREAMS)
    advice = "use analysis.evaluate for averages, or datasets.record to keep them on disk"
    check_bytes(f"{count:,} episodes", count * episode_bytes(rules, rules.max_steps), advice)
    played = trace(*policies, rules, check_seed(seed), range(count)).episodes()
    return replace(played, names=tuple(map(name_of, given)))


def trace(red: Policy, blue: Policy, rules: Rules, seed: int, episodes: range) -> Trace:
    """Play the episodes whose indices are in `episodes`, as `rollout` would with `seed`."""
    count, length = len(episodes), rules.max_steps
    boards = np.empty((2, count, length + 1), np.uint32)
    steps = np.empty((count, length), np.uint16)
    action_prob = np.empty((count, length, 2), np.float32)
    for block in blocks(rules, episodes):
        rows = slice(block.start - episodes.start, block.stop - episodes.start)
        for t, (tracked, seats) in enumerate(play((red, blue), rules, seed, block)):
            boards[:, rows, t] = tracked.boards
            if t > 0:
                steps[rows, t - 1] = tracked.last_step
                for seat in seats:
                    action_prob[rows, t - 1, seat.player] = seat.action_prob()
    return Trace(rules, boards, steps, action_prob)


def live_frames(
    policies: Sequence[Policy], rules: Rules, seed: int, names: Sequence[str]
) -> Iterator["Frame"]:
    """Yield the frames of `rollout`'s first episode. Each step is played on demand."""
    from coin_envs.render.frames import first_frame

    for t, (tracked, _) in enumerate(play(policies, rules, seed, range(1))):
        if t == 0:
            frame = first_frame(rules, tracked.board(), names)
        else:
            step = tracked.last_step.item()
            frame = frame.after(tracked.board(), unpack_actions(step), unpack_picks(step))
        yield frame


def blocks(rules: Rules, episodes: range) -> Iterator[range]:
    """Cut episodes into batches whose observations take at most 32 MiB a player."""
    size = min(4096, 2**25 // _obs_bytes(rules))
    return (episodes[first : first + size] for first in range(0, len(episodes), size))


def episode_bytes(rules: Rules, steps: int) -> int:
    """Return about how many bytes an episode of that many steps takes in `Episodes`."""
    return (steps + 1) * (2 * _obs_bytes(rules) + _STEP_BYTES)


@lru_cache(maxsize=32)
def _lookups(rules: Rules) -> tuple[np.ndarray, ...]:
    """Return the actions, rewards, `took_own` and `took_other` of every packed step."""
    codes = np.arange(2**10)
    actions, picks = np.stack(unpack_actions(codes), 1), np.stack(unpack_picks(codes), 1)
    return actions, reward_table(rules)[codes & 15], picks[:, 0::2].copy(), picks[:, 1::2].copy()


def _obs_bytes(rules: Rules) -> int:
    return math.prod(rules.obs_shape) * np.dtype(rules.obs_dtype).itemsize
