"""Launch a kernel on torch's tensors and torch's current stream.

Building numba's view of a tensor, or a launch configuration, takes longer than the launch itself.
So both are kept. A view holds only an address and a layout, and keeps no tensor alive.
"""

import warnings
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numba import cuda

from coin_envs.engine.cuda.kernels import BLOCK, SIMULATED


def launch(kernel: Any, device: Any, games: int, *arguments: Any) -> None:
    """Run `kernel` with a thread for each game. Tensors among the arguments are on `device`."""
    blocks = -(-games // BLOCK)
    if SIMULATED:
        fake = cuda.devicearray.FakeCUDAArray
        arrays = [fake(each.numpy()) if torch.is_tensor(each) else each for each in arguments]
        return kernel[blocks, BLOCK](*arrays)
    # Each library has its own current device. Switching numba's alone can leave torch with none.
    with torch.cuda.device(device), cuda.gpus[device.index]:
        stream = torch.cuda.current_stream(device).cuda_stream
        views = [
            _view(device, each.data_ptr(), each.shape, each.stride(), each.dtype)
            if torch.is_tensor(each)
            else each
            for each in arguments
        ]
        _configured(kernel, blocks, device, stream)(*views)


# In both functions, `device` only keeps the entries of different GPUs apart.


@lru_cache(maxsize=256)
def _view(device: Any, address: int, shape: Any, strides: Any, dtype: Any) -> Any:
    kind = np.dtype(str(dtype).removeprefix("torch."))
    interface = {
        "version": 2,
        "data": (address, False),
        "shape": tuple(shape),
        "strides": tuple(stride * kind.itemsize for stride in strides),
        "typestr": kind.str,
    }
    return cuda.from_cuda_array_interface(interface, sync=False)


@lru_cache(maxsize=256)
def _configured(kernel: Any, blocks: int, device: Any, stream: int) -> Any:
    with warnings.catch_warnings():
        # numba warns about fewer than 128 blocks, but a small batch has no work for more.
        warnings.filterwarnings("ignore", ".*Grid size")
        return kernel[blocks, BLOCK, cuda.external_stream(stream)]
