"""How the CPU writes the windows of rooms. What they show is in `core/room/windows.py`.

Looking up a window cell by cell would take several times as long as the step itself. But whatever
the heading, a window covers 11 consecutive cells in each of 11 rows of the room. Such a *line* is
22 consecutive bits of the board, which one load fetches. Each row of the window then comes from a
few vector instructions, with a cell in each lane.
"""

import itertools
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import ndarray as Array

from coin_envs.codegen.compiling import kernel
from coin_envs.codegen.lanes import BYTE, INDEX, REAL, WORD, Emitter, Lanes, shuffle
from coin_envs.codegen.packed_params import aligned_empty
from coin_envs.core.room.boards import Player, unpack_players, word_count
from coin_envs.core.room.rules import PLANES, WINDOW, RoomRules
from coin_envs.core.room.windows import OUTSIDE, offsets_of, planes_of

_LANES = 16  # in a vector that holds a row of a window, or its lines; the last five are not used
_BLOCK = 32  # games whose boards are copied at once
_LINE = 64  # bytes in a cache line
_SPAN = 64  # the rows or the columns between two players, from -31 to 31, are taken modulo this
_LOW_BITS = 0x01010101  # the lowest bit of each byte of a word
# Each format has a kernel: the view, whether it has channels last, and whether it has floats.
_FORMS = list(itertools.product(PLANES, (True, False), (False, True)))


@lru_cache(maxsize=64)
def window_writer(rules: RoomRules) -> Callable[[int, int, np.ndarray, np.ndarray], None]:
    """Return `write(start, stop, boards, obs)`, which writes the observations of those games.

    `boards` is uint32 (rows, N), whose first rows are the words of the boards. `obs` is bytes. It
    has a row for each player, or a single row in which each game's two observations follow each
    other. Both must be C-contiguous, and nothing checks their sizes.
    """
    form = _FORMS.index((rules.obs_view, rules.obs_layout == "hwc", rules.obs_dtype == "float32"))
    table = _line_table(rules.grid_size, rules.obs_view)
    return partial(_kernel_for(form), table, rules.grid_size[1], word_count(rules))


