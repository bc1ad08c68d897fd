"""One game as a PettingZoo environment, parallel or turn by turn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.core.streams import check_seed
from coin_envs.engine.cpu.games import observe_boards
from coin_envs.engine.inputs import as_action, check_agents
from coin_envs.engine.tracked_batch import AGENTS, TrackedBatch
from coin_envs.envs import spaces
from coin_envs.render.renderer import FPS, MODES, Renderer

_RED, _BLUE = AGENTS


def parallel_env(
    *,
    rules: str | Rules = "default",
    max_cycles: int | None = None,
    render_mode: str | None = None,
    **fields: Any,
) -> ParallelEnv:
    """A game in which `player_red` and `player_blue` act at once.

    `max_cycles` is another name for `max_steps`; `fields` are as for `make_rules`.
    """
    if max_cycles is not None and fields.setdefault("max_steps", max_cycles) != max_cycles:
        raise ValueError(f"max_cycles={max_cycles} contradicts max_steps={fields['max_steps']}")
    return CoinGameParallelEnv(make_rules(rules, **fields), render_mode)


def env(**options: Any) -> AECEnv:
    """`parallel_env` turn by turn. Nothing moves until both have acted, so blue sees no more."""
    return CoinGameAECEnv(parallel_env(**options))


class CoinGameParallelEnv(ParallelEnv):
    """What `parallel_env` makes."""

    metadata = {  # noqa: RUF012
        "name": "coin_game_v0",
        "render_modes": list(MODES),
        "render_fps": FPS,
        "is_parallelizable": True,
    }

    def __init__(self, rules: Rules, render_mode: str | None) -> None:
        self.rules = rules
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self.observation_spaces = {agent: spaces.observation_space(rules) for agent in AGENTS}
        self.action_spaces = {agent: spaces.action_space(rules) for agent in AGENTS}
        self.state_space = spaces.observation_space(rules)
        self._state_rules = make_rules(rules, obs_view="shared")
        self._tracked = TrackedBatch(rules)
        self._renderer = Renderer(render_mode, rules.grid_size)
        self.render_mode = self._renderer.mode

    @property
    def max_cycles(self) -> int:
        """The steps in an episode. A new value holds from the next reset."""
        return self.rules.max_steps

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.rules = make_rules(self.rules, max_steps=steps)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        obs = self._tracked.restart(None if seed is None else check_seed(seed))
        if self._tracked.rules is not self.rules:
            self._tracked.change_rules(self.rules)
        self.agents = list(AGENTS)
        if self.render_mode == "human":
            self.render()
        return {_RED: obs[0, 0], _BLUE: obs[1, 0]}, {_RED: {}, _BLUE: {}}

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
        return (
            {_RED: obs[0, 0], _BLUE: obs[1, 0]},
            {_RED: step.rewards.item(0), _BLUE: step.rewards.item(1)},
            {_RED: False, _BLUE: False},
            {_RED: ended, _BLUE: ended},
            {_RED: tracked.info(step, 0), _BLUE: tracked.info(step, 1)},
        )

    def state(self) -> np.ndarray:
        """The board in the shared view, in the format of an observation."""
        self._tracked.check_started()
        return observe_boards(self._state_rules, self._tracked.boards)[0, 0]

    def render(self) -> Any:
        return self._renderer.render(self._tracked.board())

    def close(self) -> None:
        self._renderer.close()


class CoinGameAECEnv(parallel_to_aec_wrapper):
    """What `env` makes: PettingZoo's own conversion, refusing a bad action when it is given."""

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
