"""A batch of games as a Gymnasium vector environment, with the results of `SyncVectorEnv`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from coin_envs._support.checks import check_int, check_name
from coin_envs.core.presets import with_asymmetry
from coin_envs.core.rules import check_bool, check_player
from coin_envs.core.step import Step
from coin_envs.core.streams import check_seed, check_seeds, is_many
from coin_envs.engine.inputs import as_actions
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.envs import spaces
from coin_envs.envs.infos import full_infos
from coin_envs.envs.options import RulesLike, read_rules
from coin_envs.policies.loading import as_policy
from coin_envs.policies.play.seats import Seat
from coin_envs.render.renderer import FPS, MODES, Renderer

Info = dict[str, Any]


class CoinGameVectorEnv(VectorEnv):
    """`make_vec("CoinGame-v0")`: N games at once, each against its own copy of the opponent.

    Actions are integers (N,), observations (N, *rules.obs_shape) and rewards float64 (N,). As in
    Gymnasium's own vector environments, `reset(seed=s)` gives game i the seed s + i.

    Args:
        num_envs: The number of games, N.
        rules, opponent, player, render_mode, full_info, **fields: As for `CoinGameEnv`.
        autoreset_mode: "next_step", "same_step" or "disabled", or Gymnasium's `AutoresetMode`.
        max_episode_steps: Cuts episodes short, as `TimeLimit` does. It cannot lengthen them.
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
        self.rules = read_rules(rules, fields)
        self._full_info = check_bool("full_info", full_info)
        self._renderer = Renderer(render_mode, self.rules)
        self.render_mode = self._renderer.mode
        self.autoreset_mode = _check_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._limit = self.rules.max_steps
        if max_episode_steps not in (None, -1):
            self._limit = min(self._limit, check_int("max_episode_steps", max_episode_steps, 1))
        self._player = check_player(player)
        self._tracked = TrackedBatch(self.rules, num_envs, threads)
        self._opponent = Seat(as_policy(opponent), self._tracked, 1 - self._player)
        self._ended: np.ndarray | None = None  # the games that await a reset, if there are any
        self.num_envs = self._tracked.count
        self.single_observation_space = spaces.observation_space(self.rules)
        self.single_action_space = spaces.action_space(self.rules)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        tracked = self._tracked
        mask = tracked.as_mask((options or {}).get("reset_mask"))
        seeds, seeded = self._seeds(seed)
        if not mask.all():
            tracked.check_started()
        if seeded.all() or not seeded.any():
            obs = tracked.restart(
                seeds if seeded.any() else None, mask if tracked.started else None
            )
        else:
            tracked.restart(None, mask & ~seeded if tracked.started else None)
            obs = tracked.restart(seeds, mask & seeded)
        if seeded[0] and mask[0]:
            super().reset(seed=int(seeds[0]))
        self._note_ended(None if self._ended is None else self._ended & ~mask)
        return self._shown(obs[self._player]), self._all_keys(mask) if self._full_info else {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        tracked, player, waiting = self._tracked, self._player, self._ended
        tracked.check_started()
        if waiting is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise RuntimeError(
                f"game {waiting.argmax()} has ended; reset it with options={{'reset_mask': mask}}"
            )
        live = tracked.everyone if waiting is None else ~waiting
        tracked.load(as_actions(actions, live.shape)[None], live, player)
        if waiting is None or live.any():
            self._opponent.choose(live)
            step = tracked.play()
            obs, rewards = step.obs[player].copy(), step.rewards[player].astype(np.float64)
            truncated = live & (tracked.t >= self._limit)
            self._note_ended(truncated.copy())
            info = self._info(step, live)
        else:
            rewards, truncated, info, self._ended = np.zeros(len(live)), live, {}, None
        if waiting is not None:
            obs = tracked.restart(None, waiting)[player]
        elif self._ended is not None and self.autoreset_mode is AutoresetMode.SAME_STEP:
            info, self._ended = _with_final(info, obs, truncated), None
            obs = tracked.restart(None, truncated)[player]
        if self._full_info:  # after the automatic resets, so that those games get a reset's info
            info |= self._all_keys(tracked.everyone)
        return self._shown(obs), rewards, np.zeros(len(live), np.bool_), truncated, info

    def render(self) -> Any:
        """A frame for each game. The "human" mode shows only the first game."""
        if self.render_mode in (None, "human"):
            return self._renderer.render(self._tracked.board())
        return tuple(self._renderer.render(self._tracked.board(i)) for i in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_renderer"):  # Gymnasium also closes one whose constructor raised
            self._renderer.close()

    def _seeds(self, seed: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each game's seed, and whether it has one."""
        count = self.num_envs
        if is_many(seed):
            seeds = check_seeds([0 if each is None else each for each in seed], count)
            return seeds, np.array([each is not None for each in seed])
        first = 0 if seed is None else check_seed(seed)
        check_int("the last game's seed", first + count - 1, 0, 2**64 - 1)
        return np.uint64(first) + np.arange(count, dtype=np.uint64), np.full(
            count, seed is not None
        )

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
        if self.render_mode == "human":
            self.render()
        return obs


class AsymCoinGameVectorEnv(CoinGameVectorEnv):
    """`make_vec("AsymCoinGame-v0")`: a `CoinGameVectorEnv` that applies `asymmetric=True`."""

    def __init__(self, num_envs: int = 1, **options: Any) -> None:
        super().__init__(num_envs, **with_asymmetry(options))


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
