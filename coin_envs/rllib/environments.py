"""The Coin Game environments that RLlib used to ship, as `MultiAgentEnv` classes."""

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
from coin_envs.core.presets import RulesLike, describe
from coin_envs.core.rules import Rules
from coin_envs.core.streams import seed_words
from coin_envs.engine.inputs import as_action, check_agents
from coin_envs.envs.common import LiveEnv, action_space, observation_space
from coin_envs.policies.checkpoints.env_config import CLASS_OF_ID, Settings, read_config
from coin_envs.render.renderer import FPS, MODES
from coin_envs.rllib.seeding import Place, calling_runner, mix

# Attributes of RLlib's old classes. Assigning one changed the game there, and would not here.
_OLD_ATTRIBUTES = frozenset(
    {"players_ids", "player_red_id", "player_blue_id", "step_count_in_current_episode"}
    | {"red_pos", "blue_pos", "coin_pos", "red_coin", "red_coin_pos", "blue_coin_pos"}
    | {"red_pick", "red_pick_own", "blue_pick", "blue_pick_own", "observation", "n_features"}
    | {"output_additional_info", "get_additional_info", "same_obs_for_each_player"}
    | {"batch_size", "force_vectorize", "OBSERVATION_SPACE", "ACTION_SPACE", "MOVES"}
    | {"NUM_AGENTS", "NUM_ACTIONS"}
)


@dataclass(frozen=True, eq=False)
class SavedGames:
    """What `_save_env` returns: the boards, step counts, random state and pick counts."""

    rules: Rules
    words: np.ndarray


class CoinGame(LiveEnv, MultiAgentEnv):
    """One game with an agent in each seat, as an RLlib `MultiAgentEnv`.

    Each field of the rules is an attribute, such as `max_steps`, `grid_size` and `asymmetric`. One
    that is assigned holds from the next reset, unless it would change a space and is refused.

    Args:
        config: A dict or an `EnvContext`, which is not changed. All its keys are optional: `rules`
            (a preset's name, a `Rules` or its dict), any field that `make_rules` takes,
            `players_ids` (an id for each seat), `seed`, `same_obs_for_each_player`, and
            `output_additional_info` or `get_additional_info`.

    Raises:
        ValueError: If a key is unknown, a value is invalid, or two keys contradict each other.
    """

    _fixed = LiveEnv._fixed | _OLD_ATTRIBUTES

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self._settings = settings = self._read({} if config is None else config)
        rules = self._read_rules(settings.policy_rules, {})
        runner = calling_runner("make_env")
        if runner is not None:
            _check_runner(runner.config, settings, rules)
        self._set_up(rules, "rgb_array", settings.batch_size)
        self._place = Place(config, settings.seed, runner)
        self._np_random_seed = settings.seed
        # Summarizes the last seed and each save and load since. `_load_env` reseeds from it.
        self._history: int | None = None
        sees, does = map(self._for_each_player, (observation_space, action_space))
        self.agents, self.possible_agents = self.players_ids, self.players_ids
        self.observation_spaces, self.observation_space = sees, Dict(sees)
        self.action_spaces, self.action_space = does, Dict(does)
        # RLlib changes an environment's metadata, so each instance needs its own.
        self.metadata = {"render_modes": list(MODES), "render_fps": FPS}

    @property
    def players_ids(self) -> list[Any]:
        """Each seat's agent id, from red's on."""
        return list(self._settings.players)

    @property
    def player_red_id(self) -> Any:
        """Red's agent id."""
        return self._settings.players[0]

    @property
    def player_blue_id(self) -> Any:
        """Blue's agent id."""
        return self._settings.players[1]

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
        tracked, chosen = self._tracked, seed is not None
        seed = self._keep_seed(secrets.randbits(64) if seed is None else seed)
        own = self._place.own_seed(seed)
        self._history = own if chosen else self._history
        # No real episode has this number, so even the original seed gives new random numbers.
        # The next reset then starts episode 0, as `reset(seed=seed)` would.
        tracked.seed(seed_words(own, tracked.count), tracked.everyone, BEFORE_FIRST_EPISODE)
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
        seed = self._place.own_seed(self._game_seed(seed))
        self._switch()
        obs = self._tracked.restart(seed)
        self._history = self._history if seed is None else seed
        if self._place.in_runner:
            self._keep_no_seed()
        if self._renderer.mode == "human":
            self.render()
        obs = obs if self._settings.batch_axis else obs[:, 0]
        return self._by_player(obs), self._by_player([{} for _ in obs])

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
        ended = self.step_count_in_current_episode == self._tracked.rules.max_steps
        if self._renderer.mode == "human":
            self.render()
        if ended and self._settings.summarize:
            for player, info in enumerate(infos):
                info.update(self._tracked.summary(player))
        everyone = (*self._settings.players, "__all__")
        flags = dict.fromkeys(everyone, False), dict.fromkeys(everyone, ended)
        return self._by_player(obs), self._by_player(rewards), *flags, self._by_player(infos)

    def render(self) -> Any:
        """Show the game, or the first of a batch: by default as a uint8 RGB picture."""
        return self._draw()

    def close(self) -> None:
        """Close the window of the "human" mode, if one is open."""
        self._renderer.close()

    def _save_env(self) -> SavedGames:
        """A copy of everything that play changes, for `_load_env`."""
        self._tracked.check_started()
        self._history = mix(self._history, "save")
        return SavedGames(self._tracked.rules, self._tracked.snapshot())

    def _load_env(self, state: SavedGames) -> None:
        """Go back to a state that this environment, or one with the same settings, saved.

        The games get new random numbers, so that no look-ahead sees the coins that the real game
        will draw. Those follow from the seeds, so a seeded program still repeats.
        """
        if not isinstance(state, SavedGames):
            raise TypeError(f"expected what _save_env() returned, got {type(state).__name__}")
        count = state.words.shape[1]
        if state.rules not in (self._tracked.rules, self._next.rules) or count != self._next.count:
            raise ValueError(
                f"the state is of {count} game(s) under {describe(state.rules)}; this environment "
                f"has {self._next.count} under {describe(self.rules)}"
            )
        if self._history is None:  # it was never reset
            self._history = self._place.own_seed(self._game_seed(None))
        if state.rules != self._tracked.rules:
            self._switch()
        rows = self._tracked.rows  # the episode's number and the stream's key follow the step count
        self._history = mix(self._history, state.words[rows.t + 1 : rows.counts, 0].tolist())
        self._tracked.restore(state.words)
        self._tracked.seed(seed_words(self._history, count), self._tracked.everyone, 0)

    @classmethod
    def _read(cls, config: Mapping[str, Any]) -> Settings:
        ours = next(base for base in cls.__mro__ if base.__module__ == __name__)
        return read_config(config, ours.__name__)

    def _read_rules(self, rules: RulesLike, fields: Mapping[str, Any]) -> Rules:
        return super()._read_rules(rules, {**self._settings.obs_format, **fields})

    def _for_each_player(self, make_space: Any) -> dict:
        each = [make_space(self.rules) for _ in self._settings.players]
        if self._settings.batch_axis:
            each = [batch_space(space, self._tracked.count) for space in each]
        return self._by_player(each)

    def _by_player(self, values: Any) -> dict:
        return {agent: values[player] for player, agent in enumerate(self._settings.players)}

    def _play_one(self, actions: list[Any]) -> tuple[Any, Any, list[dict]]:
        tracked = self._tracked
        for player, agent in enumerate(self._settings.players):
            action = as_action(tracked.rules, actions[player], f"{agent}'s action")
            tracked.set_actions(player, action, 0)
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


