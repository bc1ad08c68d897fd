"""How the CPU writes the windows of rooms. What they show is in `core/room/windows.py`.

Looking up a window cell by cell would take several times as long as the step itself. Instead, 11
loads fetch its lines (see `window_tables.py`). Vector instructions then spread each cell's two bits
over its planes: 16 cells at a time with AVX-512, and 4 at a time on other processors.

Observations that exceed the caches are *streamed*: each window is painted into one draft, and then
copied out. The draft starts as zeros, so the planes that show only players need no painting.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import ndarray as Array

from coin_envs.codegen.buffers import prefetch
from coin_envs.codegen.compiling import kernel
from coin_envs.codegen.lanes import BYTE, INDEX, REAL, WORD, Emitter, Lanes, shuffle
from coin_envs.codegen.processor import CACHE_LINE, WIDE, cache_bytes
from coin_envs.codegen.streaming import finish_streaming, stream
from coin_envs.core.room.boards import Player, unpack_players, word_count
from coin_envs.core.room.rules import PLANES, WINDOW, RoomRules
from coin_envs.core.room.windows import planes_of
from coin_envs.engine.cpu.window_tables import (
    LANES,
    SPAN,
    line_table,
    lines_of,
    padded,
    place_table,
    row_table,
)

_BLOCK = 32  # games whose boards are copied at once
_PREFETCH_AHEAD = 2048  # in bytes
# Each form has a kernel: the view, and whether it has channels last, has floats, and streams.
_FORMS = list(itertools.product(PLANES, (True, False), (False, True), (False, True)))


@lru_cache(maxsize=64)
def window_writer(rules: RoomRules) -> Callable[[int, int, np.ndarray, np.ndarray], None]:
    """Return `write(start, stop, boards, obs)`, which writes the observations of those games.

    `boards` is uint32 (rows, N), whose first rows are the words of the boards. `obs` is bytes. It
    has a row for each player, or a single row in which each game's two observations follow each
    other. Both must be C-contiguous, and nothing checks their sizes.
    """
    floats, table = rules.obs_dtype == "float32", line_table(rules.grid_size, rules.obs_view)
    form = rules.obs_view, rules.obs_layout == "hwc", floats
    direct, streaming = (_kernel_for(_FORMS.index((*form, each))) for each in (False, True))
    columns, words = rules.grid_size[1], word_count(rules)
    # Streaming was timed only with small registers, where it pays only for floats.
    streams_from = cache_bytes() if floats and not WIDE else math.inf

    def write(start: int, stop: int, boards: Array, obs: Array) -> None:
        chosen = streaming if obs.size > streams_from else direct
        chosen(table, columns, words, start, stop, boards, obs)

    return write


class _Painter:
    """Emits the code that writes windows in one of `_FORMS`. Its arrays are LLVM pointers."""

    def __init__(self, builder: ir.IRBuilder, form: tuple[str, bool, bool, bool]) -> None:
        self.builder, self.one, self.many = builder, Emitter(builder, 1), Emitter(builder, LANES)
        self.view, self.channels_last, floats, self.streams = form
        self.planes, self.element = PLANES[self.view], REAL if floats else BYTE

    def fetch_lines(self, board: ir.Value, entries: ir.Value, cell: Lanes) -> Lanes:
        """Return the lines of the player on `cell`, given its row of the `line_table`."""
        builder = self.builder
        middle = self.in_register(self.at(board, (cell >> 2) + 4, BYTE))  # coins begin at byte 4
        loaded, entries = self.many.lanes(0).value, self.in_register(entries)
        for k in range(WINDOW):
            distance = builder.load(self.at(entries, 4 * k + 3, BYTE))
            line = builder.bitcast(builder.gep(middle, [distance]), WORD.as_pointer())
            loaded = builder.insert_element(loaded, builder.load(line, align=1), WORD(k))
        entry = self.load(self.many, entries, 0)
        return (Lanes(self.many, loaded) >> ((entry >> 21) & 6)) | entry

    def paint_by_words(self, target: ir.Value, viewer: int, heading: Lanes, lines: Lanes) -> None:
        """Write a whole window, with the coins and the outside but no players.

        Each lane picks its cell's line, shifts the cell's bits down, and picks the planes for them.
        """
        many, palette = self.many, self.palette(viewer).view(np.uint32).ravel()
        line, place = map(padded, np.moveaxis(lines_of(self.view)[1], -1, 0))
        length = line.shape[1]
        table = self.at(self.constant(np.hstack([line, 2 * place])), heading * (2 * length))
        for first in range(0, WINDOW**2, LANES):
            its_line = self.pick(lines.value, self.load(many, table, first).value)
            content = Lanes(many, its_line) >> self.load(many, table, length + first)
            cells = self.pick(many.lanes(np.tile(palette, 4)).value, (content & 15).value)
            self.store(target, first, min(LANES, WINDOW**2 - first), Lanes(many, cells), 4)
            self.prefetch(target, first, LANES)

    def paint_by_bytes(self, target: ir.Value, viewer: int, heading: Lanes, lines: Lanes) -> None:
        """Do `paint_by_words` for small registers, which move bytes much faster than words.

        Each byte of the result picks the byte that holds its cell, and compares the cell's bits
        with the content that its plane shows. See `row_table`.
        """
        builder, four, kind = self.builder, Emitter(self.builder, 4), ir.VectorType(BYTE, 16)
        table = self.at(self.constant(row_table(self.view).view("u4")), heading * (16 * WINDOW))
        table, palette = self.in_register(table), np.tile(self.palette(viewer), 4)
        # Multiplying by 0x55 repeats two bits in all four places of a byte.
        shown, ones = kind((palette.argmax(0) * 0x55).tolist()), kind(palette.max(0).tolist())
        fours = [shuffle(builder, lines.value, lines.value, range(i, i + 4)) for i in (0, 4, 8)]
        sideways = four.spread(((heading & 1) != 0).value).as_flag()  # the lines are its columns
        for row in range(WINDOW):
            entries = (self.load(four, table, 16 * row + 4 * i).value for i in range(4))
            *orders, mask = (builder.bitcast(each, kind) for each in entries)
            groups = []
            for by_column, order in zip(fours, orders, strict=True):
                source = four.where(sideways, Lanes(four, by_column), Lanes(four, fours[row // 4]))
                picked = self.pick(builder.bitcast(four.fence(source.value), kind), order)
                sides = builder.and_(picked, mask), builder.and_(shown, mask)
                equal = four.fence(builder.sext(builder.icmp_unsigned("==", *sides), kind))
                groups.append(builder.bitcast(builder.and_(equal, ones), four.type_of(WORD)))
            self.store_row(target, row, groups)
            self.prefetch(target, WINDOW * row, WINDOW)

    def store_row(self, target: ir.Value, row: int, groups: list[ir.Value]) -> None:
        """Store a row of a window, given as three vectors of four cells."""
        builder = self.builder
        if self.channels_last and self.planes == 4:
            # Whole groups are quicker to store. The next row overwrites the spare cell.
            for place, group in zip(range(WINDOW * row, WINDOW**2, 4), groups, strict=False):
                cells = Lanes(Emitter(builder, 4), group)
                self.store(target, place, min(4, WINDOW**2 - place), cells, 4)
        else:
            low, high = (shuffle(builder, a, b, range(8)) for a, b in (groups[:2], groups[2:] * 2))
            cells = Lanes(self.many, shuffle(builder, low, high, range(LANES)))
            self.store(target, WINDOW * row, WINDOW, cells, 4)

    def palette(self, viewer: int) -> np.ndarray:
        """Return the first four planes for each content of a cell: uint8 (4, 4)."""
        things = planes_of(self.view).things[viewer]
        return ((things[:, None] >> np.arange(4)) & 1).astype(np.uint8)

    def pick(self, values: ir.Value, index: ir.Value) -> ir.Value:
        """Return `values[index]` for vectors. LLVM makes that one instruction, if there is one."""
        builder, picked = self.builder, values
        for lane in map(WORD, range(values.type.count)):
            entry = builder.extract_element(values, builder.extract_element(index, lane))
            picked = builder.insert_element(picked, entry, lane)
        return self.many.fence(picked)  # or LLVM picks lane by lane where some go unused

    def paint_players(self, target: ir.Value, viewer: int, players: Sequence[Player]) -> list[Any]:
        """Write the players' cells, and return their places.

        The viewer's comes last, to cover an other that is out of view.
        """
        me, other, planes = players[viewer], players[1 - viewer], planes_of(self.view)
        own, places = me.heading * SPAN**2, []
        down, right = ((b - a) & (SPAN - 1) for a, b in zip(me[:2], other[:2], strict=True))
        for offset, table, index in (
            (own + down * SPAN + right, planes.other, (me.heading - other.heading) & 3),
            (own, planes.me, players[0].took * 4 + players[1].took),
        ):
            octets = (table[viewer].reshape(-1, 1) >> np.arange(16)).astype(np.uint8) & 1
            cell = self.load(Emitter(self.builder, 4), self.constant(octets.view("u4")), index * 4)
            places.append(self.look_up(place_table(self.view), offset))
            self.store(target, places[-1], 1, cell, self.planes)
        return places

    def store(self, target: ir.Value, place: Any, cells: int, words: Lanes, given: int) -> None:
        """Store consecutive cells of a window, in its layout and dtype.

        `words` holds a byte for each of the first `given` planes of each cell. The rest are zero.
        """
        builder, count = self.builder, 4 * words.xp.width
        values = builder.bitcast(words.value, ir.VectorType(BYTE, count))
        if self.element == REAL:
            values = builder.uitofp(values, ir.VectorType(REAL, count))
        order = np.full((cells, given if self.streams else self.planes), count)
        order[:, :given] = np.arange(cells * given).reshape(cells, given)
        if self.channels_last and order.shape[1] < self.planes:
            runs = [((place + cell) * self.planes, run) for cell, run in enumerate(order)]
        elif self.channels_last:
            runs = [(place * self.planes, order.ravel())]
        else:
            runs = [(place + plane * WINDOW**2, run) for plane, run in enumerate(order.T)]
        for index, run in runs:
            vector = shuffle(builder, values, values.type(None), run.tolist())
            first = self.at(target, index, self.element)
            builder.store(vector, builder.bitcast(first, vector.type.as_pointer()), align=1)

    def prefetch(self, target: ir.Value, first: int, cells: int) -> None:
        """Ask for as much memory as the cells take, further on. That halves a large step's time."""
        if self.streams:
            return
        size = self.planes * (4 if self.element == REAL else 1)
        start = first * size + -(first * size) % CACHE_LINE
        for offset in range(start, min(first + cells, WINDOW**2) * size, CACHE_LINE):
            prefetch(self.builder, self.at(target, offset + _PREFETCH_AHEAD, BYTE))

    def in_register(self, pointer: ir.Value) -> ir.Value:
        """Hide from LLVM how a pointer was computed. Else it repeats that work at every use."""
        kind = ir.FunctionType(pointer.type, [pointer.type])
        return self.builder.asm(kind, "", "=r,0", [pointer], side_effect=False)

    def constant(self, table: np.ndarray) -> ir.Value:
        """Put a table of words into the kernel's code."""
        words = ir.ArrayType(WORD, table.size)(table.ravel().tolist())
        stored = cgutils.global_constant(self.builder, "window_table", words)
        stored.align = CACHE_LINE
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


