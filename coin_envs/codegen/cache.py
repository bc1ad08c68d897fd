"""numba's disk cache, guarded so that a damaged or unwritable file costs only a compilation.

By itself numba raises on a failed write and on a damaged index, and it runs damaged machine code.
"""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _WithChecksum(caching.CompileResultCacheImpl):
    """Stores a checksum beside each compiled function."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, data = stored
        if zlib.crc32(data) != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(context, pickle.loads(data))


class GuardedCache(caching.FunctionCache):
    """The cache of one function. Creating it raises `RuntimeError` if no folder can be written."""

    _impl_class = _WithChecksum

    def __init__(self, function: Any, *, by_name: bool = False) -> None:
        super().__init__(function)
        self._by_name = by_name

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # numba also hashes a pickle of the closure, which for traced programs differs every time.
        if self._by_name:
            return signature, codegen.magic_tuple()
        return super()._index_key(signature, codegen)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled function, or `None` to have it compiled."""
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            compiled = super().load_overload(signature, context)
            # A damaged index, or two processes that save at once, can name the wrong file.
            if compiled is None or compiled.signature.args == getattr(signature, "args", signature):
                return compiled
        with suppress(OSError):
            self.flush()  # an empty index, so that the new result can be saved
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save the compiled function, if that is possible."""
        with suppress(Exception):  # a full disk, or a damaged index that cannot be replaced
            super().save_overload(signature, compiled)