class FlatCoinGame(CoinGame):
    """`coin_envs/CoinGame-v1`: observations are flat float32, as RLlib's default networks need."""


class AsymFlatCoinGame(FlatCoinGame):
    """`coin_envs/AsymCoinGame-v1`: a `FlatCoinGame` that applies `asymmetric=True` to its rules."""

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
    env_id: globals()[name] for env_id, name in CLASS_OF_ID.items()
}


def register_envs() -> None:
    """Register the environments with Ray Tune. This does not start Ray.

    Each class is `coin_envs/<Class>-v0`. `coin_envs/CoinGame-v1` and `coin_envs/AsymCoinGame-v1`
    give observations as flat float32, so that RLlib's default networks train on them.
    """
    for name, cls in ENVIRONMENTS.items():
        register_env(name, cls)


def _check_runner(config: Any, settings: Settings, rules: Rules) -> None:
    """Refuse at once what would fail deep inside RLlib."""
    advice = "to train on a batch of games, use ppo_config(num_envs=..., batched=True)"
    if settings.batch_axis:
        raise ValueError(f"RLlib's stock runner cannot step a vectorized environment; {advice}")
    default_network = config._env_to_module_connector is None and config._rl_module_spec is None
    if default_network and config.enable_rl_module_and_learner and rules.obs_dtype != "float32":
        raise ValueError(
            f"RLlib's default networks cannot take {rules.obs_dtype} {rules.obs_shape}; use the id "
            f"coin_envs/CoinGame-v1 or coin_envs/AsymCoinGame-v1, or, {advice}"
        )


def _infos(took_own: Any, took_other: Any) -> list[dict]:
    pairs = zip(took_own, took_other, strict=True)
    return [{"took_own": own, "took_other": other} for own, other in pairs]
