"""`to_policy`: a module trained in RLlib, as a policy for evaluation and leagues."""

import copy
import math
import os
from typing import Any

import torch
import tree
from gymnasium.spaces import Box, Discrete
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.core.rl_module.torch import TorchRLModule

from coin_envs.core.presets import describe, make_rules
from coin_envs.core.rules import Rules
from coin_envs.policies import Policy, as_policy
from coin_envs.rllib.checkpoints import find_module, load_module


def to_policy(
    module: Any, rules: str | Rules | None = None, player: str | int | None = None
) -> Policy:
    """Turn a module that RLlib trained, or a checkpoint of one, into a policy.

    The module must have been trained on the game's own observations, flattened or as they are.

    Args:
        module: One player's torch `RLModule`, such as `algo.get_module("player_red")`. It may be
            recurrent. Or the path of a checkpoint's folder, or of one module's folder within it.
            Only RLlib's default PPO module is read from a path, and no code in it is run.
        rules: The rules that it was trained under, as for `as_policy`. They are not read from a
            checkpoint.
        player: The side that it was trained for, "red" or "blue". This matters under the shared
            view, and chooses between `player_red` and `player_blue` in a checkpoint.

    Returns:
        A policy that plays with the module's action probabilities. It has a copy of the weights, so
        further training does not change it.

    Raises:
        TypeError: If `module` is neither one torch `RLModule` nor a path.
        ValueError: If the module does not fit `rules`. Also if a checkpoint is damaged, holds a
            custom module, or holds several modules of which `player` chooses none.
        FileNotFoundError: If there is nothing at the path.
    """
    origin: Any = id(module)
    if isinstance(module, str | os.PathLike):
        origin = find_module(module, player)
        module = load_module(origin)
    if isinstance(module, MultiRLModule):
        raise TypeError(f"choose one of the modules {sorted(module.keys())}, as in module[name]")
    if not isinstance(module, TorchRLModule):
        raise TypeError(
            "expected a checkpoint's path or a torch RLModule, such as "
            f"algo.get_module('player_red'); got {type(module).__name__}"
        )
    sees, does = module.observation_space, module.action_space
    if not (isinstance(sees, Box) and isinstance(does, Discrete)):
        raise ValueError(f"the module must see a Box and act in a Discrete, got {sees} and {does}")
    if rules is not None:
        rules = make_rules(rules)
        if not _fits(sees.shape, rules.obs_shape) or does.n != rules.num_actions:
            raise ValueError(
                f"the module has observations {sees.shape} and {does.n} actions, but "
                f"{describe(rules)} has {rules.obs_shape} and {rules.num_actions}"
            )
    return as_policy(Logits(module, origin), rules, player, "logits")


class Logits(torch.nn.Module):
    """An `RLModule` as a plain torch module that maps observations to logits.

    A policy's memory is one flat vector that starts at zero. So for a recurrent module, the memory
    holds the module's state minus its initial state.
    """

    def __init__(self, module: Any, origin: Any) -> None:
        super().__init__()
        self.module, self.origin = copy.deepcopy(module), origin
        self.name = type(module).__name__
        self.start = tree.map_structure(torch.as_tensor, module.get_initial_state())
        self.memory_size = sum(part.numel() for part in tree.flatten(self.start))

    # Copies of one module are equal, so that `evaluate` notices when it plays both sides.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Logits) and other.origin == self.origin

    def __hash__(self) -> int:
        return 0

    def forward(self, obs: Any, memory: Any = None) -> Any:
        shape = self.module.observation_space.shape
        if not _fits(shape, obs.shape[1:]):
            raise RuntimeError(f"it was trained on observations of shape {shape}")
        obs = obs.reshape(-1, *shape)
        if not self.memory_size:
            return _logits(self.module.forward_inference({Columns.OBS: obs}))
        starts = [part.to(memory) for part in tree.flatten(self.start)]
        parts = memory.split([start.numel() for start in starts], dim=1)
        # Each sum is a new, contiguous tensor. torch cannot export an LSTM that is given a slice.
        state = [
            part.reshape(-1, *start.shape) + start
            for part, start in zip(parts, starts, strict=True)
        ]
        batch = {Columns.OBS: obs[:, None], Columns.STATE_IN: tree.unflatten_as(self.start, state)}
        out = self.module.forward_inference(batch)
        after = torch.cat([part.flatten(1) for part in tree.flatten(out[Columns.STATE_OUT])], dim=1)
        return _logits(out)[:, 0], after - torch.cat([start.flatten() for start in starts])


def _fits(trained: tuple[int, ...], given: tuple[int, ...]) -> bool:
    return trained in (given, (math.prod(given),))


def _logits(out: dict[str, Any]) -> Any:
    if Columns.ACTION_DIST_INPUTS not in out:
        raise ValueError(
            f"the module gives {sorted(out)}, and no {Columns.ACTION_DIST_INPUTS!r} (logits)"
        )
    return out[Columns.ACTION_DIST_INPUTS]
