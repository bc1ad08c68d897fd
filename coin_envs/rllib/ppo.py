"""`ppo_config`: PPO with one policy per player, on RLlib's stock runner or on the batched one."""

from typing import Any

from ray.rllib.algorithms.ppo import PPOConfig

from coin_envs.core.presets import RulesLike, make_rules
from coin_envs.core.rules import Rules, check_bool
from coin_envs.core.step import check_size
from coin_envs.engine.tracked_batch import agent_names
from coin_envs.policies.checkpoints.env_config import FLAT
from coin_envs.policies.play.episodes import episode_bytes
from coin_envs.rllib import metrics, refusals
from coin_envs.rllib.environments import CoinGame
from coin_envs.rllib.fragments import make_connector
from coin_envs.rllib.runner import BatchedRunner

_TRAIN_BATCH = 5120
_LONGEST_WHOLE_EPISODE = 256
_EPISODES_BYTES = 2**28  # RLlib's stock runner keeps each episode's observations until it ends


class BatchedPPOConfig(PPOConfig):
    """A config that refuses what the batched runner cannot do, before Ray starts.

    The runner checks again, because Ray Tune turns a config into a plain dict.
    """

    def validate(self) -> None:
        if self.env_runner_cls is BatchedRunner:
            refusals.check_config(self)
        elif not self.in_evaluation:  # nothing learns from what an evaluation samples
            raise refusals.refusal("a custom env_runner_cls")
        super().validate()


def ppo_config(
    rules: RulesLike = "default", num_envs: int | None = None, batched: bool = False
) -> PPOConfig:
    """Make an RLlib PPO config in which each player has a policy of its own.

    Args:
        rules: A preset's name, a `Rules` or `RoomRules`, or its dict. The networks get the
            observations flattened, as float32.
        num_envs: The number of games that each env runner plays at once. The default is 64, or
            fewer if their episodes would take more than 256 MiB, as in a room.
        batched: Whether a runner steps its games as one native batch, in place of RLlib's loop.
            That is faster, but refuses recurrent modules, custom connectors and episode callbacks.

    Returns:
        A `PPOConfig` with a policy for each seat, named `player_red`, `player_blue` and so on.
        Making it does not start Ray.
    """
    flat_rules = make_rules(rules, **FLAT)
    count = check_size(flat_rules, _default_envs(flat_rules) if num_envs is None else num_envs)
    config = _batched() if check_bool("batched", batched) else _stock()
    env_config = {"rules": rules, **FLAT}
    # Enough for every game to end, so that the first result already has returns.
    batch = max(_TRAIN_BATCH, count * min(flat_rules.max_steps, _LONGEST_WHOLE_EPISODE))
    return (
        config.environment(CoinGame, env_config=env_config, disable_env_checking=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=count)
        # A restore sends remote runners up to four states in a row. RLlib drops those past this
        # limit, 1 by default, and the runners then play on with untrained weights.
        .env_runners(max_requests_in_flight_per_env_runner=4)
        .multi_agent(policies=set(agent_names(flat_rules)), policy_mapping_fn=own_policy)
        .rl_module(model_config={"fcnet_hiddens": [64, 64], "fcnet_activation": "relu"})
        .training(
            train_batch_size_per_learner=batch,
            minibatch_size=1024,
            num_epochs=4,
            lr=5e-3,
            gamma=0.9,
            lambda_=0.5,
            entropy_coeff=0.01,
            vf_clip_param=1e4,  # at RLlib's 10, a value that is off by over 3.2 gets no gradient
        )
    )


def own_policy(agent_id: Any, episode: Any = None, **_: Any) -> Any:
    """Each agent plays the policy of its name."""
    return agent_id


def _default_envs(rules: Rules) -> int:
    fitting = _EPISODES_BYTES // episode_bytes(rules, rules.max_steps)
    return next((count for count in (64, 32, 16, 8, 4, 2) if count <= fitting), 1)


def _stock() -> PPOConfig:
    return PPOConfig().callbacks(on_episode_end=metrics.on_episode_end)


def _batched() -> PPOConfig:
    # The algorithm stays RLlib's PPO, so Tune and checkpoints need no class of ours by name.
    config = BatchedPPOConfig().env_runners(env_runner_cls=BatchedRunner)
    return config.learners(
        learner_connector=make_connector, add_default_connectors_to_learner_pipeline=False
    )
