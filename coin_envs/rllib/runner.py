"""An env runner that steps one native batch, with one forward pass per policy."""

import math
import time
from collections import Counter, deque
from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.connectors.module_to_env import GetActions
from ray.rllib.core.columns import Columns
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.vector.sync_vector_multi_agent_env import SyncVectorMultiAgentEnv
from ray.rllib.utils import metrics as keys

from coin_envs._support.checks import unknown_name
from coin_envs.core.step import check_size
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.envs.common import continue_streams
from coin_envs.rllib import metrics, refusals
from coin_envs.rllib.fragments import Fragment
from coin_envs.rllib.seeding import mix, runner_parts


class BatchedRunner(MultiAgentEnvRunner):
    """Samples `Fragment`s. Modules, weights, checkpoints and health are the stock runner's.

    A seat is one player in one game. N games have P N seats, numbered with red's first.
    `policy_mapping_fn` assigns a module to each seat at the start of every episode.
    """

    config: Any
    module: Any

    def __init__(self, config: Any, **kwargs: Any) -> None:
        refusals.check_config(config)
        super().__init__(config, **kwargs)
        refusals.check_modules(self.module)
        self._get_actions: Any = GetActions()
        self._finished: deque[tuple] = deque(maxlen=metrics.window(config))

    def make_env(self) -> None:
        env = refusals.env_class(self.config)(dict(self.config.env_config))
        self.env = SyncVectorMultiAgentEnv([lambda: env])  # never played
        self._model, self._settings = env, env._settings  # it gives the spaces and the rules
        self.num_envs = check_size(env.rules, self.config.num_envs_per_env_runner)
        self._tracked = TrackedBatch(env.rules, self.num_envs)
        self._players = env.rules.players
        self._needs_initial_reset = True

    def get_metrics(self) -> Any:
        while self._finished:
            self._log_episode(*self._finished.popleft())
        return super().get_metrics()

    def _sample(  # type: ignore[override]
        self,
        *,
        num_timesteps: int | None = None,
        num_episodes: int | None = None,
        explore: bool,
        random_actions: bool = False,
        force_reset: bool = False,
    ) -> list[Fragment]:
        if random_actions:
            raise refusals.refusal("random_actions")
        self._needs_initial_reset |= force_reset
        if num_timesteps is None:
            return self._sample_episodes(num_episodes or 0, explore)
        by_agent = self.config.count_steps_by == "agent_steps"
        per_step = self.num_envs * (self._players if by_agent else 1)
        left, fragments = math.ceil(num_timesteps / per_step), []
        while left:
            if self._needs_initial_reset:
                self._start(self.num_envs)
            steps = min(left, self._steps_left())
            fragments.append(self._play(steps, explore))
            left -= steps
        return fragments

    def _sample_episodes(self, count: int, explore: bool) -> list[Fragment]:
        fragments = []
        for done in range(0, count, self.num_envs):
            self._start(min(self.num_envs, count - done))
            fragments.append(self._play(self._steps_left(), explore))
        return fragments

    def _steps_left(self) -> int:
        return self._tracked.rules.max_steps - self._tracked.t.item(0)

    def _start(self, games: int) -> None:
        """Begin an episode in which the first `games` games count; the others' seats are empty."""
        refusals.check_modules(self.module)  # one may have been added since
        mapping = self.config.policy_mapping_fn
        self._lineups = [
            [mapping(agent, episode) for agent in self._settings.players]
            for episode in (MultiAgentEpisode() for _ in range(games))
        ]
        seats: dict[str, list[int]] = {}
        for player in range(self._players):
            for game, lineup in enumerate(self._lineups):
                seats.setdefault(lineup[player], []).append(player * self.num_envs + game)
        for name in seats.keys() - self.module.keys():
            raise unknown_name("module from policy_mapping_fn", name, self.module.keys())
        self._seats = {name: np.array(held) for name, held in seats.items()}
        if self._model.rules != self._tracked.rules:  # a curriculum has assigned new ones
            old, self._tracked = self._tracked, TrackedBatch(self._model.rules, self.num_envs)
            continue_streams(old, self._tracked)
        self._obs = self._tracked.restart(None if self._tracked.started else self._game_seed())
        self._returns, self._seconds = np.zeros((self._players, self.num_envs)), 0.0
        self._needs_initial_reset = False

    def _game_seed(self) -> int:
        """The steps so far are part of it, so that a restored run does not replay its start."""
        steps = int(self.num_env_steps_sampled_lifetime)
        seed = mix(*runner_parts(self, self._settings.seed))
        return mix(seed, steps) if steps else seed

    def _play(self, steps: int, explore: bool) -> Fragment:
        tracked, began = self._tracked, time.perf_counter()
        records: dict[str, list[dict]] = {name: [] for name in self._seats}
        actions = np.zeros(self._players * self.num_envs, np.int64)
        for module in self.module.values():
            if isinstance(module, torch.nn.Module):  # a fixed opponent need not be one
                module.eval()  # or each forward pass ends by switching back to training mode
        for _ in range(steps):
            for name, seats in self._seats.items():
                records[name].append(self._act(self.module[name], _in(seats, self._obs), explore))
                actions[seats] = _to_numpy(records[name][-1][Columns.ACTIONS])
            step = tracked.as_step()
            tracked.step(actions.reshape(self._players, -1), tracked.everyone, step)
            for name, seats in self._seats.items():
                records[name][-1][Columns.REWARDS] = _in(seats, step.rewards)
            self._obs = step.obs
            self._returns += step.rewards
        self._seconds += time.perf_counter() - began
        self._count(steps)
        if not self._steps_left():
            self._finish()
        columns = {name: self._stack(name, rows) for name, rows in records.items()}
        size = steps * len(self._lineups)
        return Fragment(columns, size, self._players, self.config.gamma, self.config.lambda_)

    def _act(self, module: Any, obs: np.ndarray, explore: bool) -> dict[str, Any]:
        batch = {Columns.OBS: torch.from_numpy(obs).to(self._device)}
        if explore:
            out = module.forward_exploration(batch, t=self.num_env_steps_sampled_lifetime)
        else:
            out = module.forward_inference(batch)
        out = self._get_actions(rl_module=module, batch=out, episodes=[None], explore=explore)
        return {**out, Columns.OBS: obs}

    def _stack(self, name: str, rows: list[dict]) -> dict[str, Any]:
        seen = [row.pop(Columns.OBS) for row in rows] + [_in(self._seats[name], self._obs)]
        leaves = zip(*map(tree.flatten, rows), strict=True)  # far quicker than `map_structure`
        columns = tree.unflatten_as(rows[0], [np.stack([*map(_to_numpy, each)]) for each in leaves])
        version = np.full(columns[Columns.REWARDS].shape, self._weights_seq_no)
        return {**columns, Columns.OBS: np.stack(seen), keys.WEIGHTS_SEQ_NO: version}

    def _count(self, steps: int) -> None:
        played, log = steps * len(self._lineups), self.metrics.log_value
        log(keys.NUM_ENV_STEPS_SAMPLED, played, reduce="sum")
        lifetime: dict[str, Any] = {"reduce": "lifetime_sum"}
        log(keys.NUM_ENV_STEPS_SAMPLED_LIFETIME, played, with_throughput=True, **lifetime)
        for agent in map(str, self._settings.players):
            log((keys.NUM_AGENT_STEPS_SAMPLED, agent), played, reduce="sum")
            log((keys.NUM_AGENT_STEPS_SAMPLED_LIFETIME, agent), played, **lifetime)
        for name, seats in self._seats.items():
            log((keys.NUM_MODULE_STEPS_SAMPLED, name), steps * len(seats), reduce="sum")
            log((keys.NUM_MODULE_STEPS_SAMPLED_LIFETIME, name), steps * len(seats), **lifetime)

    def _finish(self) -> None:
        """Keep the episodes that just ended; only the latest are worth logging one by one."""
        tracked, games = self._tracked, len(self._lineups)
        self.metrics.log_value(keys.NUM_EPISODES, games, reduce="sum")
        self.metrics.log_value(keys.NUM_EPISODES_LIFETIME, games, reduce="lifetime_sum")
        summaries = [tracked.summaries(player, tracked.everyone) for player in range(self._players)]
        self._finished.extend(
            (game, lineup, tracked.rules.max_steps, self._returns, self._seconds, summaries)
            for game, lineup in enumerate(self._lineups)
        )
        self._needs_initial_reset = True

    def _log_episode(
        self, game: int, lineup: list, length: int, returns: Any, seconds: float, summaries: list
    ) -> None:
        agents = self._settings.players
        by_agent = dict(zip(map(str, agents), returns[:, game].tolist(), strict=True))
        by_module: Any = Counter()
        for name, value in zip(lineup, by_agent.values(), strict=True):
            by_module[name] += value
        steps, total = dict.fromkeys(by_agent, length), sum(by_agent.values())
        self._log_episode_metrics(length, total, seconds, by_agent, dict(by_module), steps)
        if self._settings.summarize:
            for agent, summary in zip(agents, summaries, strict=True):
                info = {name: values[game] for name, (values, has) in summary.items() if has[game]}
                metrics.log_picks(self, agent, info)


def _in(seats: np.ndarray, array: np.ndarray) -> np.ndarray:
    """What an array (P, N, ...) holds for those seats."""
    return array.reshape(-1, *array.shape[2:])[seats]


def _to_numpy(value: Any) -> np.ndarray:
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else np.asarray(value)
