"""A tracer: each operator on a `Lanes` emits one LLVM instruction.

Running the transition on `Lanes`, in place of arrays, turns its NumPy-style source into machine
code. A lane is one game's place in a vector register. The CPU plays 32 games in each vector; a
batch's last games, and each CUDA thread, use scalars. Compared with letting numba compile the
source, this keeps the arithmetic at 16 or 32 bits, where numba would widen it to 64. It also
guarantees vector instructions, and skips type inference, which is most of numba's compile time.

Widths follow NumPy: an operation on 16 and 32 bits has a result of 32 bits.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir

BYTE, HALF, WORD, INDEX = (ir.IntType(bits) for bits in (8, 16, 32, 64))
REAL = ir.FloatType()
_ONE_HIGH = int(np.float32(1).view(np.uint32)) >> 16  # the other 16 bits of 1.0 are zero


class Emitter:
    """The `xp` namespace of a kernel, which plays `width` games at a time."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.builder = builder
        self.width = width

    def type_of(self, element: ir.Type) -> ir.Type:
        """Return the type that holds one `element` for each game."""
        return element if self.width == 1 else ir.VectorType(element, self.width)

    def spread(self, scalar: ir.Value) -> "Lanes":
        """Give every game the same run-time value."""
        if self.width == 1:
            return Lanes(self, scalar)
        empty = self.type_of(scalar.type)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, WORD(0))
        return Lanes(self, self.builder.shuffle_vector(first, empty, self.type_of(WORD)(None)))

    def lanes(self, values: Any, element: ir.Type = WORD) -> "Lanes":
        """Convert a number, a word for each game, or a `Lanes` to that element type."""
        if isinstance(values, Lanes):
            return values.resized(element)
        each = [element(value) for value in np.broadcast_to(values, self.width).tolist()]
        return Lanes(self, each[0] if self.width == 1 else self.type_of(element)(each))

    def promoted(self, a: Any, b: Any) -> tuple["Lanes", "Lanes"]:
        """Convert two operands to the type of their result."""
        element = _common_element(a, b)
        return self.lanes(a, element), self.lanes(b, element)

    def where(self, flag: "Lanes", yes: Any, no: Any) -> "Lanes":
        if isinstance(no, int) and no == 0:
            yes = self.lanes(yes, _common_element(yes, no))
            return Lanes(self, flag.resized(yes.element).value) & yes
        yes, no = self.promoted(yes, no)
        parts = [flag.resized(HALF if yes.element == HALF else WORD).value, yes.value, no.value]
        if yes.element == HALF:  # x86 can select by the sign of each byte, but not of 16 bits
            parts = [self.builder.bitcast(p, ir.VectorType(BYTE, 2 * self.width)) for p in parts]
        is_set = self.builder.icmp_signed("<", parts[0], parts[0].type(None))
        chosen = self.builder.bitcast(self.builder.select(is_set, *parts[1:]), yes.value.type)
        return Lanes(self, chosen, yes.is_flag and no.is_flag)

    def minimum(self, a: "Lanes", b: Any) -> "Lanes":
        return self._first_if("<", a, b)

    def maximum(self, a: "Lanes", b: Any) -> "Lanes":
        return self._first_if(">", a, b)

    def compare(self, symbol: str, a: "Lanes", b: Any) -> "Lanes":
        """Compare unsigned integers. The flag is all ones or all zeros, and as wide as they are."""
        builder, (x, y) = self.builder, self.promoted(a, b)
        mask = builder.sext(builder.icmp_unsigned(symbol, x.value, y.value), x.value.type)
        # Without the fence LLVM shrinks flags to single bits again, and a processor without mask
        # registers packs and unpacks them at every use.
        return Lanes(self, self.fence(mask), is_flag=True)

    def fence(self, value: ir.Value) -> ir.Value:
        """Hide from LLVM's optimizer where a vector comes from. This costs no instruction."""
        if self.width == 1:
            return value
        builder, bits = self.builder, getattr(value.type.element, "width", 32)
        reals = ir.VectorType(REAL, value.type.count * bits // 32)
        fence = builder.module.declare_intrinsic(
            f"llvm.arithmetic.fence.v{reals.count}f32", fnty=ir.FunctionType(reals, [reals])
        )
        return builder.bitcast(builder.call(fence, [builder.bitcast(value, reals)]), value.type)

    def _first_if(self, symbol: str, a: "Lanes", b: Any) -> "Lanes":
        x, y = (each.value for each in self.promoted(a, b))
        return Lanes(self, self.builder.select(self.builder.icmp_unsigned(symbol, x, y), x, y))


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, order: Iterable[int]) -> ir.Value:
    """Join two vectors end to end, and return their entries at the indices in `order`."""
    order = list(order)
    return builder.shuffle_vector(a, b, ir.VectorType(WORD, len(order))(order))


def _pair_up(xp: Emitter, words: ir.Value) -> ir.Value:
    """Cut words to 16 bits, so that games i and i + width / 2 share the place of one word.

    The order is then 0, 16, 1, 17, ... Keeping the natural order would move data across the
    register at every conversion, which is several times as slow.
    """
    builder, count = xp.builder, xp.width // 2
    low, high = (shuffle(builder, words, words, range(i, i + count)) for i in (0, count))
    low, high = (
        builder.and_(low, low.type([0xFFFF] * count)),
        builder.shl(high, low.type([16] * count)),
    )
    return builder.bitcast(builder.or_(low, high), xp.type_of(HALF))


