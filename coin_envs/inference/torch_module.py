"""Runs a torch module on NumPy arrays, leaving it as it was."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from coin_envs._support.extras import require


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Eval mode and no gradients; afterwards every submodule has the mode that it had."""
    torch = require("torch", "torch")
    modes = [(each, each.training) for each in module.modules()]
    try:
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
            each.training = training


def call_module(module: Any, /, *args: np.ndarray, **kwargs: np.ndarray) -> Any:
    """`module(*args, **kwargs)` under `evaluating`, on the module's device.

    Tensors in the result, also inside tuples, lists and dicts, come back as NumPy arrays. On the
    CPU nothing is copied: the module can write to a writable argument, and a result may be a view
    of an argument or of a parameter.
    """
    torch = require("torch", "torch")
    first = next(itertools.chain(module.parameters(), module.buffers()), None)
    device = "cpu" if first is None else first.device

    def to_torch(array: np.ndarray) -> Any:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)

    with evaluating(module):
        result = module(*map(to_torch, args), **{k: to_torch(v) for k, v in kwargs.items()})
    return _to_numpy(torch, result)


def _to_numpy(torch: Any, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    if isinstance(value, Mapping):
        return {name: _to_numpy(torch, item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return tuple(_to_numpy(torch, item) for item in value)
    return value
