"""The layers, what an import loads, and the extras."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import coin_envs

PACKAGE = Path(coin_envs.__file__).parent
LAYERS = [
    {"_support", "_version"},
    {"inference", "trials", "futures"},
    {"core"},
    {"codegen"},
    {"engine", "solver", "render"},
    {"policies"},
    {"analysis", "datasets", "envs", "jax"},
    {"learn", "rllib"},
    {"cli"},
    {"__init__", "__main__"},
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """The package's modules that a module imports anywhere, also in a function or for typing."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for name in names:
            if name.startswith("coin_envs."):
                name = name.removeprefix("coin_envs.")
                yield name if name in MODULES else name.rpartition(".")[0] or "__init__"


def test_imports_point_down():
    for module in MODULES:
        own = module.partition(".")[0]
        for part in {name.partition(".")[0] for name in imports(module)} - {own}:
            sideways = LAYER_OF[part] == LAYER_OF[own] <= 1
            assert LAYER_OF[part] < LAYER_OF[own] or sideways, (module, part)


def test_no_files_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({module: set(imports(module)) for module in MODULES})
    assert len(list(order.static_order())) == len(MODULES)  # a circle raises, and is named


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("module", ["coin_envs", "coin_envs.cli"])
def test_an_import_loads_nothing_heavy(module):
    heavy = {"numba", "matplotlib", "torch", "ray", "jax"}
    assert python(f"import sys, {module}; print({heavy} & sys.modules.keys())").stdout == "set()\n"


def test_the_jax_game_does_not_load_numba():
    assert python("import sys, coin_envs.jax; print('numba' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize(
    ("missing", "code", "extra"),
    [
        ("jax", "import coin_envs.jax", "jax"),
        ("ray", "import coin_envs.rllib", "rllib"),
        ("torch", "from coin_envs.learn import train; train()", "torch"),
        ("numba_cuda", "import coin_envs; coin_envs.CoinGameBatch(1, device='cuda')", "cuda"),
    ],
)
def test_a_missing_extra_is_named(missing, code, extra):
    error = python(f"import sys; sys.modules[{missing!r}] = None; {code}").stderr
    assert f"coin-envs[{extra}]" in error.splitlines()[-1]
