"""Compile kernels with numba, and turn code for one vector of games into a loop over a batch."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from coin_envs.codegen.buffers import Buffer
from coin_envs.codegen.cache import GuardedCache
from coin_envs.codegen.lanes import INDEX, WORD, Emitter, Lanes
from coin_envs.codegen.processor import LANES

_PACKAGE = Path(__file__).parents[1]


def inlined_folders(path: Path) -> tuple[Path, ...]:
    """Return the folders whose code a kernel in the file `path` may inline, with subfolders."""
    own = [folder for folder in path.parents if folder.parent == _PACKAGE]
    return (_PACKAGE / "core", _PACKAGE / "codegen", *own)


@cache
def source_checksum(folders: tuple[Path, ...]) -> str:
    """Hash all the sources in and below `folders`."""
    sources = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


def kernel(function: Callable[..., Any], name: str = "", **options: Any) -> Any:
    """Compile `function` on first use, releasing the GIL, and keep it on disk where possible.

    A closure may be given a `name`, which must differ whenever the values that it holds do.
    """
    # numba watches only the function's own file, but a kernel inlines code from others. The name
    # selects the cache entry, so with the checksum in it an edit to any of them selects a new one.
    folders = inlined_folders(Path(function.__code__.co_filename))
    function.__qualname__ += f"_{name}_{source_checksum(folders)}"
    compiled: Any = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # neither the package nor the home folder can be written
        compiled._cache = GuardedCache(function, by_name=bool(name))
    return compiled


def array_kernel(function: Callable[..., Any], name: str = "") -> Any:
    """Like `kernel`, for a function that only reads and writes the arrays that it is given.

    It cannot create an array. In return numba counts no references, which halves a call's cost.
    """
    return kernel(function, name, _nrt=False)


def fixed_types(compiled: Any, signature: tuple[Any, ...]) -> Any:
    """Compile a kernel for one signature. From then on it raises `TypeError` on any other."""
    if not getattr(compiled, "signatures", True):  # a plain function under NUMBA_DISABLE_JIT
        compiled.compile(signature)
        compiled.disable_compile()
    return compiled


def refuse_without_jit(*arguments: Any) -> None:
    """Stand in for code that exists only when it is compiled."""
    raise RuntimeError(
        "the games run as compiled code, which NUMBA_DISABLE_JIT turns off; unset that variable, "
        "or play coin_envs.jax.CoinGame, which needs no numba"
    )


def for_each_game(program: Callable[..., Lanes | None], lanes: int = LANES) -> Any:
    """Make `program(xp, *buffers)` callable from a kernel as `program(start, stop, arrays)`.

    The program is traced while the kernel compiles: once for vectors of `lanes` games, and once for
    the single games that remain. The arrays must be C-contiguous, and nothing checks their bounds.
    `None` in the place of an array is passed on.
    If the program returns an integer for each game, the call returns the bitwise OR of them all.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return refuse_without_jit

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        start, stop, packed = arguments
        arrays = [
            None if kind == types.none else context.make_array(kind)(context, builder, value)
            for kind, value in zip(
                signature.args[2], cgutils.unpack_tuple(builder, packed), strict=True
            )
        ]
        rest = builder.sub(stop, builder.urem(builder.sub(stop, start), INDEX(lanes)))
        result = WORD(0)
        for width, low, high in ((lanes, start, rest), (1, rest, stop)):
            xp = Emitter(builder, width)
            bits = cgutils.alloca_once_value(builder, xp.lanes(0).value)
            with cgutils.for_range_slice(builder, low, high, INDEX(width)) as (game, _):
                buffers = [None if each is None else Buffer(xp, each, game) for each in arrays]
                returned = program(xp, *buffers)
                if returned is not None:
                    builder.store((Lanes(xp, builder.load(bits)) | returned).value, bits)
            for lane in range(width):
                result = builder.or_(result, Lanes(xp, builder.load(bits)).lane(lane))
        return result

    def typed(typing_context: Any, start: Any, stop: Any, arrays: Any) -> Any:
        if any(array != types.none and array.layout != "C" for array in arrays):
            return None
        return types.uint32(types.int64, types.int64, arrays), emit

    return intrinsic(typed)