def _typed_paint_game(typing_context: Any, form: Any, arrays: Any, numbers: Any) -> Any:
    """Write both windows of one game, from a kernel. `form` must be a constant."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        paint = _Painter(builder, _FORMS[form.literal_value])
        boards, table, obs, draft = (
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
            entries = paint.at(table, (cell * 4 + me.heading) * LANES)
            window, lines = builder.gep(obs, [index]), paint.fetch_lines(board, entries, cell)
            target = draft if paint.streams else window
            paint_things = paint.paint_by_words if WIDE else paint.paint_by_bytes
            paint_things(target, viewer, me.heading, lines)
            places = paint.paint_players(target, viewer, players)
            if paint.streams:
                stream(builder, window, draft, INDEX(_window_bytes(form.literal_value)))
                for place in places:
                    paint.store(draft, place, 1, Emitter(builder, 4).lanes(0), paint.planes)

    return types.void(form, arrays, numbers), emit


_paint_game: Any = intrinsic(prefer_literal=True)(_typed_paint_game)


def _window_bytes(form: int) -> int:
    view, _, floats, _ = _FORMS[form]
    return PLANES[view] * WINDOW**2 * (4 if floats else 1)


@cache
def _kernel_for(form: int) -> Any:
    """Return the kernel for one of `_FORMS`. It serves rooms of every size."""
    size, streams = _window_bytes(form), _FORMS[form][-1]

    def write(
        table: Array, columns: int, words: int, start: int, stop: int, boards: Array, obs: Array
    ) -> None:
        # Copy a block of boards so that each one's words lie together. A line may end a few bytes
        # after its board, so there is room for one more.
        block = np.empty((_BLOCK + 1, words), np.uint32)
        draft = np.zeros(size, np.uint8) if streams else obs[0]
        arrays, cells = (block, table, obs, draft), len(table) // 4
        to_blue, to_next = (size, 2 * size) if len(obs) == 1 else (obs.shape[1], size)
        for first in range(start, stop, _BLOCK):
            count = min(_BLOCK, stop - first)
            for word in range(words):
                for game in range(count):
                    block[game, word] = boards[word, np.uint64(first + game)]
            for game in range(count):
                red = (first + game) * to_next
                _paint_game(form, arrays, (columns, cells, game * words, red, red + to_blue))
        if streams:
            finish_streaming()

    write.__qualname__ += f"_{form}"  # a name of its own in the disk cache
    return kernel(write)
