import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from coin_envs import CoinGameBatch

HAS_GPU = torch.cuda.is_available()


@pytest.mark.slow
def test_the_cuda_suite_on_a_gpu_or_in_the_simulator():
    """In a process of its own, since numba chooses the simulator when it is imported."""
    suite = Path(__file__).with_name("suite.py")
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "0" if HAS_GPU else "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", suite]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error():
    with pytest.raises(ValueError, match="needs an NVIDIA GPU"):
        CoinGameBatch(4, device="cuda")


@pytest.mark.parametrize("name", ["seed", "reset", "observe", "step", "step with strided bytes"])
def test_kernels_compile_to_inlined_ptx(name, monkeypatch):
    from numba import cuda
    from numba.cuda import types

    from coin_envs.engine.cuda import kernels as cuda_kernels

    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    words, mask, picks = types.int32[:, ::1], types.boolean[::1], types.boolean[:, ::1]
    outputs = (mask, words, words, mask, picks, picks)
    arguments = {
        "seed": (words, mask, types.int32),
        "reset": (mask, words),
        "observe": (words,),
        "step": (types.int64[::1], types.int64[::1], *outputs),
        "step with strided bytes": (types.uint8[:], types.int8[:], *outputs),
    }[name]
    kernel = getattr(cuda_kernels, name.split()[0]).py_func
    ptx, _ = cuda.compile_ptx(
        kernel, types.void(words, words, *arguments), device=False, abi="numba", cc=(9, 0)
    )
    assert ".entry" in ptx and "st.global" in ptx
    assert "call.uni" not in ptx and ".local" not in ptx and ".f64" not in ptx


def test_an_unfit_card_or_driver_is_refused_by_name():
    """Against the real compiler of the development install, which is CUDA 13."""
    from numba import cuda

    from coin_envs.engine.cuda.devices import check_fit

    if cuda.cudadrv.runtime.get_version()[0] != 13:
        pytest.skip("the expected messages are those of CUDA 13")
    check_fit("Tesla T4", (7, 5), driver=(13, 0))
    with pytest.raises(ValueError, match=r"Tesla V100 has compute capability 7\.0.*7\.5.*cuda12"):
        check_fit("Tesla V100", (7, 0), driver=(13, 0))
    with pytest.raises(ValueError, match=r"driver of the A100 supports CUDA 12\.4.*cuda12"):
        check_fit("A100", (8, 0), driver=(12, 4))
