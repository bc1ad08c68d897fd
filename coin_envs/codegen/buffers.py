"""Arrays inside a kernel: load, store and look up values for several games at once."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from coin_envs.codegen.lanes import BYTE, HALF, INDEX, REAL, WORD, Emitter, Lanes, shuffle
from coin_envs.codegen.packed_params import ROW, WIDTH


def _saturate(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    """Read `value` as `count` int32, and clip each to int16. That is one instruction on x86."""
    words = builder.bitcast(value, ir.VectorType(WORD, count))
    for symbol, bound in ((">", 2**15 - 1), ("<", -(2**15))):
        bounds = words.type([bound] * count)
        words = builder.select(builder.icmp_signed(symbol, words, bounds), bounds, words)
    return builder.trunc(words, ir.VectorType(HALF, count))


def prefetch(builder: ir.IRBuilder, byte: ir.Value) -> None:
    """Ask the processor to fetch a byte's cache line. The pointer may lie beyond any array."""
    kind = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer(), WORD, WORD, WORD])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    # The three options mean: for writing, keep it in the cache, and data, not code.
    builder.call(function, [byte, WORD(1), WORD(2), WORD(1)])


class Buffer:
    """A C-contiguous array (rows, games). `buffer[row]` holds an entry for each current game.

    Entries are loaded as words; of a float32, that is its bits.
    The current games are the `xp.width` games from the index `game` on. Any further leading axes
    count as more rows.
    """

    def __init__(self, xp: Emitter, array: Any, game: ir.Value) -> None:
        self.xp, self.builder, self.game = xp, xp.builder, game
        self.data = array.data
        self.element = array.data.type.pointee
        self.shape = cgutils.unpack_tuple(xp.builder, array.shape)

    def longer_than(self, length: int) -> Lanes:
        """Return whether the first axis is longer than `length`, as a flag to branch on."""
        longer = self.builder.icmp_signed(">", self.shape[0], INDEX(length))
        return self.xp.spread(self.builder.sext(longer, WORD))

    def __getitem__(self, row: int) -> Lanes:
        lanes = Lanes(self.xp, self.builder.load(self._entries(row), align=1))
        return lanes.view(np.uint32) if self.element == REAL else lanes.resized(WORD)

    def __setitem__(self, row: int, lanes: Lanes) -> None:
        xp, lanes = self.xp, lanes.as_number(lanes.element)
        if (lanes.element, self.element) == (HALF, BYTE):  # each game's low byte, in their order
            both = self.builder.bitcast(lanes.value, ir.VectorType(BYTE, 2 * xp.width))
            order = [*range(0, 2 * xp.width, 4), *range(2, 2 * xp.width, 4)]
            value = shuffle(self.builder, both, both, order)
        else:
            value = lanes.resized(self.element).value
        # Else LLVM makes `x[i] = where(flag, y, x[i])` a masked store, which is very slow on AMD.
        self.builder.store(self.xp.fence(value), self._entries(row), align=1)

    def small_integer(self, row: int) -> Lanes:
        """Load integers of any type. Those from 0 to 127 are kept; others become 128 or more."""
        xp, builder, bits = self.xp, self.builder, self.element.width
        value = builder.load(self._entries(row), align=1)
        while bits > 16:  # twice for 64 bits, whose two halves are first clipped separately
            value, bits = _saturate(builder, value, xp.width * bits // 32), bits // 2
        return Lanes(
            xp, builder.zext(builder.bitcast(value, xp.type_of(ir.IntType(bits))), xp.type_of(WORD))
        )

    def row(self, row: int) -> Lanes:
        """Load a row of `packed_params`."""
        word, half = (
            self.builder.load(self.at(INDEX(row * ROW + first), self.xp.type_of(element)), align=4)
            for first, element in ((0, WORD), (WIDTH, HALF))
        )
        return Lanes(self.xp, word, half=half)

    def item(self, index: int) -> Lanes:
        """Load the entry at a flat index, and give it to every game."""
        return self.xp.spread(self.builder.load(self.at(INDEX(index), self.element)))

    def take(self, index: Lanes, count: int = 1) -> list[Lanes]:
        """For each game, load `count` entries (a power of two) from its own flat index on."""
        xp, builder, group = self.xp, self.builder, ir.VectorType(self.element, count)
        starts = [builder.zext(index.lane(i), INDEX) for i in range(xp.width)]
        parts = [builder.load(self.at(start, group), align=4) for start in starts]
        if xp.width == 1:
            return [Lanes(xp, builder.extract_element(parts[0], WORD(i))) for i in range(count)]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        whole, size = parts[0], count * xp.width
        return [
            Lanes(xp, shuffle(builder, whole, whole, range(i, size, count))) for i in range(count)
        ]

    def spill(self, lanes: Lanes) -> ir.Value:
        """Store a vector on the stack, and return a pointer from which to load its 32-bit words."""
        slot = cgutils.alloca_once_value(self.builder, lanes.value)
        # Add a zero that LLVM cannot see through, or it replaces the loads by slower shuffles.
        zero = self.builder.lshr(self.shape[0], INDEX(62))
        return self.builder.gep(self.builder.bitcast(slot, WORD.as_pointer()), [zero])

    def at(self, index: ir.Value, kind: ir.Type) -> ir.Value:
        """Return a pointer to a value of type `kind` at a flat index."""
        return self.builder.bitcast(self.builder.gep(self.data, [index]), kind.as_pointer())

    def flat_index(self, row: int, column: ir.Value) -> ir.Value:
        """Return the flat index of an entry."""
        return self.builder.add(self.builder.mul(INDEX(row), self.shape[-1]), column)

    def _entries(self, row: int) -> ir.Value:
        return self.at(self.flat_index(row, self.game), self.xp.type_of(self.element))
