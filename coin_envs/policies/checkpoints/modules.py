"""RLlib's modules as policies, and the default PPO module rebuilt from its saved records."""

import copy
import dataclasses
import math
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box, Discrete

from coin_envs._support.extras import require
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.policies.checkpoints.pickles import ARGUMENTS, WEIGHTS, plain, read_pickle
from coin_envs.policies.networks import ModulePolicy

require("torch", "rllib")
require("ray.rllib", "rllib")

import torch  # noqa: E402
import tree  # noqa: E402
from ray.rllib.algorithms.ppo.torch import default_ppo_torch_rl_module as ppo  # noqa: E402
from ray.rllib.core.columns import Columns  # noqa: E402
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig  # noqa: E402

_MODULE = f"{ppo.__name__}.DefaultPPOTorchRLModule"
_CATALOG = "ray.rllib.algorithms.ppo.ppo_catalog.PPOCatalog"
# Initializers are left out: they may be functions, and the saved weights replace their work.
_MODEL_KEYS = {f.name for f in dataclasses.fields(DefaultModelConfig) if "initial" not in f.name}


def module_policy(
    name: str, module: Any, origin: Any, rules: Rules, player: int | None
) -> ModulePolicy:
    """Return a policy with a copy of a torch `RLModule`. `origin` is equal for all its copies."""
    sees, does = module.observation_space, module.action_space
    if not isinstance(module, torch.nn.Module):
        raise ValueError(f"{type(module).__name__} is no torch module; choose another with player=")
    if not (isinstance(sees, Box) and isinstance(does, Discrete)):
        raise ValueError(f"the module must see a Box and act in a Discrete, got {sees} and {does}")
    shapes = (rules.obs_shape, (math.prod(rules.obs_shape),))
    if sees.shape not in shapes or does.n != rules.num_actions:
        raise ValueError(
            f"the module has observations {sees.shape} and {does.n} actions, but "
            f"{describe(rules)} has {rules.obs_shape} and {rules.num_actions}"
        )
    return ModulePolicy(Logits(name, module, origin), "logits").declared(rules, player)


def load_module(folder: Path) -> Any:
    """Build the module that was saved in `folder`, with its weights."""
    try:
        return _build(read_pickle(folder / ARGUMENTS), read_pickle(folder / WEIGHTS))
    except Exception as error:  # a damaged pickle can raise almost anything
        raise ValueError(f"cannot read the module in {folder}: {error}") from error


def _build(saved: Any, weights: Any) -> Any:
    options = saved["ctor_args_and_kwargs"][1]
    for cls in (saved["class"], options["catalog_class"]):
        if cls is not None and cls.name not in (_MODULE, _CATALOG):
            raise ValueError(
                "it is not RLlib's default PPO module, and no code is run from a checkpoint. If "
                "you trust this one, use to_policy(RLModule.from_checkpoint(folder), rules=...)"
            )
    sees, does, model = (options[k] for k in ("observation_space", "action_space", "model_config"))
    if not (sees.name.endswith(".Box") and does.name.endswith(".Discrete")):
        raise ValueError(f"it must see a Box and act in a Discrete, got {sees.name}, {does.name}")
    model = getattr(model, "state", model) or {}  # a dict, or a `DefaultModelConfig`
    with torch.random.fork_rng(devices=[]):  # a new module draws random weights
        module = ppo.DefaultPPOTorchRLModule(
            observation_space=Box(0, 1, plain(sees.state["_shape"])),
            action_space=Discrete(plain(does.state["n"])),
            inference_only=bool(options["inference_only"]),
            model_config={key: plain(model[key]) for key in _MODEL_KEYS & model.keys()},
        )
    module.load_state_dict({name: torch.tensor(plain(each)) for name, each in weights.items()})
    return module


class Logits(torch.nn.Module):
    """An `RLModule` as a plain torch module that maps observations to logits.

    A policy's memory is one flat vector that starts at zero. So for a recurrent module, the memory
    holds the module's state minus its initial state.
    """

    def __init__(self, name: str, module: Any, origin: Any) -> None:
        super().__init__()
        self.name, self.module, self.origin = name, copy.deepcopy(module), origin
        self.start = tree.map_structure(torch.as_tensor, module.get_initial_state())
        self.memory_size = sum(part.numel() for part in tree.flatten(self.start))

    # Copies of one module are equal, so that `evaluate` notices when it plays both sides.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Logits) and other.origin == self.origin

    def __hash__(self) -> int:
        return 0

    def forward(self, obs: Any, memory: Any = None) -> Any:
        obs = obs.reshape(-1, *self.module.observation_space.shape)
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


def _logits(out: dict[str, Any]) -> Any:
    if Columns.ACTION_DIST_INPUTS not in out:
        raise ValueError(
            f"the module gives {sorted(out)}, and no {Columns.ACTION_DIST_INPUTS!r} (logits)"
        )
    return out[Columns.ACTION_DIST_INPUTS]
