"""Write to main memory without passing through the caches.

An ordinary store first reads its cache line from memory. A *streaming* store does not, so it can
be twice as fast for an array that the caches could not hold in any case.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from coin_envs.codegen.buffers import prefetch
from coin_envs.codegen.lanes import BYTE, INDEX, WORD
from coin_envs.codegen.processor import CACHE_LINE


def stream(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Copy `size` bytes, at least a cache line. Only whole lines of `target` can be streamed."""
    line, hint = ir.VectorType(BYTE, CACHE_LINE), builder.module.add_metadata([WORD(1)])
    head = builder.and_(builder.neg(builder.ptrtoint(target, INDEX)), INDEX(CACHE_LINE - 1))
    tail = builder.urem(builder.sub(size, head), INDEX(CACHE_LINE))
    end = builder.sub(size, tail)
    prefetch(builder, builder.gep(target, [builder.sub(size, INDEX(1))]))  # for the last bytes
    cgutils.raw_memcpy(builder, target, source, head, 1)
    with cgutils.for_range_slice(builder, head, end, INDEX(CACHE_LINE)) as (offset, _):
        to, of = (
            builder.bitcast(builder.gep(each, [offset]), line.as_pointer())
            for each in (target, source)
        )
        store = builder.store(builder.load(of, align=1), to, align=CACHE_LINE)
        store.set_metadata("nontemporal", hint)
    cgutils.raw_memcpy(builder, builder.gep(target, [end]), builder.gep(source, [end]), tail, 1)


def _typed_finish(typing_context: Any) -> Any:
    """Wait, in a kernel, until other threads can see what was streamed."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit


finish_streaming: Any = intrinsic(_typed_finish)
