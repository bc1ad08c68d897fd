"""One game as a Gymnasium environment, played against policies."""

from typing import Any

import gymnasium
import numpy as np

from coin_envs.core.presets import RulesLike
from coin_envs.engine.inputs import as_action
from coin_envs.envs.common import OneSeatEnv, action_space, full_info_of_one, observation_space
from coin_envs.render.renderer import FPS, MODES


class ResetNeededError(gymnasium.error.ResetNeeded, RuntimeError):
    """A step before the first reset, as Gymnasium's error and as the other environments' error."""


class CoinGameEnv(OneSeatEnv, gymnasium.Env):
    """`CoinGame-v0` and `CoinRoom-v0`: you play one seat of a game, and policies play the others.

    Observations have `rules.obs_shape` and `rules.obs_dtype`. An action is an index into
    `rules.moves`. An episode is truncated after `rules.max_steps` steps, and is never terminated.
    `rules` and `opponent` can be assigned, and then hold from the next reset.

    Args:
        rules: A preset's name, a `Rules` or `RoomRules`, or the dict of its `to_dict()`.
        opponent: The others' policy, as anything that `as_policy` takes. Or a list with one for
            each other seat, in seat order, whose last fills the remaining seats.
        player: Your seat: "red", "blue", or with more players "green" and so on.
        render_mode: "ansi", "rgb_array", "human" or `None`.
        full_info: Whether every info, a reset's too, has all the keys, as NumPy scalars.
        **fields: Fields of the rules to change, as for `make_rules`.

    Raises:
        ValueError: If an argument is unknown or invalid, or an opponent cannot play these rules.
    """

    metadata: dict[str, Any] = {"render_modes": list(MODES), "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        *,
        rules: RulesLike = "default",
        opponent: Any = "random",
        player: str | int = "red",
        render_mode: str | None = None,
        full_info: bool = False,
        **fields: Any,
    ) -> None:
        self.metadata = dict(self.metadata)  # vector environments write to it
        self._set_up(self._read_rules(rules, fields), render_mode)
        self._take_seat(player, opponent, full_info)
        self.observation_space = observation_space(self.rules)
        self.action_space = action_space(self.rules)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        seed = self._game_seed(seed)
        self._switch()
        obs = self._tracked.restart(seed)
        if self._renderer.mode == "human":
            self.render()
        info = full_info_of_one(self._tracked, self._player) if self._full_info else {}
        return obs[self._player, 0], info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        tracked, player = self._tracked, self._player
        if not tracked.started:
            raise ResetNeededError("the game has not started; call reset() first")
        tracked.check_running()
        tracked.set_actions(player, as_action(tracked.rules, action), 0)
        for seat in self._seats:
            seat.choose()
        step = tracked.play()
        if self._renderer.mode == "human":
            self.render()
        obs, reward = step.obs[player, 0].copy(), step.rewards.item(player)
        info = full_info_of_one(tracked, player) if self._full_info else tracked.info(step, player)
        return obs, reward, False, step.truncated.item(), info

    def render(self) -> Any:
        return self._draw()

    def close(self) -> None:
        self._renderer.close()


class AsymCoinGameEnv(CoinGameEnv):
    """`AsymCoinGame-v0`: a `CoinGameEnv` that applies `asymmetric=True` to its rules."""

    _asymmetric = True
