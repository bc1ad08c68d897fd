"""Read one module out of an RLlib checkpoint, without running what its pickles name.

A pickle is a program that imports names and calls them. Here every name is replaced by a `_Record`,
which only keeps the arguments that it is called with. The weights and settings are then copied out
of those records into a new module of the one class that is supported.
"""

import dataclasses
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from coin_envs._support.files import FilePath, user_path
from coin_envs.core.rules import check_player
from coin_envs.engine.tracked_batch import AGENTS

_SETTINGS, _WEIGHTS = "class_and_ctor_args.pkl", "module_state.pkl"
_MODULE = f"{DefaultPPOTorchRLModule.__module__}.{DefaultPPOTorchRLModule.__name__}"
_CATALOG = "ray.rllib.algorithms.ppo.ppo_catalog.PPOCatalog"
# Initializers are left out: they may be functions, and the saved weights replace their work.
_MODEL_KEYS = {f.name for f in dataclasses.fields(DefaultModelConfig) if "initial" not in f.name}


class _Record(dict):
    """An object in a pickle: the name that would have made it, the arguments and its state."""

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __call__(self, *args: Any) -> "_Record":
        return _Record(*args)  # a pickled function is built by calling what a call returned

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Record", (_Record,), {"name": f"{module}.{name}"})


def find_module(path: FilePath, player: str | int | None) -> Path:
    """Return the folder of one module, given that folder or a checkpoint that holds it."""
    root = user_path(path).resolve()
    if not root.exists():
        raise FileNotFoundError(f"there is no checkpoint at {root}")
    inner = root / "learner_group" / "learner" / "rl_module"
    folder = inner if inner.is_dir() else root
    names = sorted(each.parent.name for each in folder.glob(f"*/{_WEIGHTS}"))
    if not names and (folder / _WEIGHTS).is_file():
        return folder
    if not names:
        raise ValueError(f"{root} is not the folder of an RLlib checkpoint: it has no {_WEIGHTS}")
    own = None if player is None else AGENTS[check_player(player)]
    if own in names or len(names) == 1:
        return folder / (own if own in names else names[0])
    raise ValueError(
        f"{root} holds the modules {names}; choose player_red or player_blue with player=, "
        f"or give one module's folder, such as {folder / names[0]}"
    )


def load_module(folder: Path) -> Any:
    """Build the module that was saved in `folder`, with its weights."""
    try:
        return _build(_read(folder / _SETTINGS), _read(folder / _WEIGHTS))
    except Exception as error:  # a damaged pickle can raise almost anything
        raise ValueError(f"cannot read the module in {folder}: {error}") from error


def _read(path: Path) -> Any:
    with open(path, "rb") as file:
        return _Reader(file).load()


def _build(saved: Any, weights: Any) -> Any:
    options = saved["ctor_args_and_kwargs"][1]
    for cls in (saved["class"], options["catalog_class"]):
        if cls is not None and cls.name not in (_MODULE, _CATALOG):
            raise ValueError(
                "it is not RLlib's default PPO module, and no code is run from a checkpoint. If "
                "you trust this one, use to_policy(RLModule.from_checkpoint(folder))"
            )
    sees, does, model = (options[k] for k in ("observation_space", "action_space", "model_config"))
    if not (sees.name.endswith(".Box") and does.name.endswith(".Discrete")):
        raise ValueError(f"it must see a Box and act in a Discrete, got {sees.name}, {does.name}")
    model = getattr(model, "state", model) or {}  # a dict, or a `DefaultModelConfig`
    with torch.random.fork_rng(devices=[]):  # a new module draws random weights
        module = DefaultPPOTorchRLModule(
            observation_space=Box(0, 1, _value(sees.state["_shape"])),
            action_space=Discrete(_value(does.state["n"])),
            inference_only=bool(options["inference_only"]),
            model_config={key: _value(model[key]) for key in _MODEL_KEYS & model.keys()},
        )
    module.load_state_dict({name: torch.tensor(_value(each)) for name, each in weights.items()})
    return module


def _value(item: Any) -> Any:
    """Convert a pickled array, NumPy scalar or plain value. Refuse anything else."""
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, list | tuple):
        return type(item)(map(_value, item))
    match item.name.split(".") if isinstance(item, _Record) else None:
        case ["numpy", *_, "scalar"]:
            return _array(item.args[1], item.args[0], (), "C").item()
        case ["numpy", *_, "_frombuffer"]:
            return _array(*item.args)
        case ["numpy", *_, "_reconstruct"]:
            _, shape, dtype, fortran, data = item.state
            return _array(data, dtype, shape, "F" if fortran else "C")
    raise ValueError(f"it holds {getattr(item, 'name', type(item))}, which is not a plain value")


def _array(data: bytes, dtype: _Record, shape: tuple[int, ...], order: Any) -> np.ndarray:
    # `frombuffer` refuses dtypes that hold Python objects.
    return np.frombuffer(data, dtype.state[1] + dtype.args[0]).reshape(shape, order=order)
