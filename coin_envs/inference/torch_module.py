"""Runs a torch module on NumPy arrays, and leaves the module as it was."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from coin_envs._support.extras import require


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Switch to eval mode without gradients. Afterwards every submodule has its old mode."""
    torch = require("torch", "torch")
    # A frozen TorchScript module has no mode.
    modes = [(each, each.training) for each in module.modules() if hasattr(each, "training")]
    try:
        if any(training for _, training in modes):
            with suppress(NotImplementedError):  # `torch.export` has fixed its module's mode
                module.eval()
        with torch.no_grad():
            yield
    finally:
        # Through `train`, which modules may override. Parents come first, so a child's mode holds.
        for each, training in modes:
            if each.training != training:
                each.train(training)
        # A child of two parents is listed once, and its second parent may have switched it.
        for each, training in modes:
            if each.training != training:
                each.training = training


def call_module(module: Any, /, *args: np.ndarray, **kwargs: np.ndarray) -> Any:
    """Return `module(*args, **kwargs)` under `evaluating`, with tensors as NumPy arrays.

    The arguments go to the device of the module's weights, and float32 arguments are converted to
    the weights' float type. Otherwise nothing is copied: the module can write to a writable
    argument, and a result may be a view of an argument or of a parameter.
    """
    torch = require("torch", "torch")
    weight = first_weight(module)

    def to_torch(array: np.ndarray) -> Any:
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(weight.device, weight.dtype if array.dtype == np.float32 else None)

    with evaluating(module):
        result = module(*map(to_torch, args), **{k: to_torch(v) for k, v in kwargs.items()})
    return to_numpy(torch, result)


def first_weight(module: Any) -> Any:
    """Return a tensor that shows the device and float type in which a module computes.

    That is its first matrix of floats, since vectors, such as a normalization's, are often kept in
    another precision. A module without one takes float32.
    """
    torch = require("torch", "torch")
    device = None
    tensors: Iterator[Any] = itertools.chain(module.parameters(), module.buffers())
    if isinstance(module, torch.jit.ScriptModule) and not hasattr(module, "training"):
        constants = module.graph.findAllNodes("prim::Constant")  # freezing put the weights here
        tensors = filter(torch.is_tensor, (node.output().toIValue() for node in constants))
    for tensor in tensors:
        if tensor.is_floating_point() and tensor.ndim > 1 and tensor.element_size() > 1:
            return tensor
        device = device or tensor.device
    return torch.empty(0, dtype=torch.float32, device=device or "cpu")


def to_numpy(torch: Any, value: Any) -> Any:
    """Convert tensors, also inside tuples, lists and dicts. Floats that NumPy lacks get 32 bits."""
    if isinstance(value, torch.Tensor):
        if value.is_floating_point() and value.element_size() < 4 and value.dtype != torch.float16:
            value = value.float()
        return value.numpy(force=True)
    if isinstance(value, Mapping):
        return {name: to_numpy(torch, item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return tuple(to_numpy(torch, item) for item in value)
    return value
