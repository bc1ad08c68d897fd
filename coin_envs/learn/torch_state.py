"""Keep a run independent of how its caller has set up torch, and leave that as it was."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

_GENERATOR_LOCK = threading.RLock()  # all threads share torch's global generator


@contextmanager
def torch_for_training(threads: int) -> Iterator[None]:
    """Compute in float32 with gradients on that many threads, with no autocast."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        # In torch 2.6, `get_default_device` does not see a caller's `with torch.device(...)`.
        # Our own context slows every operation, so it is entered only when it is needed.
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if torch.get_default_dtype() != torch.float32:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        yield


@contextmanager
def seeded(device: torch.device, *numbers: int) -> Iterator[None]:
    """Seed torch's global generator from some numbers, for a user's code that draws from it."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    gpus = [device] if device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
