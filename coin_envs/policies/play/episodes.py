"""`rollout`: whole episodes, with a policy in each seat."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs._support.checks import check_bytes, check_int
from coin_envs._support.files import FilePath
from coin_envs.core.boards import pack_board
from coin_envs.core.observation import read_boards
from coin_envs.core.picks import own_and_other, rewards_of, step_words, unpack_steps
from coin_envs.core.presets import RulesLike, describe
from coin_envs.core.rules import Rules, check_two_player_grid, is_two_player_grid
from coin_envs.core.streams import MAX_STREAMS, check_seed
from coin_envs.core.transition import Picks
from coin_envs.core.variant import variant_of
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.policies.loading import as_policy, seat_policies
from coin_envs.policies.play.seats import Match, play
from coin_envs.policies.protocol import Policy, name_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coin_envs.render.frames import Frame

Names = Sequence[str] | None
Steps = Iterable[int] | None

Window = str | int | None

_STEP_BYTES = 32  # what a player's step takes beside its observation, in `Episodes` and `Trace`
_DEFAULT_NUMBERS = 2 * 10**8  # in all the observations of a default number of episodes
_DEFAULT_BYTES = 2 * 10**9  # the most that a rollout takes unless the episodes are given


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """E episodes of T steps. On the players' axis, 0 is red, 1 is blue, and so on.

    Attributes:
        rules: The rules that they were played under.
        obs: `rules.obs_dtype` (E, T + 1, P, *obs_shape); `obs[:, t]` comes before `actions[:, t]`.
        actions: int64 (E, T, P), the actions that the players chose.
        rewards: float32 (E, T, P).
        took_own: bool (E, T, P), whether the player took its own coin.
        took_other: bool (E, T, P), whether it took another's.
        action_prob: float32 (E, T, P), the chosen action's probability; NaN if it is unknown.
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
    _trace: "Trace | None" = field(default=None, compare=False)  # it has the boards, to draw

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        count, steps = np.shape(self.actions)[:2]
        return f"<Episodes: {count:,} x {steps:,} steps under {describe(self.rules)}>"

    def save_gif(
        self,
        path: FilePath,
        *,
        episode: int = 0,
        names: Names = None,
        steps: Steps = None,
        window: Window = None,
    ) -> None:
        """Draw one episode as an animated GIF, with each move, each theft and the score.

        Args:
            path: The file to write. Its name ends in `.gif`.
            episode: Which episode. A negative index counts from the last.
            names: What to call each player. By default, the names of the policies in `rollout`.
            steps: The steps to draw. By default all, or in a room 0 to 200.
            window: In a room, the player whose window is drawn beside it, such as "red".

        Raises:
            ValueError: The name ends otherwise, or there are too many steps to animate.
        """
        from coin_envs.render.animation import gif_steps, save_gif

        chosen = gif_steps(path, self.rules, steps)
        save_gif(path, self._frames(episode, names, window), chosen)

    def save_filmstrip(
        self,
        path: FilePath,
        *,
        episode: int = 0,
        names: Names = None,
        steps: Steps = None,
        window: Window = None,
    ) -> None:
        """Write the figure that `plot` draws.

        Args:
            path: The file to write. Its suffix decides the format: `.png`, `.pdf`, `.svg`, `.jpg`.
            episode, names, steps, window: As for `plot`.

        Raises:
            ValueError: The suffix is another one, or a step is not in the episode.
        """
        from coin_envs.render.filmstrip import save_filmstrip

        save_filmstrip(path, self._frames(episode, names, window), steps)

    def plot(
        self, *, episode: int = 0, names: Names = None, steps: Steps = None, window: Window = None
    ) -> "Figure":
        """Draw one episode as a filmstrip, with a small board for each step.

        Args:
            episode: Which episode. A negative index counts from the last.
            names: What to call each player. By default, the names of the policies in `rollout`.
            steps: The steps to draw, at most 70, where 0 is the first board. By default 0 to 20.
            window: In a room, the player whose window is drawn beside it, such as "red".

        Returns:
            A matplotlib figure.
        """
        from coin_envs.render.filmstrip import filmstrip

        return filmstrip(self._frames(episode, names, window), steps)

    def to_text(self, *, episode: int = 0, names: Names = None) -> str:
        """Return one episode as text: the board after each step, and what happened in it.

        Args:
            episode: Which episode. A negative index counts from the last.
            names: What to call each player. By default, the names of the policies in `rollout`.
        """
        from coin_envs.render.pictures import frame_text

        return "\n\n".join(map(frame_text, self._frames(episode, names)))

    def _frames(self, episode: int, names: Names, window: Window = None) -> list["Frame"]:
        from coin_envs.render.frames import frames_of

        boards, took = self._boards_and_picks(
            check_int("episode", episode, -len(self), len(self) - 1)
        )
        steps = zip(boards.T, [None, *self.actions[episode]], [None, *took], strict=True)
        return list(frames_of(self.rules, steps, self.names if names is None else names, window))

    def _boards_and_picks(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return an episode's packed boards (words, T + 1), and who took what, (T, P, P)."""
        rules, trace, obs = self.rules, self._trace, self.obs[index]
        if trace is not None and len(trace.action_prob) == len(self):
            boards = trace.boards[:, index]
            if np.array_equal(observe_boards(rules, boards, players_first=False), obs):
                took = unpack_steps(rules.players, trace.steps[:, index])[0]
                return boards, np.moveaxis(took, -1, 0)
        why = "its boards cannot be read from observations; draw what rollout or a dataset gave"
        check_two_player_grid(rules, "a picture of episodes that were made or changed by hand", why)
        own, other = self.took_own[index], self.took_other[index]
        picks = Picks._make(took[None, :, player] for player in (0, 1) for took in (own, other))
        cells = read_boards(rules, obs[None, :, 0], self.actions[index, None, :, 0], picks)
        return np.array(pack_board(cells))[:, 0], np.moveaxis(np.array(picks.took)[:, :, 0], -1, 0)


@dataclass(frozen=True, eq=False)
class Trace:
    """E episodes of T steps, packed. With two players on a grid a step takes 18 bytes.

    Attributes:
        rules: The rules that they were played under.
        boards: uint32 (words, E, T + 1), the packed boards.
        steps: (words, E, T), each step's actions and picks as `pack_steps` packs them: uint16 for
            two players, and otherwise uint32.
        action_prob: float32 (E, T, P), as in `Episodes`.
    """

    rules: Rules
    boards: np.ndarray
    steps: np.ndarray
    action_prob: np.ndarray

    def episodes(self) -> Episodes:
        """Unpack the episodes into observations, actions and rewards."""
        rules = self.rules
        if rules.players == 2:  # a step then has only 1,024 values, and a lookup is faster
            index = self.steps[0].astype(np.intp)
            steps = [each.take(index, axis=0) for each in _all_unpacked(rules)]
        else:
            steps = _unpacked(rules, self.steps)
        obs = observe_boards(rules, self.boards, players_first=False)
        actions, rewards, took_own, took_other = steps
        return Episodes(
            rules, obs, actions, rewards, took_own, took_other, self.action_prob, None, self
        )


def rollout(
    red: Any,
    blue: Any = ...,
    *others: Any,
    episodes: int | None = None,
    rules: RulesLike | None = None,
    seed: int = 0,
    **fields: Any,
) -> Episodes:
    """Play whole episodes with a policy in each seat.

    Args:
        red: Red's policy, or anything that `as_policy` takes.
        blue: Blue's.
        *others: Those of further seats. The last policy given fills the remaining seats.
        episodes: How many to play. The default is 1,000, and fewer in the larger games.
        rules: As for `make_rules`. By default those that the policies were made for, or "default".
        seed: From 0 to 2**64 - 1. Episode i is game i of a `CoinGameBatch` reset with this seed.
        **fields: Changes to the rules, such as `max_steps=16`, as for `make_rules`.

    Returns:
        Every observation, action and reward of the episodes.

    Raises:
        ValueError: A policy does not fit the rules or returns no probabilities, or the episodes
            would take more than 32 GiB, or 2 GB by default.
    """
    given = [as_policy(source) for source in (red, blue, *others) if source is not ...]
    rules, policies = seat_policies(given, rules, fields)
    count = default_episodes(rules, 1000) if episodes is None else episodes
    count = check_int("episodes", count, 1, MAX_STREAMS)
    size = count * episode_bytes(rules, rules.max_steps)
    advice = "use analysis.evaluate for averages, or datasets.record to keep them on disk"
    check_bytes(f"{count:,} episodes", size, advice)
    if episodes is None and size > _DEFAULT_BYTES:
        raise ValueError(
            f"the default of {count:,} episodes would need {size / 1e9:.1f} GB; give episodes="
        )
    played = trace(policies, rules, check_seed(seed), range(count)).episodes()
    names = [name_of(policy) for policy in given]
    return replace(played, names=tuple(names + names[-1:] * (rules.players - len(names))))


def trace(policies: Sequence[Policy], rules: Rules, seed: int, episodes: range) -> Trace:
    """Play the episodes whose indices are in `episodes`, as `rollout` would with `seed`."""
    count, length, players = len(episodes), rules.max_steps, rules.players
    boards = np.empty((variant_of(rules).words, count, length + 1), np.uint32)
    steps = np.empty((step_words(players), count, length), np.uint16 if players == 2 else np.uint32)
    action_prob = np.empty((count, length, players), np.float32)
    for block in blocks(rules, episodes):
        rows = slice(block.start - episodes.start, block.stop - episodes.start)
        for t, (tracked, seats) in enumerate(play([Match(policies, seed, block)], rules)):
            boards[:, rows, t] = tracked.boards
            if t > 0:
                steps[:, rows, t - 1] = tracked.last_steps
                for seat in seats:
                    action_prob[rows, t - 1, seat.player] = seat.action_prob()
    return Trace(rules, boards, steps, action_prob)


def default_episodes(rules: Rules, usual: int) -> int:
    """Return `usual` for two players on a grid, and at most that for the larger games.

    Their steps cost far more, so they get as many episodes as hold 2e8 observed numbers.
    """
    if is_two_player_grid(rules):
        return usual
    fitting = _DEFAULT_NUMBERS / (rules.players * math.prod(rules.obs_shape) * rules.max_steps)
    return min(usual, max(20, int(float(f"{fitting:.0e}"))))  # rounded to one digit


def block_size(rules: Rules) -> int:
    """Return how many games a policy plays at once. Their observations take at most 32 MiB."""
    return min(4096, 2**25 // _obs_bytes(rules))


def blocks(rules: Rules, episodes: range) -> Iterator[range]:
    """Cut episodes into batches of `block_size`."""
    size = block_size(rules)
    return (episodes[first : first + size] for first in range(0, len(episodes), size))


def episode_bytes(rules: Rules, steps: int) -> int:
    """Return about how many bytes an episode of that many steps takes in `Episodes`."""
    return (steps + 1) * rules.players * (_obs_bytes(rules) + _STEP_BYTES)


def _unpacked(rules: Rules, steps: np.ndarray) -> list[np.ndarray]:
    """Return the actions, rewards, `took_own` and `took_other` of packed steps, each (..., P)."""
    took, actions = unpack_steps(rules.players, steps)
    by_player = actions, rewards_of(rules, took), *own_and_other(took)
    return [np.stack(list(each), -1) for each in by_player]


@lru_cache(maxsize=32)
def _all_unpacked(rules: Rules) -> list[np.ndarray]:
    return _unpacked(rules, np.arange(2**10)[None])


def _obs_bytes(rules: Rules) -> int:
    return math.prod(rules.obs_shape) * np.dtype(rules.obs_dtype).itemsize
