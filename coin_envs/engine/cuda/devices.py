"""Find the GPU that a caller names, and check that the kernels can run on it."""

from typing import Any

import torch
from numba import cuda

from coin_envs.engine.cuda.kernels import SIMULATED

Version = tuple[int, ...]  # (major, minor)


class NoDeviceError(ValueError, RuntimeError):
    """No fit GPU is there: a caller's mistake, and a `RuntimeError` as in torch."""


def find_device(name: str) -> Any:
    """Return the `torch.device` for "cuda" or "cuda:1". Under numba's simulator it is the CPU."""
    index = name.partition(":")[2]
    if name != "cuda" and not index.isdecimal():
        raise ValueError(f"expected a device such as 'cuda' or 'cuda:1', got {name!r}")
    if SIMULATED:
        return torch.device("cpu")
    if not (torch.cuda.is_available() and cuda.is_available()):
        raise NoDeviceError(
            f"device={name!r} needs an NVIDIA GPU, its driver and a CUDA build of torch, and "
            f"{'numba-cuda' if torch.cuda.is_available() else 'torch'} finds none; use device='cpu'"
        )
    if int(index or 0) >= torch.cuda.device_count():
        raise NoDeviceError(f"there is no {name!r}; torch sees {torch.cuda.device_count()} GPU(s)")
    device = torch.device("cuda", int(index) if index else torch.cuda.current_device())
    card = torch.cuda.get_device_properties(device)
    check_fit(card.name, (card.major, card.minor), cuda.cudadrv.driver.get_version())
    return device


def check_fit(card: str, capability: Version, driver: Version) -> None:
    """Refuse a card or a driver that is too old for the installed CUDA compiler.

    numba's `is_available` checks neither, and the first launch would fail with an error code.
    """
    toolkit = cuda.cudadrv.runtime.get_version()[0]
    oldest = min(cuda.cudadrv.nvrtc.get_supported_ccs())
    advice = "install the extra cuda12 and a CUDA 12 torch" if toolkit > 12 else "use device='cpu'"
    if capability < oldest:
        raise NoDeviceError(
            f"the {card} has compute capability {_dotted(capability)}, but the installed CUDA "
            f"{toolkit} needs {_dotted(oldest)}; {advice}"
        )
    if driver[0] < toolkit:
        raise NoDeviceError(
            f"the driver of the {card} supports CUDA {_dotted(driver)}, but CUDA {toolkit} is "
            f"installed; update the driver, or {advice}"
        )


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
