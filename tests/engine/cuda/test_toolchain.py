"""What the CUDA extras install works together. None of this needs a GPU."""

import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from packaging.requirements import Requirement


def test_a_kernel_links_beside_torch(monkeypatch):
    """A launch links with whichever nvJitLink torch has loaded, so it must fit the compiler."""
    from numba import cuda
    from numba.cuda import types
    from numba.cuda.cudadrv.driver import _Linker

    def kernel(cells):
        cells[cuda.grid(1)] += 1

    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    code, _ = cuda.compile(
        kernel, types.void(types.int32[::1]), device=False, abi="numba", cc=(9, 0), output="ltoir"
    )
    linker = _Linker(cc=(9, 0), lto=True)
    linker.add_ltoir(code)
    assert bytes(linker.complete().code).startswith(b"\x7fELF")
    if torch.version.cuda:
        assert torch.version.cuda.startswith(f"{cuda.cudadrv.runtime.get_version()[0]}.")


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_the_extras_exclude_the_numpy_that_numba_cuda_cannot_use(extra):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))
    needs = map(Requirement, project["project"]["optional-dependencies"][extra])
    assert any(need.name == "numpy" and "2.5" not in need.specifier for need in needs)
