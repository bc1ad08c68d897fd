"""How the kernels are compiled and cached."""

import ast
import json
import math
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
from coin_envs.codegen import compiling, processor
from coin_envs.engine.cpu.kernels import kernels_of
from tests.core.test_trajectories import STORED


def test_the_step_kernel_uses_vector_instructions():
    games = CoinGameBatch(1)
    games.reset()
    games.step([[0], [0]])
    kernels = kernels_of(games.rules)
    fresh = numba.njit(kernels.step.py_func)  # a cached kernel cannot be inspected
    fresh.compile(kernels.step.signatures[0])
    packed_adds = re.findall(
        r"paddd|add\S*\s+v\d+\.4s|add\.4s", fresh.inspect_asm(fresh.signatures[0])
    )
    assert len(packed_adds) >= 40  # Threefry's 20 rounds, on at least two registers


OTHER_WIDTH = """
import json, sys
from coin_envs.codegen import processor

assert "coin_envs.codegen.compiling" not in sys.modules
processor.WIDE, processor.LANES = not processor.WIDE, {16: 32, 32: 16}[processor.LANES]
from tests.core.test_trajectories import TWO_PLAYER_PRESETS, digest, stepped

print(json.dumps({name: digest(stepped(name)) for name in TWO_PLAYER_PRESETS}))
"""


@pytest.mark.slow
def test_the_code_for_the_other_vector_width_plays_the_stored_trajectories(tmp_path):
    """LLVM compiles vectors of any length for any processor, so either code runs anywhere."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    command, root = [sys.executable, "-c", OTHER_WIDTH], Path(__file__).parents[2]
    played = json.loads(subprocess.check_output(command, cwd=root, env=environment))
    assert played == {name: each["step"] for name, each in json.loads(STORED.read_text()).items()}


@pytest.mark.parametrize(
    ("sizes", "expected"), [(["32K\n", "8192K\n"], 2**23), ([], math.inf), (["?"], math.inf)]
)
def test_the_size_of_the_largest_cache(tmp_path, monkeypatch, sizes, expected):
    for level, size in enumerate(sizes):
        (tmp_path / f"index{level}").mkdir()
        (tmp_path / f"index{level}/size").write_text(size)
    monkeypatch.setattr(processor, "_CACHES", tmp_path)
    assert processor.cache_bytes.__wrapped__() == expected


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


def test_the_checksum_reads_subfolders(tmp_path):
    (tmp_path / "room").mkdir()
    checksums = set()
    for rule in ("x = 1", "x = 2"):
        (tmp_path / "room/rule.py").write_text(rule)
        checksums.add(compiling.source_checksum.__wrapped__((tmp_path,)))
    assert len(checksums) == 2


def test_the_checksum_covers_every_name_that_a_kernel_imports():
    package, checked = Path(coin_envs.__file__).parent, 0
    for path in package.rglob("*.py"):
        if "codegen.compiling" not in path.read_text():
            continue
        nodes = list(ast.walk(ast.parse(path.read_text())))
        origins = {
            alias.asname or alias.name: package.parent.joinpath(*node.module.split("."))
            for node in nodes
            if isinstance(node, ast.ImportFrom) and node.module.startswith("coin_envs")
            for alias in node.names
        }
        for function in nodes:
            decorators = " ".join(map(ast.unparse, getattr(function, "decorator_list", [])))
            if re.search("kernel|njit|for_each_game", decorators):
                for name in {getattr(node, "id", "") for node in ast.walk(function)} & set(origins):
                    checked += 1
                    folders = compiling.inlined_folders(path)
                    assert any(map(origins[name].is_relative_to, folders)), (path, name)
    assert checked > 20


def test_without_jit_a_batch_names_the_setting():
    code = "import coin_envs; coin_envs.CoinGameBatch(1).reset()"
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"NUMBA_DISABLE_JIT" in done.stderr.splitlines()[-1]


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
    rule = "below(words[0], params.cells)"
    assert rule in transition.read_text()
    transition.write_text(transition.read_text().replace(rule, "below(words[0], params.side)"))
    assert run() != before