def _lines_of(view: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the window of each heading into its lines.

    Returns:
        Whether the lines are the window's columns and not its rows, bool (4,); the offset of each
        line's leftmost cell from the player, (4, 11, 2); and the place of each cell of the window
        in its line, (4, 11, 11).
    """
    offsets = offsets_of(view)
    upright = offsets[:, 0, 0, 0] != offsets[:, 0, 1, 0]
    leftmost = np.where(upright[:, None, None], offsets.min(axis=1), offsets.min(axis=2))
    return upright, leftmost, offsets[..., 1] - leftmost[:, :1, 1:]


def _line_table(grid_size: tuple[int, int], view: str) -> np.ndarray:
    """Return an entry for each line of each window: uint32 (cells * 4, 16), as in `cells_of`.

    Bits 0 to 21 are `OUTSIDE` for each of the line's cells that is outside the room. Bits 22 and 23
    are the place of its first cell in a byte of the board. The top byte is the signed distance to
    that byte from the one that holds the player's cell.
    """
    rows, columns = grid_size
    cell = np.arange(rows * columns)[:, None, None]
    down, right = np.moveaxis(_lines_of(view)[1], -1, 0)
    row, column = cell // columns + down, cell % columns + right
    in_room = (row >= 0) & (row < rows)
    first = np.where(in_room, row * columns + column, cell)
    entries = ((first & 3) << 22) | ((((first >> 2) - (cell >> 2)) & 0xFF) << 24)
    for k in range(WINDOW):
        inside = in_room & (column + k >= 0) & (column + k < columns)
        entries |= np.where(inside, 0, OUTSIDE << 2 * k)
    table = aligned_empty((4 * rows * columns, _LANES), np.dtype(np.uint32))
    table[:] = _padded(entries).reshape(table.shape)
    return table


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, [(0, 0), (0, 0), (0, _LANES - WINDOW)])


def _places(view: str) -> np.ndarray:
    """Return 11 i + j for the cell (i, j) of a window, by heading and offset: (4, 64, 64).

    An offset outside the window has the player's own place.
    """
    offsets, places = offsets_of(view).reshape(4, -1, 2), np.zeros((4, _SPAN, _SPAN), int)
    for table, (down, right) in zip(places, offsets.transpose(0, 2, 1), strict=True):
        table[:] = np.argmax((down == 0) & (right == 0))
        table[down, right] = np.arange(WINDOW**2)
    return places


class _Painter:
    """Emits the code that writes windows in one of `_FORMS`. Its arrays are LLVM pointers."""

    def __init__(self, builder: ir.IRBuilder, form: tuple[str, bool, bool]) -> None:
        self.builder, self.one, self.row = builder, Emitter(builder, 1), Emitter(builder, _LANES)
        self.view, self.channels_last, floats = form
        self.planes, self.element = PLANES[self.view], REAL if floats else BYTE

    def fetch_lines(self, board: ir.Value, entries: ir.Value, cell: Lanes) -> Lanes:
        """Return the lines of the player on `cell`, given its row of the `_line_table`."""
        builder = self.builder
        middle = self.in_register(
            self.at(board, (cell >> 2) + 4, BYTE)
        )  # the coins begin at byte 4
        loaded, entries = self.row.lanes(0).value, self.in_register(entries)
        for k in range(WINDOW):
            distance = builder.load(self.at(entries, 4 * k + 3, BYTE))
            line = builder.bitcast(builder.gep(middle, [distance]), WORD.as_pointer())
            loaded = builder.insert_element(loaded, builder.load(line, align=1), WORD(k))
        entry = self.load(self.row, entries, 0)
        return (Lanes(self.row, loaded) >> ((entry >> 21) & 6)) | entry

    def paint_things(self, target: ir.Value, viewer: int, heading: Lanes, lines: Lanes) -> None:
        """Write a whole window, with the coins and the outside but no players."""
        row, things = self.row, planes_of(self.view).things[viewer]
        upright, _, places = _lines_of(self.view)
        # Bit c of byte p of the palette says whether plane p shows the content c.
        palette = sum((int(things[c]) >> p & 1) << (8 * p + c) for p, c in np.ndindex(4, 4))
        shifts = self.at(self.constant(2 * _padded(places)), heading * (WINDOW * _LANES))
        # In an upright window lane j reads line j. In the others all lanes of row i read line i.
        is_upright = row.spread(self.look_up(-upright.astype(np.uint32), heading).value)
        own_line = lines & is_upright
        shared_lines = cgutils.alloca_once_value(self.builder, (lines & ~is_upright).value)
        shifts, shared_lines, target = map(self.in_register, (shifts, shared_lines, target))
        # Twelve cells of four bytes take fewer stores than eleven. The next row covers the twelfth.
        spare = self.channels_last and self.planes == 4 and self.element == BYTE
        for i in range(WINDOW):
            line = own_line | row.spread(self.load(self.one, shared_lines, i).value)
            content = (line >> self.load(row, shifts, i * _LANES)) & 3
            cells = (row.lanes(palette) >> content) & _LOW_BITS
            self.store(target, i * WINDOW, WINDOW + (spare and i < WINDOW - 1), cells, 4)
            self.prefetch(target, i)

    def paint_players(self, target: ir.Value, viewer: int, players: tuple[Player, Player]) -> None:
        """Write the players' cells. The viewer's comes last, to cover an other out of view."""
        me, other, planes = players[viewer], players[1 - viewer], planes_of(self.view)
        own = me.heading * _SPAN**2
        down, right = ((b - a) & (_SPAN - 1) for a, b in zip(me[:2], other[:2], strict=True))
        for offset, table, index in (
            (own + down * _SPAN + right, planes.other, (me.heading - other.heading) & 3),
            (own, planes.me, players[0].took * 4 + players[1].took),
        ):
            octets = (table[viewer].reshape(-1, 1) >> np.arange(16)).astype(np.uint8) & 1
            cell = self.load(Emitter(self.builder, 4), self.constant(octets.view("u4")), index * 4)
            self.store(target, self.look_up(_places(self.view), offset), 1, cell, self.planes)

    def store(self, target: ir.Value, place: Any, cells: int, words: Lanes, given: int) -> None:
        """Store consecutive cells of a window, in its layout and dtype.

        `words` holds a byte for each of the first `given` planes of each cell. The rest are zero.
        """
        builder, count = self.builder, 4 * words.xp.width
        values = builder.bitcast(words.value, ir.VectorType(BYTE, count))
        if self.element == REAL:
            values = builder.uitofp(values, ir.VectorType(REAL, count))
        order = np.full((cells, self.planes), count)
        order[:, :given] = np.arange(cells * given).reshape(cells, given)
        if self.channels_last:
            runs = [(place * self.planes, order.ravel())]
        else:
            runs = [(place + plane * WINDOW**2, run) for plane, run in enumerate(order.T)]
        for index, run in runs:
            vector = shuffle(builder, values, values.type(None), run.tolist())
            first = self.at(target, index, self.element)
            builder.store(vector, builder.bitcast(first, vector.type.as_pointer()), align=1)

    def prefetch(self, target: ir.Value, i: int) -> None:
        """Ask for the memory of row `i` of a later window, which halves the time of large ones."""
        size = WINDOW * self.planes * (4 if self.element == REAL else 1)
        kind = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer(), WORD, WORD, WORD])
        prefetch = self.builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for line in range(i * size, (i + 1) * size, _LINE):
            ahead = self.at(target, line + max(WINDOW * size, 2048), BYTE)
            # The three options mean: to read, into the second-level cache, data and not code.
            self.builder.call(prefetch, [ahead, WORD(0), WORD(2), WORD(1)])

    def in_register(self, pointer: ir.Value) -> ir.Value:
        """Hide from LLVM how a pointer was computed. Else it repeats that work at every use."""
        kind = ir.FunctionType(pointer.type, [pointer.type])
        return self.builder.asm(kind, "", "=r,0", [pointer], side_effect=False)

    def constant(self, table: np.ndarray) -> ir.Value:
        """Put a table of words into the kernel's code."""
        words = ir.ArrayType(WORD, table.size)(table.ravel().tolist())
        stored = cgutils.global_constant(self.builder, "window_table", words)
        stored.align = _LINE
        return stored

    def look_up(self, table: np.ndarray, index: Lanes) -> Lanes:
        """Load the entry of a constant table at a flat index."""
        return self.load(self.one, self.constant(table), index)

    def load(self, xp: Emitter, words: ir.Value, index: Any) -> Lanes:
        """Load `xp.width` consecutive words."""
        pointer = self.builder.bitcast(self.at(words, index), xp.type_of(WORD).as_pointer())
        return Lanes(xp, self.builder.load(pointer, align=4))

    def at(self, array: ir.Value, index: Any, element: ir.Type = WORD) -> ir.Value:
        """Return a pointer to an entry of an array of `element`. The index may be a number."""
        first = self.builder.bitcast(array, element.as_pointer())
        return self.builder.gep(first, [self.one.lanes(index, INDEX).value])


@intrinsic(prefer_literal=True)
def _paint_game(typing_context: Any, form: Any, arrays: Any, numbers: Any) -> Any:
    """Write both windows of one game, from a kernel. `form` must be a constant."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        paint = _Painter(builder, _FORMS[form.literal_value])
        boards, table, obs = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        )
        *sizes, board_index, red_index, blue_index = cgutils.unpack_tuple(builder, arguments[2])
        columns, cells = (Lanes(paint.one, size).resized(WORD) for size in sizes)
        board = builder.gep(boards, [board_index])
        players = unpack_players(paint.load(paint.one, board, 0))
        for viewer, (me, index) in enumerate(zip(players, (red_index, blue_index), strict=True)):
            # A board from a damaged file must not lead outside the table.
            cell = paint.one.minimum(me.row * columns + me.column, cells - 1)
            entries = paint.at(table, (cell * 4 + me.heading) * _LANES)
            target = builder.gep(obs, [index])
            paint.paint_things(target, viewer, me.heading, paint.fetch_lines(board, entries, cell))
            paint.paint_players(target, viewer, players)

    return types.void(form, arrays, numbers), emit


@cache
def _kernel_for(form: int) -> Any:
    """Return the kernel for one of `_FORMS`. It serves rooms of every size."""
    view, _, floats = _FORMS[form]
    size = PLANES[view] * WINDOW**2 * (4 if floats else 1)

    def write(
        table: Array, columns: int, words: int, start: int, stop: int, boards: Array, obs: Array
    ) -> None:
        # Copy a block of boards so that each one's words lie together. A line may end a few bytes
        # after its board, so there is room for one more.
        block = np.empty((_BLOCK + 1, words), np.uint32)
        arrays, cells = (block, table, obs), len(table) // 4
        to_blue, to_next = (size, 2 * size) if len(obs) == 1 else (obs.shape[1], size)
        for first in range(start, stop, _BLOCK):
            count = min(_BLOCK, stop - first)
            for word in range(words):
                for game in range(count):
                    block[game, word] = boards[word, np.uint64(first + game)]
            for game in range(count):
                red = (first + game) * to_next
                _paint_game(form, arrays, (columns, cells, game * words, red, red + to_blue))

    write.__qualname__ += f"_{form}"  # a name of its own in the disk cache
    return kernel(write)
