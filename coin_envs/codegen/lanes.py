"""Values that write LLVM code when computed with, so that NumPy-style source becomes a kernel.

Running the transition on `Lanes` emits one instruction for each operator, on a vector that holds
one value for each of several games (or on a scalar, for a batch's last games and for CUDA). This
keeps arithmetic at 32 bits, where numba would widen it to 64, makes vector instructions certain
rather than the optimizer's choice, and spares numba's type inference, which dominates compiling.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

BYTE, WORD, INDEX, REAL = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()


class Emitter:
    """The `xp` namespace for `width` games at a time."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.builder = builder
        self.width = width

    def type_of(self, element: ir.Type) -> ir.Type:
        """The type that holds one `element` for each game."""
        return element if self.width == 1 else ir.VectorType(element, self.width)

    def spread(self, scalar: ir.Value) -> "Lanes":
        """The same run-time value for every game."""
        if self.width == 1:
            return Lanes(self, scalar)
        empty = self.type_of(scalar.type)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, WORD(0))
        return Lanes(self, self.builder.shuffle_vector(first, empty, self.type_of(WORD)(None)))

    def constant(self, values: Any, element: ir.Type = WORD) -> "Lanes":
        """A number, or one for each game. `Lanes` pass through."""
        if isinstance(values, Lanes):
            return values
        each = [element(value) for value in np.broadcast_to(values, self.width).tolist()]
        return Lanes(self, each[0] if self.width == 1 else self.type_of(element)(each))

    def where(self, flag: "Lanes", yes: Any, no: Any) -> "Lanes":
        if isinstance(no, int) and no == 0:
            return Lanes(self, flag.value) & yes
        return self._select(
            self.builder.icmp_signed("<", flag.value, flag.value.type(None)), yes, no
        )

    def minimum(self, a: "Lanes", b: Any) -> "Lanes":
        return self._select(self.compare("<", a, b), a, b)

    def maximum(self, a: "Lanes", b: Any) -> "Lanes":
        return self._select(self.compare("<", a, b), b, a)

    def compare(self, symbol: str, a: "Lanes", b: Any) -> ir.Value:
        """One bit for each game."""
        return self.builder.icmp_unsigned(symbol, a.value, self.constant(b).value)

    def flag(self, bits: ir.Value) -> "Lanes":
        """Bits as a flag: a word of all ones or all zeros."""
        mask = Lanes(self, self.builder.sext(bits, self.type_of(WORD)))
        if self.width > 1:
            # The fence costs nothing. Without it LLVM narrows masks to bits again, and a
            # processor without mask registers packs and unpacks them at every use.
            real = mask.view(np.float32)
            fence = self.builder.module.declare_intrinsic(
                f"llvm.arithmetic.fence.v{self.width}f32",
                fnty=ir.FunctionType(real.value.type, [real.value.type]),
            )
            mask = Lanes(self, self.builder.call(fence, [real.value])).view(np.uint32)
        return Lanes(self, mask.value, is_flag=True)

    def _select(self, bits: ir.Value, yes: Any, no: Any) -> "Lanes":
        like = next((value for value in (yes, no) if isinstance(value, Lanes)), self.constant(0))
        values = (self.constant(value, like.element).value for value in (yes, no))
        return Lanes(self, self.builder.select(bits, *values), like.is_flag)


def _operator(name: str, real_name: str = "") -> Callable[["Lanes", Any], "Lanes"]:
    def apply(self: "Lanes", other: Any) -> "Lanes":
        other = self.xp.constant(other, self.element)
        if name == "mul" and other.is_flag:
            one = int(np.float32(1).view(np.uint32))
            other = self.xp.where(other, one, 0).view(np.float32)
        emit = getattr(self.xp.builder, real_name if self.element == REAL else name)
        return Lanes(self.xp, emit(self.value, other.value), self.is_flag)

    return apply


def _comparison(symbol: str) -> Any:
    return lambda self, other: self.xp.flag(self.xp.compare(symbol, self, other))


class Lanes:
    """A uint32, bool or float32 for each of the games that an `Emitter` handles at once."""

    def __init__(self, xp: Emitter, value: ir.Value, is_flag: bool = False) -> None:
        self.xp = xp
        self.value = value
        self.is_flag = is_flag
        self.element = value.type if xp.width == 1 else value.type.element

    __add__, __sub__ = _operator("add", "fadd"), _operator("sub", "fsub")
    __mul__ = _operator("mul", "fmul")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")
    __lt__, __ge__ = _comparison("<"), _comparison(">=")

    def __invert__(self) -> "Lanes":
        return self ^ (2**32 - 1)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's values are not known while it compiles; use where or branch")

    def view(self, dtype: type) -> "Lanes":
        """The same bits as float32 or uint32."""
        kind = self.xp.type_of(REAL if dtype is np.float32 else WORD)
        return Lanes(self.xp, self.xp.builder.bitcast(self.value, kind))

    def astype(self, dtype: type[np.bool_]) -> "Lanes":
        """A word of all ones or all zeros as a flag."""
        return Lanes(self.xp, self.value, is_flag=True)

    def lane(self, index: int) -> ir.Value:
        """One game's value."""
        if self.xp.width == 1:
            return self.value
        return self.xp.builder.extract_element(self.value, WORD(index))

    def branch(self, yes: Callable[[], Any], no: Callable[[], Any] = lambda: None) -> Any:
        """Jump on this flag, which all games share. Both sides give `Lanes`, several, or `None`."""
        builder, sides = self.xp.builder, []
        with builder.if_else(builder.icmp_unsigned("!=", self.lane(0), WORD(0))) as blocks:
            for block, side in zip(blocks, (yes, no), strict=True):
                with block:
                    sides.append((side(), builder.block))
        (first, first_block), (second, second_block) = sides

        def merge(a: Lanes, b: Lanes) -> Lanes:
            phi = builder.phi(a.value.type)
            phi.add_incoming(a.value, first_block)
            phi.add_incoming(b.value, second_block)
            return Lanes(self.xp, phi, a.is_flag)

        if isinstance(first, Lanes):
            return merge(first, second)
        return first and [merge(a, b) for a, b in zip(first, second, strict=True)]
