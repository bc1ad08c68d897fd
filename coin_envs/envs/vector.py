"""A batch of games as a Gymnasium vector environment, with the results of `SyncVectorEnv`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from coin_envs._support.checks import check_int, check_name
from coin_envs.core.presets import RulesLike, make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.step import Step
from coin_envs.core.streams import check_seed, check_seeds, is_many
from coin_envs.engine.inputs import as_actions
from coin_envs.envs.common import OneSeatEnv, action_space, full_infos, observation_space
from coin_envs.policies.play.seats import Seat
from coin_envs.render.renderer import FPS, MODES

Info = dict[str, Any]


class CoinGameVectorEnv(OneSeatEnv, VectorEnv):
    """`make_vec("CoinGame-v0")`: N games at once, each against its own copy of the opponents.

    Actions are integers (N,), observations (N, *rules.obs_shape) and rewards float64 (N,). As in
    Gymnasium's own vector environments, `reset(seed=s)` gives game i the seed s + i.

    Args:
        num_envs: The number of games, N.
        rules, opponent, player, render_mode, full_info, **fields: As for `CoinGameEnv`.
        autoreset_mode: "next_step", "same_step" or "disabled", or Gymnasium's `AutoresetMode`.
        max_episode_steps: The length of an episode. If it is more than the rules' `max_steps`, it
            replaces that. If it is less, it cuts the game short, as `TimeLimit` does.
        threads: The most threads that step the games, as for `CoinGameBatch`.
    """

    metadata: dict[str, Any] = {"render_modes": list(MODES), "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        rules: RulesLike = "default",
        opponent: Any = "random",
        player: str | int = "red",
        render_mode: str | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        threads: int | None = None,
        full_info: bool = False,
        **fields: Any,
    ) -> None:
        self._mode = _check_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self._mode}
        rules, self._cut = _apply_limit(self._read_rules(rules, fields), fields, max_episode_steps)
        self._set_up(rules, render_mode, num_envs, threads)
        self._take_seat(player, opponent, full_info)
        self._ended: np.ndarray | None = None  # the games that await a reset, if there are any
        # Opponents that were replaced, and the games in which they still finish an episode.
        self._leaving: list[tuple[list[Seat], np.ndarray]] = []
        self.single_observation_space = observation_space(rules)
        self.single_action_space = action_space(rules)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        """The number of games."""
        return self._tracked.count

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """When a game that has ended is reset."""
        return self._mode

    @property
    def max_episode_steps(self) -> int:
        """The steps in an episode."""
        return self._length(self.rules)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        mask = self._tracked.as_mask((options or {}).get("reset_mask"))
        if not mask.all():
            self._tracked.check_started()
            self._refuse_mixed_rules()
        if is_many(seed):
            seeds = check_seeds([0 if each is None else each for each in seed], self.num_envs)
            seeded = mask & [each is not None for each in seed]
            self._restart(mask, keep=seeded)
            obs = self._tracked.restart(seeds, seeded)[self._player]
            if seeded.any():
                self._keep_seed(int(seeds[seeded.argmax()]))
                self._keep_no_seed()
        else:
            if seed is not None:
                last = check_seed(seed) + self.num_envs - 1
                check_int("the last game's seed", last, 0, 2**64 - 1)
            obs = self._restart(mask, seed)
            if seed is not None and not mask.all():
                self._keep_no_seed()
        self._note_ended(None if self._ended is None else self._ended & ~mask)
        return self._shown(obs), self._all_keys(mask) if self._full_info else {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        tracked, player, waiting = self._tracked, self._player, self._ended
        tracked.check_started()
        if waiting is not None and self._mode is AutoresetMode.DISABLED:
            raise RuntimeError(
                f"game {waiting.argmax()} has ended; reset it with options={{'reset_mask': mask}}"
            )
        if self._next is not tracked and np.ptp(tracked.t):
            self._refuse_mixed_rules()
        live = tracked.everyone if waiting is None else ~waiting
        tracked.load(as_actions(actions, live.shape)[None], live, player)
        if waiting is None or live.any():
            self._opponents_choose(live)
            step = tracked.play()
            obs, rewards = step.obs[player].copy(), step.rewards[player].astype(np.float64)
            truncated = live & (tracked.t >= self._length(tracked.rules))
            self._note_ended(truncated.copy())
            info = self._info(step, live)
        else:
            rewards, truncated, info, self._ended = np.zeros(len(live)), live, {}, None
        if waiting is not None:
            obs = self._restart(waiting)
        elif self._ended is not None and self._mode is AutoresetMode.SAME_STEP:
            info, self._ended = _with_final(info, obs, truncated), None
            obs = self._restart(truncated)
        if self._full_info:  # after the automatic resets, so that those games get a reset's info
            info |= self._all_keys(tracked.everyone)
        return self._shown(obs), rewards, np.zeros(len(live), np.bool_), truncated, info

    def render(self) -> Any:
        """A frame for each game. The "human" mode shows only the first game."""
        if self.render_mode in (None, "human"):
            return self._draw()
        return tuple(map(self._draw, range(self.num_envs)))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_renderer"):  # Gymnasium also closes one whose constructor raised
            self._renderer.close()

    def _length(self, rules: Rules) -> int:
        return self._cut or rules.max_steps

    def _change_rules(self, rules: Rules) -> None:
        if self._cut and rules.max_steps != self._tracked.rules.max_steps:
            raise ValueError(
                f"max_episode_steps={self._cut} fixes the length of this environment's episodes, "
                "so new rules cannot change max_steps; make it with max_steps= instead"
            )
        super()._change_rules(rules)

    def _refuse_mixed_rules(self) -> None:
        if self._next is not self._tracked:
            raise RuntimeError(
                "new rules were assigned, but these games would not all start them at once, and a "
                "batch has one set of rules; call reset() without a mask"
            )

    def _restart(self, games: np.ndarray, seed: int | None = None, keep: Any = False) -> np.ndarray:
        """Start the next episode of `games`, except for those in `keep`, which the caller starts.

        Returns:
            The player's observations of all games.
        """
        if self._next_seats is not self._seats or self._leaving:
            self._leaving = [
                (seats, held & ~games)
                for seats, held in self._lineups()
                if seats is not self._next_seats and (held & ~games).any()
            ]
            self._switch()
        tracked, first = self._tracked, self._game_seed(seed)
        seeds = None if first is None else first + np.arange(tracked.count, dtype=np.uint64)
        mask = games & np.logical_not(keep) if tracked.started else None
        return tracked.restart(seeds, mask)[self._player]

    def _lineups(self) -> list[tuple[list[Seat], np.ndarray]]:
        """Return each set of opponents, the newest last, with the games in which it plays."""
        rest = self._tracked.everyone.copy()
        for _, games in self._leaving:
            rest &= ~games
        return [*self._leaving, (self._seats, rest)]

    def _opponents_choose(self, live: np.ndarray) -> None:
        if not self._leaving:
            for seat in self._seats:
                seat.choose(live)
            return
        actions = self._tracked.moves
        chosen = actions.copy()
        for seats, games in self._lineups():
            for seat in seats:
                seat.choose(live & games)  # which may write the actions of other games too
            chosen[:, games] = actions[:, games]
        actions[:] = chosen

    def _note_ended(self, ended: np.ndarray | None) -> None:
        self._ended = ended if ended is not None and ended.any() else None

    def _info(self, step: Step, live: np.ndarray) -> Info:
        if self._full_info:  # `step` adds the keys later; only `final_info` needs them now
            return {} if self._ended is None else self._all_keys(live)
        player = self._player
        entries = {
            "took_own": (step.took_own[player].copy(), live),
            "took_other": (step.took_other[player].copy(), live),
        }
        if self._ended is not None:
            entries |= self._tracked.summaries(player, step.truncated & live)
        return _masked_info(entries)

    def _all_keys(self, games: np.ndarray) -> Info:
        entries = full_infos(self._tracked, self._player).items()
        return _masked_info({key: (_only(games, values), games) for key, values in entries})

    def _shown(self, obs: np.ndarray) -> np.ndarray:
        if self._renderer.mode == "human":
            self.render()
        return obs


class AsymCoinGameVectorEnv(CoinGameVectorEnv):
    """`make_vec("AsymCoinGame-v0")`: a `CoinGameVectorEnv` that applies `asymmetric=True`."""

    _asymmetric = True


def _apply_limit(rules: Rules, fields: Info, limit: int | None) -> tuple[Rules, int | None]:
    """Return the rules under `max_episode_steps`, and the step at which it cuts them short."""
    if limit is None or limit == -1:  # Gymnasium's two ways to say that there is no limit
        return rules, None
    limit = check_int("max_episode_steps", limit, 1)
    if limit < rules.max_steps:
        return rules, limit
    if limit > rules.max_steps and "max_steps" in fields:
        raise ValueError(f"max_episode_steps={limit} contradicts max_steps={rules.max_steps}")
    return make_rules(rules, max_steps=limit), None


def _check_mode(mode: Any) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    names = {each.name.lower(): each for each in AutoresetMode}
    values = {each.value.lower(): each for each in AutoresetMode}
    return values.get(str(mode).lower()) or names[check_name("autoreset_mode", mode, names)]


def _masked_info(entries: dict[str, tuple[np.ndarray, np.ndarray]]) -> Info:
    """Build a vector info: each key that some game has, and under `_key` a mask of those games."""
    info = {}
    for key, (values, mask) in entries.items():
        if mask[mask.argmax()]:
            info[key], info[f"_{key}"] = values, mask.copy()
    return info


def _only(games: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Set the values of all other games to zero, as Gymnasium does."""
    return np.where(games, values, values.dtype.type(0))


def _with_final(info: Info, obs: np.ndarray, ended: np.ndarray) -> Info:
    """Move the ended games' part of `info` under `final_info`, and add `final_obs`."""

    def part(games: np.ndarray) -> Info:
        keys = (key for key in info if not key.startswith("_"))
        return _masked_info(
            {key: (_only(games, info[key]), info[f"_{key}"] & games) for key in keys}
        )

    final_obs = np.full(len(ended), None, object)
    final_obs[ended] = np.fromiter(obs[ended], object)
    final = {"final_obs": (final_obs, ended), "final_info": (part(ended), ended)}
    return part(~ended) | _masked_info(final)  # type: ignore[arg-type]
