"""A tracer: each operator on a `Lanes` emits one LLVM instruction.

Running the transition on `Lanes`, in place of arrays, turns its NumPy-style source into machine
code. A lane is one game's place in a vector register. The CPU plays 16 or 32 games in a vector; a
batch's last games, and each CUDA thread, use scalars. Compared with letting numba compile the
source, this keeps the arithmetic at 16 or 32 bits, where numba would widen it to 64. It also
guarantees vector instructions, and skips type inference, which is most of numba's compile time.

Each operator gives what NumPy gives on uint32, bool and float32 arrays, or raises `TypeError` while
the kernel compiles. An operation on 16 and 32 bits has a result of 32 bits.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeGuard

import numpy as np
from llvmlite import ir
from numba.core import cgutils

BYTE, HALF, WORD, INDEX = (ir.IntType(bits) for bits in (8, 16, 32, 64))
REAL = ir.FloatType()
_ONE_HIGH = int(np.float32(1).view(np.uint32)) >> 16  # the other 16 bits of 1.0 are zero
_REAL_INSTRUCTIONS = {"+": "fadd", "-": "fsub", "*": "fmul"}
_INSTRUCTIONS = {
    **{"+": "add", "-": "sub", "*": "mul", "<<": "shl", ">>": "lshr"},
    **{"&": "and_", "|": "or_", "^": "xor"},
}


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

    def operand(self, value: Any) -> "Lanes | int":
        """Return `value` as `Lanes`, or as an `int` that fits in a word. Refuse anything else."""
        if isinstance(value, Lanes):
            return value
        if isinstance(value, bool | np.bool_):
            return self.lanes(2**32 - 1 if value else 0).as_flag()
        if isinstance(value, int | np.uint32) and 0 <= value < 2**32:
            return int(value)
        raise TypeError(f"a kernel's constants must be integers from 0 to 2**32 - 1, got {value!r}")

    def promoted(self, a: Any, b: Any) -> tuple["Lanes", "Lanes"]:
        """Convert two operands to the type of their result. Beside a number, a flag is 0 or 1."""
        a, b = self.operand(a), self.operand(b)
        element, flags = _common_element(a, b), _is_flag(a) and _is_flag(b)
        x, y = (
            each.as_number(element) if _is_flag(each) and not flags else self.lanes(each, element)
            for each in (a, b)
        )
        return x, y

    def where(self, flag: "Lanes | np.bool_", yes: Any, no: Any) -> "Lanes":
        if isinstance(flag, np.bool_):
            return self.promoted(yes, no)[0 if flag else 1]
        flag, is_zero = flag if flag.is_flag else flag != 0, type(no) is int and no == 0
        yes, no = self.promoted(yes, no)
        mask = flag.resized(HALF if yes.element == HALF else WORD).value
        if is_zero and yes.element != REAL:
            return Lanes(self, self.builder.and_(mask, yes.value))
        parts = [mask, yes.value, no.value]
        if yes.element == HALF:  # x86 can select by the sign of each byte, but not of 16 bits
            parts = [self.builder.bitcast(p, ir.VectorType(BYTE, 2 * self.width)) for p in parts]
        is_set = self.builder.icmp_signed("<", parts[0], parts[0].type(None))
        chosen = self.builder.bitcast(self.builder.select(is_set, *parts[1:]), yes.value.type)
        return Lanes(self, chosen, yes.is_flag)

    def minimum(self, a: Any, b: Any) -> "Lanes":
        return self._first_if("<", a, b)

    def maximum(self, a: Any, b: Any) -> "Lanes":
        return self._first_if(">", a, b)

    def compare(self, symbol: str, a: "Lanes", b: Any) -> "Lanes":
        """Compare unsigned integers. The flag is all ones or all zeros, and as wide as they are."""
        builder, (x, y) = self.builder, self._integers(symbol, a, b)
        mask = builder.sext(builder.icmp_unsigned(symbol, x.value, y.value), x.value.type)
        # Without the fence LLVM shrinks flags to single bits again, and a processor without mask
        # registers packs and unpacks them at every use.
        return Lanes(self, self.fence(mask), is_flag=True)

    def apply(self, symbol: str, a: Any, b: Any) -> "Lanes":
        """Emit an arithmetic or bitwise operator."""
        builder, a, b = self.builder, self.operand(a), self.operand(b)
        element = _common_element(a, b)
        if element == REAL and symbol in _REAL_INSTRUCTIONS:
            x, y = self.promoted(a, b)
            return Lanes(self, getattr(builder, _REAL_INSTRUCTIONS[symbol])(x.value, y.value))
        has_word = any(isinstance(each, Lanes) and not each.is_flag for each in (a, b))
        if not has_word and not (_is_flag(a) and _is_flag(b) and symbol in "&|^"):
            # NumPy's result would be a bool or a signed integer.
            raise TypeError(f"a flag needs a word on the other side of {symbol}; or use where")
        if _is_flag(b) and symbol in "+-":
            # A set flag is all ones, which is -1, so the opposite operation adds or subtracts 1.
            x, y = self.lanes(a, element), self.lanes(b, element)
            return Lanes(self, (builder.sub if symbol == "+" else builder.add)(x.value, y.value))
        x, y = self._integers(symbol, a, b)
        result = getattr(builder, _INSTRUCTIONS[symbol])(x.value, y.value)
        if symbol in ("<<", ">>") and not (isinstance(b, int) and b < element.width):
            # LLVM leaves a shift by the whole width or more undefined, and NumPy gives 0.
            fits = builder.icmp_unsigned("<", y.value, self.lanes(element.width, element).value)
            result = builder.select(fits, result, result.type(None))
        return Lanes(self, result, x.is_flag)

    def loop(self, count: "Lanes", body: Callable[..., Any], words: list["Lanes"]) -> list["Lanes"]:
        """Do `words = body(i, words)` for each i below the largest `count` of the games."""
        builder, most = self.builder, count.as_number(WORD).value
        if self.width > 1:
            name, kind = f"llvm.vector.reduce.umax.v{self.width}i32", [most.type]
            largest = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(WORD, kind))
            most = builder.call(largest, [most])
        slots = [cgutils.alloca_once_value(builder, each.as_number(WORD).value) for each in words]
        with cgutils.for_range(builder, most) as loop:
            before = [Lanes(self, builder.load(slot)) for slot in slots]
            for slot, each in zip(slots, body(self.spread(loop.index), before), strict=True):
                builder.store(each.as_number(WORD).value, slot)
        return [Lanes(self, builder.load(slot)) for slot in slots]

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

    def _first_if(self, symbol: str, a: Any, b: Any) -> "Lanes":
        x, y = self._integers("minimum or maximum", a, b)
        is_first = self.builder.icmp_unsigned(symbol, x.value, y.value)
        return Lanes(self, self.builder.select(is_first, x.value, y.value), x.is_flag)

    def _integers(self, operation: str, a: Any, b: Any) -> tuple["Lanes", "Lanes"]:
        x, y = self.promoted(a, b)
        if x.element == REAL:
            raise TypeError(f"a kernel has no {operation} for floats")
        return x, y


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, order: Iterable[int]) -> ir.Value:
    """Join two vectors end to end, and return their entries at the indices in `order`."""
    order = list(order)
    return builder.shuffle_vector(a, b, ir.VectorType(WORD, len(order))(order))


def _pair_up(xp: Emitter, words: ir.Value) -> ir.Value:
    """Cut words to 16 bits, so that games i and i + width / 2 share the place of one word.

    For 32 games, the order is then 0, 16, 1, 17, ... Keeping the natural order would move data
    across the register at every conversion, which is several times as slow.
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


