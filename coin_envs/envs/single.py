"""One game as a Gymnasium environment, played against a policy."""

from typing import Any

import gymnasium
import numpy as np

from coin_envs.core.presets import with_asymmetry
from coin_envs.core.rules import check_bool, check_player
from coin_envs.core.streams import check_seed
from coin_envs.engine.inputs import as_action
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.envs import spaces
from coin_envs.envs.infos import full_info_of_one
from coin_envs.envs.options import RulesLike, read_rules
from coin_envs.policies.loading import as_policy
from coin_envs.policies.play.seats import Seat
from coin_envs.render.renderer import FPS, MODES, Renderer


class CoinGameEnv(gymnasium.Env):
    """`CoinGame-v0`: you play one side of a game, and a policy plays the other.

    Observations have `rules.obs_shape` and `rules.obs_dtype`. An action is an index into
    `rules.moves`. An episode is truncated after `rules.max_steps` steps, and is never terminated.

    Args:
        rules: A preset's name, a `Rules`, or the dict of `Rules.to_dict()`.
        opponent: The other side's policy, as anything that `as_policy` takes.
        player: Your side, "red" or "blue".
        render_mode: "ansi", "rgb_array", "human" or `None`.
        full_info: Whether every info, a reset's too, has all the keys, as NumPy scalars.
        **fields: Fields of the rules to change, as for `make_rules`.

    Raises:
        ValueError: If an argument is unknown or invalid, or the opponent cannot play these rules.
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
        self.rules = read_rules(rules, fields)
        self._full_info = check_bool("full_info", full_info)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space(self.rules)
        self._player = check_player(player)
        self._tracked = TrackedBatch(self.rules)
        self._opponent = Seat(as_policy(opponent), self._tracked, 1 - self._player)
        self._renderer = Renderer(render_mode, self.rules)
        self.render_mode = self._renderer.mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            seed = check_seed(seed)
            super().reset(seed=seed)
        obs = self._tracked.restart(seed)
        if self.render_mode == "human":
            self.render()
        info = full_info_of_one(self._tracked, self._player) if self._full_info else {}
        return obs[self._player, 0], info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        tracked, player = self._tracked, self._player
        tracked.check_running()
        tracked.set_actions(player, as_action(self.rules, action), 0)
        self._opponent.choose()
        step = tracked.play()
        if self.render_mode == "human":
            self.render()
        obs, reward = step.obs[player, 0].copy(), step.rewards.item(player)
        info = full_info_of_one(tracked, player) if self._full_info else tracked.info(step, player)
        return obs, reward, False, step.truncated.item(), info

    def render(self) -> Any:
        return self._renderer.render(self._tracked.board())

    def close(self) -> None:
        self._renderer.close()


class AsymCoinGameEnv(CoinGameEnv):
    """`AsymCoinGame-v0`: a `CoinGameEnv` that applies `asymmetric=True` to its rules."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**with_asymmetry(options))
