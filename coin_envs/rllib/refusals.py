"""The settings that the batched path cannot honor, refused by name."""

from collections.abc import Iterator
from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils import force_list

from coin_envs.rllib.environments import ENVIRONMENTS, CoinGame
from coin_envs.rllib.fragments import make_connector

# Each is handed an episode or a sub-environment, and the batch has neither.
_HOOKS = (
    "on_environment_created",
    "on_episode_created",
    "on_episode_start",
    "on_episode_step",
    "on_episode_end",
    "on_sample_end",
)
# What each setting must be, with `None` for anything that means "off".
_FIXED = {
    "enable_env_runner_and_connector_v2": True,
    "_env_to_module_connector": None,
    "_module_to_env_connector": None,
    "_learner_connector": make_connector,
    "add_default_connectors_to_env_to_module_pipeline": True,
    "add_default_connectors_to_module_to_env_pipeline": True,
    "add_default_connectors_to_learner_pipeline": None,
    "clip_rewards": None,
    "observation_filter": "NoFilter",
    "output": None,
}


def refusal(*settings: str) -> ValueError:
    """The error for those settings."""
    return ValueError(
        f"batched=True cannot honor {', '.join(settings)}; use ppo_config(..., batched=False)"
    )


def env_class(config: Any) -> type[CoinGame]:
    """Return the class of the environment that a config names. A subclass is refused."""
    for name, cls in ENVIRONMENTS.items():
        if config.env in (name, cls):
            return cls
    raise refusal(f"env={config.env!r}")


def check_config(config: Any) -> None:
    """Raise if the config asks for what the batched runner would have to ignore."""
    if found := list(_unsupported(config)):
        raise refusal(*found)


def check_modules(modules: Any) -> None:
    """Raise if one of a `MultiRLModule`'s modules keeps state."""
    for name, module in modules.items():
        if module.is_stateful():
            raise refusal(f"the recurrent module {name!r}")


def _unsupported(config: Any) -> Iterator[str]:
    for name, value in _FIXED.items():
        if (getattr(config, name) or None) != value:
            yield f"a custom {name.lstrip('_')}"
    classes = force_list(config.callbacks_class)
    made = [each if isinstance(each, type) else type(each()) for each in classes]
    for hook in _HOOKS:
        overridden = any(getattr(cls, hook) is not getattr(RLlibCallback, hook) for cls in made)
        if overridden or getattr(config, f"callbacks_{hook}"):
            yield f"the callback {hook}"
    if config.model_config.get("use_lstm"):
        yield "a recurrent module (use_lstm)"
    if config.num_learners > 1:
        yield f"num_learners={config.num_learners}"
    if env_class(config)._read(config.env_config).batch_axis:
        yield "batch_size or force_vectorize in env_config (num_envs sets the batch)"