def _split(xp: Emitter, halves: ir.Value, signed: bool) -> ir.Value:
    """Invert `_pair_up`."""
    builder, count = xp.builder, xp.width // 2
    pairs = builder.bitcast(halves, ir.VectorType(WORD, count))
    sixteen, down = pairs.type([16] * count), builder.ashr if signed else builder.lshr
    low, high = down(builder.shl(pairs, sixteen), sixteen), down(pairs, sixteen)
    return shuffle(builder, low, high, range(xp.width))


def _common_element(a: Any, b: Any) -> ir.Type:
    """Numbers take the wider type. Flags lose nothing by being cut, so they take the narrower."""
    traced = [each for each in (a, b) if isinstance(each, Lanes)]
    elements = [each.element for each in traced]
    if REAL in elements:
        return REAL
    if len(traced) == 2 and a.is_flag and b.is_flag:
        return HALF if HALF in elements else WORD
    small = all(each < 2**16 for each in (a, b) if not isinstance(each, Lanes))
    return HALF if small and elements and WORD not in elements else WORD


def _operator(
    name: str, real_name: str = "", flag_name: str = ""
) -> Callable[["Lanes", Any], "Lanes"]:
    def apply(self: "Lanes", other: Any) -> "Lanes":
        if self.element == REAL and other.is_flag:
            other = ((other & _ONE_HIGH).resized(WORD) << 16).view(np.float32)
        a, b = self.xp.promoted(self, other)
        chosen = real_name if a.element == REAL else (b.is_flag and flag_name) or name
        result = getattr(self.xp.builder, chosen)(a.value, b.value)
        return Lanes(self.xp, result, a.is_flag and b.is_flag)

    return apply


def _comparison(symbol: str) -> Any:
    return lambda self, other: self.xp.compare(symbol, self, other)


class Lanes:
    """An unsigned integer, a flag or a float32 for each of the games that an `Emitter` plays.

    Attributes:
        value: The LLVM vector, or scalar.
        element: The LLVM type of one game's value.
        is_flag: Whether it is a truth value, held as all ones or all zeros.
        half: The same value in 16 bits, if that is at hand without a conversion.
    """

    def __init__(
        self, xp: Emitter, value: ir.Value, is_flag: bool = False, half: ir.Value | None = None
    ) -> None:
        self.xp, self.value, self.is_flag, self.half = xp, value, is_flag, half
        self.element = value.type if xp.width == 1 else value.type.element

    # A set flag is all ones, which is -1, so adding a flag subtracts its bits.
    __add__, __sub__ = _operator("add", "fadd", "sub"), _operator("sub", "fsub", "add")
    __mul__ = _operator("mul", "fmul")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")
    __lt__, __ge__ = _comparison("<"), _comparison(">=")

    def __invert__(self) -> "Lanes":
        return Lanes(self.xp, (self ^ (2**self.element.width - 1)).value, self.is_flag)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's values are not known while it compiles; use where or branch")

    def resized(self, element: ir.Type) -> "Lanes":
        """Cut or extend the integers to another width."""
        xp, builder, kind = self.xp, self.xp.builder, self.xp.type_of(element)
        if element == self.element:
            return self
        if element == HALF:
            half = _pair_up(xp, self.resized(WORD).value) if self.half is None else self.half
            return Lanes(xp, half, self.is_flag)
        if self.element == HALF:
            return Lanes(xp, _split(xp, self.value, self.is_flag), self.is_flag).resized(element)
        extend = builder.sext if self.is_flag else builder.zext
        convert = builder.trunc if element.width < self.element.width else extend
        return Lanes(xp, convert(self.value, kind), self.is_flag)

    def with_bits(self, bits: int) -> "Lanes":
        """Do the work of `narrow` and `widen`. Scalars stay at 32 bits, which is faster."""
        return self.resized(ir.IntType(bits)) if self.xp.width > 1 else self

    def view(self, dtype: type) -> "Lanes":
        """Read the same 32 bits as float32 or uint32."""
        kind = self.xp.type_of(REAL if dtype is np.float32 else WORD)
        return Lanes(self.xp, self.xp.builder.bitcast(self.value, kind))

    def astype(self, dtype: type[np.bool_]) -> "Lanes":
        """Mark integers that are all ones or all zeros as flags."""
        return Lanes(self.xp, self.value, True, self.half)

    def lane(self, index: int) -> ir.Value:
        """Return one game's value."""
        if self.xp.width == 1:
            return self.value
        words = self.resized(WORD) if index and self.element == HALF else self
        return self.xp.builder.extract_element(words.value, WORD(index))

    def branch(self, yes: Callable[[], Any], no: Callable[[], Any] = lambda: None) -> Any:
        """Jump on this flag, which all games share. Both sides give `Lanes`, several, or `None`."""
        builder, sides = self.xp.builder, []
        with builder.if_else(builder.icmp_unsigned("!=", self.lane(0), self.element(0))) as blocks:
            for block, side in zip(blocks, (yes, no), strict=True):
                with block:
                    sides.append((side(), builder.block))
        (first, first_block), (second, second_block) = sides

        def merge(a: Lanes, b: Lanes) -> Lanes:
            element = _common_element(a, b)
            phi = builder.phi(self.xp.type_of(element))
            for each, block in ((a, first_block), (b, second_block)):
                with builder.goto_block(block):
                    phi.add_incoming(each.resized(element).value, block)
            return Lanes(self.xp, phi, a.is_flag)

        if isinstance(first, Lanes):
            return merge(first, second)
        return first and [merge(a, b) for a, b in zip(first, second, strict=True)]
