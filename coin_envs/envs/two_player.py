"""One game as a PettingZoo environment, parallel or turn by turn."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, check_bool
from coin_envs.core.streams import check_seed
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.engine.inputs import as_action, check_agents
from coin_envs.engine.tracked_batch import AGENTS, TrackedBatch
from coin_envs.envs import spaces
from coin_envs.envs.infos import full_info_of_one
from coin_envs.envs.options import RulesLike, read_rules
from coin_envs.render.renderer import FPS, MODES, Renderer

_RED, _BLUE = AGENTS


def parallel_env(
    *,
    rules: RulesLike = "default",
    max_cycles: int | None = None,
    render_mode: str | None = None,
    full_info: bool = False,
    **fields: Any,
) -> ParallelEnv:
    """Make a PettingZoo environment in which `player_red` and `player_blue` act at the same time.

    Args:
        rules: A preset's name, a `Rules`, or the dict of `Rules.to_dict()`.
        max_cycles: PettingZoo's name for `max_steps`.
        render_mode: "ansi", "rgb_array", "human" or `None`.
        full_info: Whether every info, a reset's too, has all the keys, as NumPy scalars.
        **fields: Fields of the rules to change, as for `make_rules`.

    Returns:
        A `ParallelEnv`. An agent's observation has `rules.obs_shape` and `rules.obs_dtype`, and its
        action is an index into `rules.moves`. Episodes are truncated, and never terminated.

    Raises:
        ValueError: If an argument is unknown or invalid, or `max_cycles` contradicts `max_steps`.
    """
    if max_cycles is not None and fields.setdefault("max_steps", max_cycles) != max_cycles:
        raise ValueError(f"max_cycles={max_cycles} contradicts max_steps={fields['max_steps']}")
    return CoinGameParallelEnv(read_rules(rules, fields), render_mode, full_info)


def env(**options: Any) -> AECEnv:
    """Make a PettingZoo environment in which the agents are asked for their actions in turn.

    Nothing moves until both have acted, so blue cannot see red's action.

    Args:
        **options: The arguments of `parallel_env`.

    Returns:
        An `AECEnv` that plays the same games as `parallel_env`.
    """
    return CoinGameAECEnv(parallel_env(**options))


class CoinGameParallelEnv(ParallelEnv):
    """What `parallel_env` makes."""

    metadata = {  # noqa: RUF012
        "name": "coin_game_v0",
        "render_modes": list(MODES),
        "render_fps": FPS,
        "is_parallelizable": True,
    }

    def __init__(self, rules: Rules, render_mode: str | None, full_info: bool = False) -> None:
        self.rules = rules
        self._full_info = check_bool("full_info", full_info)
        self._seed: int | None = None
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self.observation_spaces = {agent: spaces.observation_space(rules) for agent in AGENTS}
        self.action_spaces = {agent: spaces.action_space(rules) for agent in AGENTS}
        self.state_space = spaces.observation_space(rules)
        self._state_rules = make_rules(rules, obs_view="shared")
        self._tracked = TrackedBatch(rules)
        self._renderer = Renderer(render_mode, rules)
        self.render_mode = self._renderer.mode

    @property
    def max_cycles(self) -> int:
        """The steps in an episode. A new value holds from the next reset."""
        return self.rules.max_steps

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.rules = make_rules(self.rules, max_steps=steps)

    @cached_property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers such as SuperSuit's frame skip. `reset(seed=)` seeds it.

        The game has its own random numbers, so drawing from this one does not change the game.
        """
        return np.random.default_rng(self._seed)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        if seed is not None:
            self._seed = seed = check_seed(seed)
            self.__dict__.pop("np_random", None)
        obs = self._tracked.restart(seed)
        if self._tracked.rules is not self.rules:
            self._tracked.change_rules(self.rules)
        self.agents = list(AGENTS)
        if self.render_mode == "human":
            self.render()
        infos = self._full_infos() if self._full_info else {_RED: {}, _BLUE: {}}
        return {_RED: obs[0, 0], _BLUE: obs[1, 0]}, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        tracked = self._tracked
        tracked.check_running()
        if type(actions) is not dict or actions.keys() != self.action_spaces.keys():
            check_agents(actions, AGENTS)
        tracked.set_actions(0, as_action(self.rules, actions[_RED], "player_red's action"), 0)
        tracked.set_actions(1, as_action(self.rules, actions[_BLUE], "player_blue's action"), 0)
        step = tracked.play()
        obs, ended = step.obs.copy(), step.truncated.item()
        if ended:
            self.agents = []
        if self.render_mode == "human":
            self.render()
        if self._full_info:
            infos = self._full_infos()
        else:
            infos = {_RED: tracked.info(step, 0), _BLUE: tracked.info(step, 1)}
        return (
            {_RED: obs[0, 0], _BLUE: obs[1, 0]},
            {_RED: step.rewards.item(0), _BLUE: step.rewards.item(1)},
            {_RED: False, _BLUE: False},
            {_RED: ended, _BLUE: ended},
            infos,
        )

    def state(self) -> np.ndarray:
        """The board in the shared view, in the format of an observation."""
        self._tracked.check_started()
        return observe_boards(self._state_rules, self._tracked.boards)[0, 0]

    def render(self) -> Any:
        return self._renderer.render(self._tracked.board())

    def close(self) -> None:
        self._renderer.close()

    def _full_infos(self) -> dict[str, dict[str, Any]]:
        return {agent: full_info_of_one(self._tracked, i) for i, agent in enumerate(AGENTS)}


class CoinGameAECEnv(parallel_to_aec_wrapper):
    """What `env` makes: PettingZoo's conversion to AEC, which here checks each action at once."""

    env: Any

    @property
    def rules(self) -> Rules:
        """The game's rules."""
        return self.env.rules

    @property
    def max_cycles(self) -> int:
        """The steps in an episode. A new value holds from the next reset."""
        return self.env.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.env.max_cycles = steps

    def observe(self, agent: str) -> np.ndarray:
        self.env._tracked.check_started()
        return super().observe(agent).copy()

    def step(self, action: Any) -> None:
        if not getattr(self, "agents", None):
            self.env._tracked.check_running()
        agent = self.agent_selection
        if not self.truncations[agent]:
            action = as_action(self.rules, action, f"{agent}'s action")
        elif action is not None:
            raise ValueError(
                f"the game has ended, so {agent}'s action must be None, got {action!r}"
            )
        super().step(action)
