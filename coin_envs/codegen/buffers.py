"""Arrays as a kernel's program sees them: loads, stores and look-ups in vector lanes."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from coin_envs.codegen.lanes import BYTE, INDEX, WORD, Emitter, Lanes
from coin_envs.codegen.packed_params import WIDTH


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, order: Iterable[int]) -> ir.Value:
    """The entries of two vectors, side by side, in the given order."""
    order = list(order)
    return builder.shuffle_vector(a, b, ir.VectorType(WORD, len(order))(order))


class Buffer:
    """A C-contiguous array. `buffer[row]` is that row's entry for each of the current games."""

    def __init__(self, xp: Emitter, array: Any, game: ir.Value) -> None:
        self.xp, self.builder, self.game = xp, xp.builder, game
        self.data = array.data
        self.element = array.data.type.pointee
        self.shape = cgutils.unpack_tuple(xp.builder, array.shape)

    def longer_than(self, length: int) -> Lanes:
        """Whether the first axis is longer than `length`, for a branch."""
        longer = self.builder.icmp_signed(">", self.shape[0], INDEX(length))
        return self.xp.spread(self.builder.sext(longer, WORD))

    def __getitem__(self, row: int) -> Lanes:
        value = self.builder.load(self._entries(row, self.game), align=1)
        if self.element == BYTE:
            value = self.builder.zext(value, self.xp.type_of(WORD))
        return Lanes(self.xp, value)

    def __setitem__(self, row: int, lanes: Lanes) -> None:
        value = lanes.value
        if self.element == BYTE:
            value = self.builder.trunc(value, self.xp.type_of(BYTE))
        if lanes.is_flag:
            value = self.builder.neg(value)
        self.builder.store(value, self._entries(row, self.game), align=1)

    def row(self, row: int) -> Lanes:
        """The start of a row that repeats one number."""
        return Lanes(
            self.xp, self.builder.load(self.at(INDEX(row * WIDTH), self.xp.type_of(WORD)), align=4)
        )

    def item(self, index: int) -> Lanes:
        """The entry at a flat index, for every game."""
        return self.xp.spread(self.builder.load(self.at(INDEX(index), self.element)))

    def take(self, index: Lanes, count: int = 1) -> list[Lanes]:
        """For each game, the `count` entries (a power of two) from its own flat index on."""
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

    def at(self, index: ir.Value, kind: ir.Type) -> ir.Value:
        """A pointer to a `kind` at a flat index."""
        return self.builder.bitcast(self.builder.gep(self.data, [index]), kind.as_pointer())

    def flat_index(self, row: int, column: ir.Value) -> ir.Value:
        """The flat index of an entry."""
        return self.builder.add(self.builder.mul(INDEX(row), self.shape[-1]), column)

    def _entries(self, row: int, column: ir.Value) -> ir.Value:
        return self.at(self.flat_index(row, column), self.xp.type_of(self.element))