def _is_flag(value: Any) -> TypeGuard["Lanes"]:
    return isinstance(value, Lanes) and value.is_flag


def _common_element(a: Any, b: Any) -> ir.Type:
    """Numbers take the wider type. Flags lose nothing by being cut, so they take the narrower."""
    traced = [each for each in (a, b) if isinstance(each, Lanes)]
    elements = [each.element for each in traced]
    if REAL in elements:
        if len(traced) < 2 or not all(each.is_flag or each.element == REAL for each in traced):
            raise TypeError("in a kernel, a float goes only with another float or with a flag")
        return REAL
    if _is_flag(a) and _is_flag(b):
        return HALF if HALF in elements else WORD
    small = all(each < 2**16 for each in (a, b) if not isinstance(each, Lanes))
    return HALF if small and elements and WORD not in elements else WORD


def _operator(symbol: str) -> tuple[Any, Any]:
    """Return the methods for `lanes <symbol> other` and for `other <symbol> lanes`."""
    return (
        lambda self, other: self.xp.apply(symbol, self, other),
        lambda self, other: self.xp.apply(symbol, other, self),
    )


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

    __array_ufunc__ = None  # so that a NumPy scalar on the left calls the methods below
    (__add__, __radd__), (__sub__, __rsub__) = _operator("+"), _operator("-")
    (__mul__, __rmul__), (__and__, __rand__) = _operator("*"), _operator("&")
    (__or__, __ror__), (__xor__, __rxor__) = _operator("|"), _operator("^")
    (__lshift__, __rlshift__), (__rshift__, __rrshift__) = _operator("<<"), _operator(">>")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, ("==", "!=", "<", "<=", ">", ">=")
    )

    def __invert__(self) -> "Lanes":
        if self.element == REAL:
            raise TypeError("a kernel has no ~ for floats")
        ones = self.xp.lanes(2**self.element.width - 1, self.element)
        return Lanes(self.xp, self.xp.builder.xor(self.value, ones.value), self.is_flag)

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
        if self.is_flag or self.element not in (WORD, REAL):
            raise TypeError("only a value of 32 bits can be viewed as another type")
        kind = self.xp.type_of(REAL if dtype is np.float32 else WORD)
        return Lanes(self.xp, self.xp.builder.bitcast(self.value, kind))

    def as_flag(self) -> "Lanes":
        """Mark integers that are all ones or all zeros as flags. `where` reads only the top bit."""
        return Lanes(self.xp, self.value, True, self.half)

    def as_number(self, element: ir.Type) -> "Lanes":
        """Convert to that element type, and turn a flag into 0 or 1."""
        if not self.is_flag:
            return self.resized(element)
        bits = Lanes(self.xp, self.value)  # masked at their own width, before any widening
        if element == REAL:
            return ((bits & _ONE_HIGH).resized(WORD) << 16).view(np.float32)
        return (bits & 1).resized(element)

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
            element, flags = _common_element(a, b), a.is_flag and b.is_flag
            phi = builder.phi(a.xp.type_of(element))
            for each, block in ((a, first_block), (b, second_block)):
                with builder.goto_block(block):
                    converted = each.resized(element) if flags else each.as_number(element)
                    phi.add_incoming(converted.value, block)
            return Lanes(a.xp, phi, flags)

        if isinstance(first, Lanes):
            return merge(first, second)
        return first and [merge(a, b) for a, b in zip(first, second, strict=True)]
