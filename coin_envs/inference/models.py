"""What an ONNX graph or a torch module says about itself, in one form for the runner."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from coin_envs._support.extras import require
from coin_envs.inference.actions import DISCRETE
from coin_envs.inference.generators import TORCH_STATES
from coin_envs.inference.onnx_graph import Arrays, OnnxGraph
from coin_envs.inference.specs import SpecLike, TensorSpec, as_specs
from coin_envs.inference.tensors import Overrides, is_known, role_of
from coin_envs.inference.torch_module import call_module

_VERSION, _BRANCHES = "version_number", "discrete_action_output_shape"


@dataclass(frozen=True)
class Model:
    """A model to run. `run` is called as `OnnxGraph.run` is."""

    run: Callable[..., Arrays]
    inputs: tuple[TensorSpec, ...]
    branches: tuple[int, ...] | None
    outputs: Mapping[str, TensorSpec] | None = None  # a module declares none
    version: int | None = None
    samples: bool = False


def onnx_model(graph: OnnxGraph, branches: tuple[int, ...] | None) -> Model:
    """`graph`, with the version and branches that its constant outputs give."""
    constants = graph.constants([_VERSION, _BRANCHES] if _VERSION in graph.outputs else [])
    version = None
    if _VERSION in constants:
        numbers = constants[_VERSION].ravel().tolist()
        if numbers not in ([2], [3]):
            raise ValueError(f"{graph.path} has {_VERSION} {numbers}; only 2 and 3 can be read")
        version = int(numbers[0])
    if DISCRETE not in graph.outputs and f"deterministic_{DISCRETE}" not in graph.outputs:
        if branches:
            raise ValueError(f"branches={branches}, but {graph.path} has no {DISCRETE!r}")
        branches = ()
    elif _BRANCHES in constants:
        listed = tuple(int(size) for size in constants[_BRANCHES].ravel() if size)
        if branches is None:
            branches = listed
        # Version 2 gives only the sum.
        elif sum(branches) != sum(listed) or (version == 3 and branches != listed):
            has = listed if version == 3 else f"{sum(listed)} discrete actions in all"
            raise ValueError(f"branches={branches}, but {graph.path} has {has}")
    inputs = tuple(graph.inputs.values())
    return Model(graph.run, inputs, branches, graph.outputs, version, graph.samples)


def torch_model(
    module: Any,
    inputs: Iterable[SpecLike] | None,
    branches: tuple[int, ...] | None,
    generators: Overrides | None,
) -> Model:
    """`module`, whose inputs are by default the parameters of its `forward`."""
    if not isinstance(module, require("torch", "torch").nn.Module):
        raise TypeError(f"expected a torch.nn.Module, got {type(module).__name__}")
    if inputs is None:
        names = _parameter_names(module, generators or {})
        inputs = [_implied_spec(module, n, role_of(n, generators), branches) for n in names]
    return Model(partial(_run_module, module), as_specs(inputs), branches)


def _parameter_names(module: Any, generators: Overrides) -> list[str]:
    try:
        parameters = list(inspect.signature(module.forward).parameters.values())
    except ValueError:  # TorchScript
        parameters = []
    names = [
        each.name
        for each in parameters
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and (
            each.default is each.empty
            or (is_known(each.name) and each.name not in TORCH_STATES)
            or each.name in generators
        )
    ]
    if not names:
        raise ValueError(f"{type(module).__name__}.forward names no inputs; list them as inputs=")
    return names


def _implied_spec(
    module: Any, name: str, role: str, branches: tuple[int, ...] | None
) -> TensorSpec:
    if role in ("batch_size", "sequence_length"):
        return TensorSpec(name, (), np.int64)
    if role == "prev_action":
        return TensorSpec(name, (None, len(branches) if branches else 1), np.int64)
    if role == "action_masks" and branches:
        return TensorSpec(name, (None, sum(branches)))
    if role == "recurrent_in" and hasattr(module, "memory_size"):
        return TensorSpec(name, (None, module.memory_size))
    if is_known(role) and not role.startswith(("obs_", "visual_obs", "vector_obs")):
        hints = {"action_masks": "branches= or ", "recurrent_in": "the module a memory_size, or "}
        raise ValueError(
            f"the size of the input {name!r} is unknown; give {hints.get(role, '')}"
            "inputs= with the name and shape of every input"
        )
    return TensorSpec(name, None)


def _run_module(module: Any, feed: Arrays, count: int, **_: Any) -> Arrays:
    kind = type(module).__name__
    try:
        result = call_module(module, **feed)
    except RuntimeError as error:  # how torch reports a sensor of the wrong size
        shapes = ", ".join(f"{name} {array.shape}" for name, array in feed.items())
        raise ValueError(f"{kind} failed on {shapes}: {error}") from error
    if not isinstance(result, dict):
        raise TypeError(
            f"{kind}.forward must return a dict of tensors by name, like {{{DISCRETE!r}: logits}}"
        )
    return {name: value for name, value in result.items() if isinstance(value, np.ndarray)}
