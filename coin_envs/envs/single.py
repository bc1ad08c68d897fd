"""One game as a Gymnasium environment, played against a policy."""

from typing import Any

import gymnasium
import numpy as np

from coin_envs.core.presets import make_rules, with_asymmetry
from coin_envs.core.rules import Rules, check_player
from coin_envs.core.streams import check_seed
from coin_envs.engine.inputs import as_action
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.envs import spaces
from coin_envs.policies.loading import as_policy
from coin_envs.policies.seat import Seat
from coin_envs.render.renderer import FPS, MODES, Renderer


class CoinGameEnv(gymnasium.Env):
    """`CoinGame-v0`: the caller plays `player` against `opponent`, which is any policy."""

    metadata: dict[str, Any] = {"render_modes": list(MODES), "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        *,
        rules: str | Rules = "default",
        opponent: Any = "random",
        player: str | int = "red",
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        self.metadata = dict(self.metadata)  # vector environments write to it
        self.rules = make_rules(rules, **fields)
        self.observation_space = spaces.observation_space(self.rules)
        self.action_space = spaces.action_space(self.rules)
        self._player = check_player(player)
        self._tracked = TrackedBatch(self.rules)
        self._opponent = Seat(as_policy(opponent), self._tracked, 1 - self._player)
        self._renderer = Renderer(render_mode, self.rules.grid_size)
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
        return obs[self._player, 0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        tracked, player = self._tracked, self._player
        tracked.check_running()
        tracked.set_actions(player, as_action(self.rules, action), 0)
        self._opponent.choose()
        step = tracked.play()
        if self.render_mode == "human":
            self.render()
        obs, reward = step.obs[player, 0].copy(), step.rewards.item(player)
        return obs, reward, False, step.truncated.item(), tracked.info(step, player)

    def render(self) -> Any:
        return self._renderer.render(self._tracked.board())

    def close(self) -> None:
        self._renderer.close()


class AsymCoinGameEnv(CoinGameEnv):
    """`AsymCoinGame-v0`: the same, with `asymmetric=True` over any rules."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**with_asymmetry(options))
