"""`MultiAgentCoinGame`: the game with the interface of JaxMARL's environments."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from coin_envs.core.boards import from_coordinates
from coin_envs.core.presets import RulesLike
from coin_envs.core.room.rules import RoomRules
from coin_envs.core.state import GameState, RoomState
from coin_envs.core.transition import Board
from coin_envs.core.variant import obs_high
from coin_envs.jax.common import Frozen, jax, jnp, with_promotion
from coin_envs.jax.game import CoinGame, key_words
from coin_envs.jax.spaces import space_classes

if TYPE_CHECKING:
    from PIL.Image import Image


class MultiAgentCoinGame(Frozen):
    """One game with the interface of JaxMARL's environments: dicts by agent, and autoreset.

    The agents are "0" (red), "1" (blue), and so on. As in JaxMARL, the random numbers of each step
    come from that step's key. Use `vmap` for many games.

    Args:
        rules: A preset's name, a `Rules` or its dict.
        **fields: Changes to the rules, as for `make_rules`.
    """

    name = "CoinGame"

    def __init__(self, rules: RulesLike = "jaxmarl", **fields: Any) -> None:
        self._game = CoinGame(rules, **fields)
        self.rules = self._game.rules
        self.num_actions = self.rules.num_actions
        self.agents = [str(seat) for seat in range(self.rules.players)]

    @property
    def num_agents(self) -> int:
        """The number of players."""
        return self.rules.players

    @cached_property
    def observation_spaces(self) -> dict[str, Any]:
        """Each agent's `Box`. The class is JaxMARL's if that is installed."""
        box, _ = space_classes()
        space = box(0, obs_high(self.rules), self.rules.obs_shape, jnp.dtype(self.rules.obs_dtype))
        return dict.fromkeys(self.agents, space)

    @cached_property
    def action_spaces(self) -> dict[str, Any]:
        """Each agent's `Discrete`. The class is JaxMARL's if that is installed."""
        _, discrete = space_classes()
        return dict.fromkeys(self.agents, discrete(self.num_actions))

    def observation_space(self, agent: str = "0") -> Any:
        """Return the `Box` of the observations of `agent`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str = "0") -> Any:
        """Return the `Discrete` of the actions of `agent`."""
        return self.action_spaces[agent]

    @with_promotion
    def reset(self, key: Any) -> tuple[dict[str, Any], GameState]:
        """Start a game from a JAX `key`, and return each agent's observation and the state."""
        state, obs = self._game.reset(key)
        return self._by_agent(obs), state

    @with_promotion
    def step(
        self, key: Any, state: GameState, actions: Any, reset_state: GameState | None = None
    ) -> tuple[dict, GameState, dict, dict, dict]:
        """Play one step, and start the next episode if it was the last.

        Args:
            key: A JAX key, for this step's random numbers.
            state: The game.
            actions: An integer for each agent, of shape () or (1,).
            reset_state: The state to start the next episode from. By default it is drawn.

        Returns:
            What `step_env` returns. After a last step, the observations and the state are those of
            the next episode.
        """
        _, state, reward, done, info = self.step_env(key, state, actions)
        if reset_state is None:
            state, _ = self._game.reset_where(state, done["__all__"])
        else:
            state = jax.tree.map(partial(jnp.where, done["__all__"]), reset_state, state)
        return self.get_obs(state), state, reward, done, info

    @with_promotion
    def step_env(
        self, key: Any, state: GameState, actions: Any
    ) -> tuple[dict, GameState, dict, dict, dict]:
        """Play one step, with no reset.

        Args:
            key: A JAX key, for this step's random numbers.
            state: The game.
            actions: An integer for each agent, of shape () or (1,).

        Returns:
            The observations by agent; the new state; the rewards by agent; whether the episode has
            ended, by agent and under "__all__"; and an info with `took_own` and `took_other`, each
            bool (P,).
        """
        streams = jnp.asarray(state._streams).at[1:].set(key_words(key))
        state = replace(state, _streams=streams)
        state, step = self._game.step(state, [_scalar(actions[agent]) for agent in self.agents])
        done = dict.fromkeys([*self.agents, "__all__"], step.truncated)
        info = {"took_own": step.took_own, "took_other": step.took_other}
        return self._by_agent(step.obs), state, self._by_agent(step.rewards), done, info

    @with_promotion
    def get_obs(self, state: GameState) -> dict[str, Any]:
        """Return each agent's observation of `state`."""
        return self._by_agent(self._game.observe(state))

    def get_avail_actions(self, state: GameState) -> dict[str, Any]:
        """Return each agent's mask, bool (actions,). All actions are allowed in any `state`."""
        return self._by_agent(jnp.ones((self.num_agents, self.num_actions), bool))

    def render(self, state: GameState) -> "Image":
        """Draw the board, outside `jit`.

        Args:
            state: One game.

        Returns:
            A Pillow image, as JaxMARL's coin game returns.

        Raises:
            ValueError: The state holds several games or steps.
        """
        from PIL import Image

        from coin_envs.render.board import board_image
        from coin_envs.render.room import room_image

        if np.shape(state.t) != ():
            raise ValueError(
                f"render draws one game, and this state has the shape {np.shape(state.t)}; "
                "choose one with jax.tree.map(lambda x: x[i], state)"
            )
        if isinstance(state, RoomState) and isinstance(self.rules, RoomRules):
            arrays = map(np.asarray, (state.positions, state.headings, state.coins))
            return Image.fromarray(room_image(self.rules, *arrays))
        side = self.rules.grid_size
        cells = from_coordinates(np, side, np.asarray(state.positions), np.asarray(state.coins))
        board = Board._make(map(int, cells))
        return Image.fromarray(board_image(side, board, walls=self.rules.edges == "walls"))

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return {agent: values[i] for i, agent in enumerate(self.agents)}


def _scalar(action: Any) -> Any:
    """JaxMARL's training scripts pass each game's action as an array of one element."""
    return action[0] if getattr(action, "shape", None) == (1,) else action
