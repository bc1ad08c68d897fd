"""`MultiAgentCoinGame`: the game with the interface of JaxMARL's environments."""

from functools import cached_property, partial
from typing import Any

from coin_envs.core.rules import Rules
from coin_envs.core.state import GameState
from coin_envs.jax.game import CoinGame, jax, jnp, key_words
from coin_envs.jax.spaces import space_classes


class MultiAgentCoinGame:
    """One game with the interface of JaxMARL's environments: dicts by agent, and autoreset.

    The agents are "0" (red) and "1" (blue). As in JaxMARL, each step's chance comes from its key.
    """

    name = "CoinGame"
    num_agents = 2

    def __init__(self, rules: str | Rules = "jaxmarl", **fields: Any) -> None:
        self._game = CoinGame(rules, **fields)
        self.rules = self._game.rules
        self.num_actions = self.rules.num_actions
        self.agents = ["0", "1"]

    @cached_property
    def observation_spaces(self) -> dict[str, Any]:
        """Each agent's `Box`."""
        box = space_classes().Box(0, 1, self.rules.obs_shape, jnp.dtype(self.rules.obs_dtype))
        return dict.fromkeys(self.agents, box)

    @cached_property
    def action_spaces(self) -> dict[str, Any]:
        """Each agent's `Discrete`."""
        return dict.fromkeys(self.agents, space_classes().Discrete(self.num_actions))

    def observation_space(self, agent: str = "0") -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str = "0") -> Any:
        return self.action_spaces[agent]

    def reset(self, key: Any) -> tuple[dict[str, Any], GameState]:
        """Observations and a state."""
        state, obs = self._game.reset(key)
        return self._by_agent(obs), state

    def step(
        self, key: Any, state: GameState, actions: Any, reset_state: GameState | None = None
    ) -> tuple[dict, GameState, dict, dict, dict]:
        """`step_env`; after a last step the state and observations are the next episode's."""
        _, state, reward, done, info = self.step_env(key, state, actions)
        if reset_state is None:
            state, _ = self._game.reset_where(state, done["__all__"])
        else:
            state = jax.tree.map(partial(jnp.where, done["__all__"]), reset_state, state)
        return self.get_obs(state), state, reward, done, info

    def step_env(
        self, key: Any, state: GameState, actions: Any
    ) -> tuple[dict, GameState, dict, dict, dict]:
        """Observations, state, rewards, dones, and an info of `took_own` and `took_other` (2,)."""
        streams = jnp.concatenate([state._streams[:1], key_words(key)])
        state = GameState(state.positions, state.coins, state.t, streams, state._grid_size)
        state, step = self._game.step(state, [actions[agent] for agent in self.agents])
        done = dict.fromkeys([*self.agents, "__all__"], step.truncated)
        info = {"took_own": step.took_own, "took_other": step.took_other}
        return self._by_agent(step.obs), state, self._by_agent(step.rewards), done, info

    def get_obs(self, state: GameState) -> dict[str, Any]:
        """Each agent's observation."""
        return self._by_agent(self._game.observe(state))

    def get_avail_actions(self, state: GameState) -> dict[str, Any]:
        """All actions are always allowed."""
        return self._by_agent(jnp.ones((2, self.num_actions), bool))

    def _by_agent(self, pair: Any) -> dict[str, Any]:
        return {agent: pair[i] for i, agent in enumerate(self.agents)}
