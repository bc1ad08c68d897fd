"""How the kernels are compiled and cached."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import coin_envs
from coin_envs import CoinGameBatch
from coin_envs.codegen import compiling
from coin_envs.engine.cpu import kernels


def test_the_step_kernel_uses_vector_instructions():
    games = CoinGameBatch(1)
    games.reset()
    games.step([[0], [0]])
    fresh = numba.njit(kernels.step.py_func)  # a cached kernel cannot be inspected
    fresh.compile(kernels.step.signatures[0])
    packed_adds = re.findall(
        r"paddd|add\S*\s+v\d+\.4s|add\.4s", fresh.inspect_asm(fresh.signatures[0])
    )
    assert len(packed_adds) >= 40  # Threefry's 20 rounds, on at least two registers


def test_a_kernel_compiles_where_nothing_can_be_cached():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # it has no file, and so no cache folder
    assert compiling.kernel(namespace["double"])(np.int64(4)) == 8


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Makes the same kernel again and again, as new processes would, with a cache of its own."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def double(x):
            return 2 * x

        return compiling.kernel(double)

    return make


def flip_a_byte(data):
    at = data.index(b"ELF") + 200 if b"ELF" in data else len(data) // 2  # in the machine code
    return data[:at] + bytes([data[at] ^ 255]) + data[at + 1 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-40], flip_a_byte])
def test_a_damaged_cache_is_compiled_anew_and_mended(new_kernel, tmp_path, pattern, damage):
    new_kernel()(1)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 1):
        double = new_kernel()
        assert (double(4), sum(double.stats.cache_hits.values())) == (8, hits)


def test_a_cache_entry_for_other_types_is_not_used(new_kernel, tmp_path):
    first = new_kernel()
    assert (first(1), first(0.5)) == (2, 1)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert new_kernel()(0.75) == 1.5


def test_a_cache_that_cannot_be_written(new_kernel, tmp_path):
    new_kernel()(1)
    for path in list(tmp_path.rglob("*.nb?")):
        path.unlink()
        path.mkdir()
    assert new_kernel()(4) == 8


@pytest.mark.slow
def test_an_edit_to_an_inlined_file_is_noticed(tmp_path):
    copy = tmp_path / "coin_envs"
    shutil.copytree(Path(coin_envs.__file__).parent, copy, ignore=shutil.ignore_patterns("*.nb?"))
    code = "from coin_envs import *; print(CoinGameBatch(9).reset(seed=0).tobytes())"

    def run():
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)

    before, transition = run(), copy / "core/transition.py"
    assert list(copy.rglob("*.nbi"))
    rule = "_below(red_word, params.cells)"
    assert rule in transition.read_text()
    transition.write_text(transition.read_text().replace(rule, "_below(red_word, params.side)"))
    assert run() != before
