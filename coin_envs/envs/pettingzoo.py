"""One game as a PettingZoo environment, parallel or turn by turn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from coin_envs.core.presets import RulesLike
from coin_envs.core.rules import check_bool
from coin_envs.engine.inputs import as_action, check_agents
from coin_envs.engine.tracked_batch import agent_names
from coin_envs.envs import common
from coin_envs.envs.global_state import global_state, state_space
from coin_envs.render.renderer import FPS, MODES

# The attributes that the AEC form reads from, and assigns to, the parallel form inside it.
_PASSED_ON = frozenset(
    {"rules", "render_mode", "np_random", "np_random_seed", "opponent"}
    | {*common.FIELD_OF, *common.FIXED, *common.SPACES}
)


def parallel_env(
    *,
    rules: RulesLike = "default",
    max_cycles: int | None = None,
    render_mode: str | None = None,
    full_info: bool = False,
    **fields: Any,
) -> ParallelEnv:
    """Make a PettingZoo environment in which `player_red`, `player_blue` and so on act at once.

    Args:
        rules: A preset's name, a `Rules` or `RoomRules`, or the dict of its `to_dict()`.
        max_cycles: PettingZoo's name for `max_steps`.
        render_mode: "ansi", "rgb_array", "human" or `None`.
        full_info: Whether every info, a reset's too, has all the keys, as NumPy scalars.
        **fields: Fields of the rules to change, as for `make_rules`.

    Returns:
        A `ParallelEnv`. An agent's observation has `rules.obs_shape` and `rules.obs_dtype`, and its
        action is an index into `rules.moves`. Episodes are truncated, and never terminated.
        Its `rules` and `max_cycles` can be assigned, and then hold from the next reset.

    Raises:
        ValueError: If an argument is unknown or invalid, or `max_cycles` contradicts `max_steps`.
    """
    if max_cycles is not None and fields.setdefault("max_steps", max_cycles) != max_cycles:
        raise ValueError(f"max_cycles={max_cycles} contradicts max_steps={fields['max_steps']}")
    return CoinGameParallelEnv(rules, fields, render_mode, full_info)


def env(**options: Any) -> AECEnv:
    """Make a PettingZoo environment in which the agents are asked for their actions in turn.

    Nothing moves until all have acted, so blue cannot see red's action.

    Args:
        **options: The arguments of `parallel_env`.

    Returns:
        An `AECEnv` that plays the same games as `parallel_env`.
    """
    return CoinGameAECEnv(parallel_env(**options))


class CoinGameParallelEnv(common.LiveEnv, ParallelEnv):
    """What `parallel_env` makes."""

    metadata = {  # noqa: RUF012
        "name": "coin_game_v0",
        "render_modes": list(MODES),
        "render_fps": FPS,
        "is_parallelizable": True,
    }
    _spaces = (*common.LiveEnv._spaces, state_space)

    def __init__(
        self, rules: RulesLike, fields: Mapping[str, Any], render_mode: str | None, full_info: bool
    ) -> None:
        self._set_up(self._read_rules(rules, fields), render_mode)
        self._full_info = check_bool("full_info", full_info)
        self._names = names = agent_names(self.rules)
        self.possible_agents = list(names)
        self.agents: list[str] = []
        self.observation_spaces = {agent: common.observation_space(self.rules) for agent in names}
        self.action_spaces = {agent: common.action_space(self.rules) for agent in names}
        self.state_space = state_space(self.rules)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        seed = self._game_seed(seed)
        self._switch()
        obs = self._tracked.restart(seed)
        self.agents = list(self._names)
        if self._renderer.mode == "human":
            self.render()
        seen, infos = {}, {}
        for player, agent in enumerate(self._names):
            seen[agent] = obs[player, 0]
            infos[agent] = common.full_info_of_one(self._tracked, player) if self._full_info else {}
        return seen, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        tracked = self._tracked
        tracked.check_running()
        if type(actions) is not dict or actions.keys() != self.action_spaces.keys():
            check_agents(actions, self._names)
        for player, agent in enumerate(self._names):
            action = as_action(tracked.rules, actions[agent], f"{agent}'s action")
            tracked.set_actions(player, action, 0)
        step = tracked.play()
        obs, ended = step.obs.copy(), step.truncated.item()
        if ended:
            self.agents = []
        if self._renderer.mode == "human":
            self.render()
        seen, rewards, terminated, truncated, infos = {}, {}, {}, {}, {}
        for player, agent in enumerate(self._names):
            seen[agent], rewards[agent] = obs[player, 0], step.rewards.item(player)
            terminated[agent], truncated[agent] = False, ended
            if self._full_info:
                infos[agent] = common.full_info_of_one(tracked, player)
            else:
                infos[agent] = tracked.info(step, player)
        return seen, rewards, terminated, truncated, infos

    def state(self) -> np.ndarray:
        """The whole board, alike for all agents, as `global_state` describes it."""
        self._tracked.check_started()
        return global_state(self._tracked.rules, self._tracked.boards)

    def render(self) -> Any:
        return self._draw()

    def close(self) -> None:
        self._renderer.close()


class CoinGameAECEnv(parallel_to_aec_wrapper):
    """What `env` makes: PettingZoo's conversion to AEC, which here checks each action at once."""

    env: Any

    def __init__(self, parallel: ParallelEnv) -> None:
        self.env, self.metadata = parallel, dict(parallel.metadata)

    def __getattr__(self, name: str) -> Any:
        if name in _PASSED_ON:
            return getattr(self.env, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PASSED_ON:
            setattr(self.env, name, value)
        else:
            object.__setattr__(self, name, value)

    def observe(self, agent: str) -> np.ndarray:
        self.env._tracked.check_started()
        return super().observe(agent).copy()

    def step(self, action: Any) -> None:
        if not getattr(self, "agents", None):
            self.env._tracked.check_running()
        agent = self.agent_selection
        if not self.truncations[agent]:
            action = as_action(self.env._tracked.rules, action, f"{agent}'s action")
        elif action is not None:
            raise ValueError(
                f"the game has ended, so {agent}'s action must be None, got {action!r}"
            )
        super().step(action)
