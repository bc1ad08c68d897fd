"""Runs a torch module on NumPy arrays, and leaves the module as it was."""

import itertools
import os
import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

from coin_envs._support.extras import require

# Held while any module's mode or buffers are switched. Modules can share parts, so there is one.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a switched module or a held lock
    os.register_at_fork(before=lambda: _LOCK.acquire(), after_in_parent=lambda: _LOCK.release())
    os.register_at_fork(after_in_child=lambda: globals().update(_LOCK=threading.RLock()))


def call_module(module: Any, /, *args: np.ndarray, **kwargs: np.ndarray) -> Any:
    """Return `module(*args, **kwargs)` in eval mode, with tensors as NumPy arrays.

    The module keeps its mode and its buffers. Several threads may call it at once.

    The arguments go to the device of the module's weights, and float32 arguments are converted to
    the weights' float type. Otherwise nothing is copied: the module can write to a writable
    argument, and a result may be a view of an argument or of a parameter.

    Raises:
        ValueError: If the module's answer depends on what an earlier call left in a buffer.
    """
    torch = require("torch", "torch")
    weight = first_weight(module)

    def to_torch(array: np.ndarray) -> Any:
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(weight.device, weight.dtype if array.dtype == np.float32 else None)

    def call() -> Any:
        named = {name: to_torch(array) for name, array in kwargs.items()}
        return to_numpy(torch, module(*map(to_torch, args), **named))

    with plain_torch(weight.device.type), _evaluating(torch, module) as buffers:
        result = call()
        for owner, name, old in buffers:
            new = owner._buffers[name]
            if new is not old and (old is None or new is None or not torch.equal(old, new)):
                if pickle.dumps(result) == pickle.dumps(call()):  # compares any nest of arrays
                    break  # it only counts or logs there
                raise ValueError(
                    f"{type(module).__name__} keeps state in its buffer {name!r}; take the "
                    "memory as an argument of forward and return it, with a memory_size"
                )
    return result


@contextmanager
def plain_torch(device: str) -> Iterator[None]:
    """Compute without gradients, and without the caller's autocast or inference mode."""
    torch = require("torch", "torch")
    casting = torch.is_autocast_enabled(device)  # entering `autocast` is slow
    exact = torch.autocast(device, enabled=False) if casting else nullcontext()
    with torch.inference_mode(False), torch.no_grad(), exact:
        yield


@contextmanager
def _evaluating(torch: Any, module: Any) -> Iterator[list[tuple[Any, str, Any]]]:
    """Switch to eval mode and to copies of the buffers. Yield each (owner, name, own buffer)."""
    with ExitStack() as undo:
        undo.enter_context(_LOCK)
        parts = [each for each in module.modules() if hasattr(each, "training")]  # unless frozen
        if training := any(each.training for each in parts):
            undo.callback(_set_modes, [(each, each.training) for each in parts])
            with suppress(NotImplementedError):  # `torch.export` has fixed its module's mode
                module.eval()
        buffers = [
            (each, name, old)
            for each in parts
            for name, old in each._buffers.items()
            if old is None or (type(old) is torch.Tensor and old.layout == torch.strided)
        ]
        for owner, name, old in buffers:
            undo.callback(owner._buffers.__setitem__, name, old)
            owner._buffers[name] = None if old is None else old.clone()
        if not (training or buffers):
            undo.close()  # nothing was switched, so other threads need not wait
        yield buffers


def _set_modes(modes: list[tuple[Any, bool]]) -> None:
    # Through `train`, which modules may override. Parents come first, so a child's mode holds.
    for each, training in modes:
        if each.training != training:
            each.train(training)
    # A child of two parents is listed once, and its second parent may have switched it.
    for each, training in modes:
        if each.training != training:
            each.training = training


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
