"""How the kernels are compiled and cached."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np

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
