"""`to_policy`: what RLlib trained, as a policy for evaluation and leagues."""

import os
from typing import Any

from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.core.rl_module.torch import TorchRLModule

from coin_envs._support.files import user_path
from coin_envs.core.presets import RulesLike, make_rules
from coin_envs.core.rules import check_player
from coin_envs.policies import Policy
from coin_envs.policies.checkpoints.modules import module_policy
from coin_envs.policies.checkpoints.reading import load_checkpoint, trained_policy


def to_policy(
    module: Any, rules: RulesLike | None = None, player: str | int | None = None
) -> Policy:
    """Turn an algorithm, its checkpoint or one of its modules into a policy.

    Args:
        module: An `Algorithm`; the path of its checkpoint, or of one module's folder in that; or
            one player's torch `RLModule`, such as `algo.get_module("player_red")`. Modules may be
            recurrent. Only RLlib's default PPO module is read from a path, and no code is run.
        rules: The rules that it was trained under. An algorithm or a checkpoint knows them if it
            played one of this package's environments. A module does not.
        player: The seat, such as "red", that a module was trained for. Of an algorithm or a
            checkpoint it chooses that seat's module; by default each seat plays its own.

    Returns:
        A policy that plays with the modules' action probabilities. It has a copy of the weights, so
        further training does not change it.

    Raises:
        TypeError: If `module` is none of the above.
        ValueError: If the rules are unknown or do not fit, or the modules played behind a connector
            that changes observations or actions. Also if a checkpoint is damaged, or holds a
            custom module.
        FileNotFoundError: If there is nothing at the path.
    """
    if isinstance(module, str | os.PathLike):
        if not (path := user_path(module)).exists():
            raise FileNotFoundError(f"there is no checkpoint at {path.resolve()}")
        return load_checkpoint(path, rules, player)
    if isinstance(module, Algorithm):
        return _algorithm_policy(module, rules, player)
    if isinstance(module, MultiRLModule):
        raise TypeError(f"choose one of the modules {sorted(module.keys())}, as in module[name]")
    if not isinstance(module, TorchRLModule):
        raise TypeError(
            "expected an algorithm, a checkpoint's path or a torch RLModule, such as "
            f"algo.get_module('player_red'); got {type(module).__name__}"
        )
    if rules is None:
        raise ValueError(
            "a module does not know which rules it was trained under; give rules=, such as "
            "rules='default', or give the whole algorithm, which knows them"
        )
    rules = make_rules(rules)
    seat = None if player is None else check_player(player, rules.players)
    return module_policy(type(module).__name__, module, id(module), rules, seat)


def _algorithm_policy(algo: Any, rules: RulesLike | None, player: str | int | None) -> Policy:
    config, runner = algo.config, algo.env_runner
    if runner is None:
        pipelines = algo.env_to_module_connector, algo.module_to_env_connector
    else:
        pipelines = runner._env_to_module, runner._module_to_env
    connectors = [_full_name(type(each)) for pipeline in pipelines for each in pipeline.connectors]
    env = _full_name(config.env) if isinstance(config.env, type) else config.env

    def load(name: str) -> tuple[Any, int]:
        module = algo.get_module(name)
        return module, id(module)

    name, modules = type(algo).__name__.lower(), list(config.policies)
    return trained_policy(name, modules, load, env, config.env_config, connectors, rules, player)


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"
