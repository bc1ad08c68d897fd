"""The four Coin Game environments that RLlib used to ship, as `MultiAgentEnv` classes."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Dict
from gymnasium.vector.utils import batch_space
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from coin_envs.core.packed_game import BEFORE_FIRST_EPISODE
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.core.streams import check_seed, seed_words
from coin_envs.engine.inputs import as_action, check_agents
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.envs import spaces
from coin_envs.render.renderer import FPS, Renderer
from coin_envs.rllib.seeding import mix, take_place
from coin_envs.rllib.settings import Settings, read_config


@dataclass(frozen=True, eq=False)
class SavedGames:
    """What `_save_env` returns: the boards, step counts, random state and pick counts."""

    rules: Rules
    words: np.ndarray


class CoinGame(MultiAgentEnv):
    """One game between two agents, as an RLlib `MultiAgentEnv`.

    Args:
        config: A dict or an `EnvContext`, which is not changed. All its keys are optional: `rules`
            (a preset's name, a `Rules` or its dict), any field that `make_rules` takes,
            `players_ids` (red's id and blue's), `seed`, `same_obs_for_each_player`, and
            `output_additional_info` or `get_additional_info`.

    Raises:
        ValueError: If a key is unknown, a value is invalid, or two keys contradict each other.
    """

    _asymmetric = False
    _vectorized = False

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self._settings = settings = self._read({} if config is None else config)
        self._place = take_place(config)
        self._tracked = TrackedBatch(settings.rules, settings.batch_size)
        self._first_seed = settings.seed
        self.agents, self.possible_agents = self.players_ids, self.players_ids
        sees, does = map(self._for_each_player, (spaces.observation_space, spaces.action_space))
        self.observation_spaces, self.observation_space = sees, Dict(sees)
        self.action_spaces, self.action_space = does, Dict(does)
        # RLlib changes an environment's metadata, so each instance needs its own.
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": FPS}
        self.render_mode = "rgb_array"

    @property
    def rules(self) -> Rules:
        """The game's rules."""
        return self._settings.rules

    @property
    def players_ids(self) -> list[Any]:
        """Red's agent id, then blue's."""
        return list(self._settings.players)

    @property
    def max_steps(self) -> int:
        """The steps in an episode."""
        return self.rules.max_steps

    @property
    def step_count_in_current_episode(self) -> int:
        """The steps played since the last reset."""
        return self._tracked.t.item(0)

    def seed(self, seed: int | None = None) -> list[int]:
        """Reseed the random generator, and keep the board.

        Args:
            seed: An integer from 0 to 2**64 - 1, or `None` for one from the operating system.

        Returns:
            A list that holds the seed that was used.
        """
        seed = secrets.randbits(64) if seed is None else check_seed(seed)
        tracked, self._first_seed = self._tracked, seed
        # No real episode has this number, so even the original seed gives new random numbers.
        # The next reset then starts episode 0, as `reset(seed=seed)` would.
        words = seed_words(self._own(seed), tracked.count)
        tracked.seed(words, tracked.everyone, BEFORE_FIRST_EPISODE)
        return [seed]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        """Start an episode.

        Args:
            seed: Reseeds the game. With `None`, the first reset uses the config's seed, and later
                ones go on to the next episode.
            options: Ignored.

        Returns:
            Observations and empty infos, each a dict by agent. An observation has
            `rules.obs_shape`, after the batch axis if there is one.
        """
        if seed is None and not self._tracked.started:
            seed = self._first_seed
        obs = self._tracked.restart(None if seed is None else self._own(check_seed(seed)))
        obs = obs if self._settings.batch_axis else obs[:, 0]
        return self._by_player(obs), self._by_player([{}, {}])

    def step(self, action_dict: Mapping[Any, Any]) -> tuple[dict, Any, Any, Any, dict]:
        """Play one step. If this raises, no game has moved.

        Args:
            action_dict: Each agent's action, an index into `rules.moves`. With a batch axis, an
                integer array (N,).

        Returns:
            Observations, rewards, terminated, truncated and infos, each a dict by agent. The two
            dicts of flags also have the key "__all__". Episodes are truncated, never terminated.

        Raises:
            ValueError: If an action is missing or out of range.
            RuntimeError: If the episode has not started, or has ended.
        """
        self._tracked.check_running()
        check_agents(action_dict, self._settings.players)
        play = self._play_batch if self._settings.batch_axis else self._play_one
        obs, rewards, infos = play([action_dict[agent] for agent in self._settings.players])
        ended = self.step_count_in_current_episode == self.max_steps
        if ended and self._settings.summarize:
            for player, info in enumerate(infos):
                info.update(self._tracked.summary(player))
        everyone = (*self._settings.players, "__all__")
        flags = dict.fromkeys(everyone, False), dict.fromkeys(everyone, ended)
        return self._by_player(obs), self._by_player(rewards), *flags, self._by_player(infos)

    def render(self) -> Any:
        """Return a uint8 (size, size, 3) picture of the game, or of the first game of a batch."""
        return Renderer("rgb_array", self.rules).render(self._tracked.board())

    def _save_env(self) -> SavedGames:
        """A copy of everything that play changes, for `_load_env`."""
        self._tracked.check_started()
        return SavedGames(self.rules, self._tracked.snapshot())

    def _load_env(self, state: SavedGames) -> None:
        """Go back to a state that this environment, or one with the same settings, saved."""
        if not isinstance(state, SavedGames):
            raise TypeError(f"expected what _save_env() returned, got {type(state).__name__}")
        tracked, count = self._tracked, state.words.shape[1]
        if (state.rules, count) != (self.rules, tracked.count):
            raise ValueError(
                f"the state is of {count} game(s) under {describe(state.rules)}; this environment "
                f"has {tracked.count} under {describe(self.rules)}"
            )
        tracked.restore(state.words)

    @classmethod
    def _read(cls, config: Mapping[str, Any]) -> Settings:
        return read_config(config, asymmetric=cls._asymmetric, vectorized=cls._vectorized)

    def _own(self, seed: int) -> int:
        # Include the config's seed, because RLlib's pre-check resets every environment with 42.
        return seed if self._place is None else mix(self._settings.seed, seed, *self._place)

    def _for_each_player(self, make_space: Any) -> dict:
        each = [make_space(self.rules) for _ in range(2)]
        if self._settings.batch_axis:
            each = [batch_space(space, self._tracked.count) for space in each]
        return self._by_player(each)

    def _by_player(self, pair: Any) -> dict:
        red, blue = self._settings.players
        return {red: pair[0], blue: pair[1]}

    def _play_one(self, actions: list[Any]) -> tuple[Any, Any, list[dict]]:
        tracked = self._tracked
        for player, agent in enumerate(self._settings.players):
            tracked.set_actions(
                player, as_action(self.rules, actions[player], f"{agent}'s action"), 0
            )
        step = tracked.play()
        infos = _infos(step.took_own[:, 0].tolist(), step.took_other[:, 0].tolist())
        return step.obs[:, 0].copy(), step.rewards[:, 0].tolist(), infos

    def _play_batch(self, actions: list[Any]) -> tuple[Any, Any, list[dict]]:
        step = self._tracked.as_step()
        self._tracked.step(actions, self._tracked.everyone, step)
        return step.obs, step.rewards, _infos(step.took_own, step.took_other)


class AsymCoinGame(CoinGame):
    """A `CoinGame` that applies `asymmetric=True` to its rules, so that red's coins pay 4.

    Args:
        config: As for `CoinGame`. `asymmetric=False` is refused.
    """

    _asymmetric = True


class VectorizedCoinGame(CoinGame):
    """N games that are stepped together, for training loops of your own.

    Each player's actions are (N,), its observations (N, *rules.obs_shape), its rewards float32
    (N,), and its `took_own` and `took_other` bool (N,). The counts and rates in the last step's
    info are pooled over the batch.

    Args:
        config: As for `CoinGame`, with two more keys. `batch_size` is N, by default 1. For one
            game the batch axis is left out, unless `force_vectorize` is true.
    """

    _vectorized = True

    @property
    def batch_size(self) -> int:
        """The number of games, N."""
        return self._tracked.count


class AsymVectorizedCoinGame(VectorizedCoinGame):
    """A `VectorizedCoinGame` that applies `asymmetric=True` to its rules.

    Args:
        config: As for `VectorizedCoinGame`. `asymmetric=False` is refused.
    """

    _asymmetric = True


ENVIRONMENTS: dict[str, type[CoinGame]] = {
    f"coin_envs/{cls.__name__}-v0": cls
    for cls in (CoinGame, AsymCoinGame, VectorizedCoinGame, AsymVectorizedCoinGame)
}


def register_envs() -> None:
    """Register each class with Ray Tune as `coin_envs/<Class>-v0`. This does not start Ray."""
    for name, cls in ENVIRONMENTS.items():
        register_env(name, cls)


def _infos(took_own: Any, took_other: Any) -> list[dict]:
    return [{"took_own": took_own[player], "took_other": took_other[player]} for player in (0, 1)]
