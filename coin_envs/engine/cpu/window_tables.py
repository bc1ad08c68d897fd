"""The windows of `core/room/windows.py`, rearranged into the tables that `windows.py` reads.

Whatever the heading, a window covers 11 consecutive cells in each of 11 rows of the room. Such a
*line* is 22 consecutive bits of the board.
"""

import numpy as np

from coin_envs.codegen.packed_params import aligned_empty
from coin_envs.core.room.rules import WINDOW
from coin_envs.core.room.windows import OUTSIDE, offsets_of

LANES = 16  # in a vector of a window's cells, or of its 11 lines
SPAN = 64  # the rows or the columns between two players, from -31 to 31, are taken modulo this


def lines_of(view: str) -> tuple[np.ndarray, np.ndarray]:
    """Split the window of each heading into its lines. Line i is its row i, or else its column i.

    Returns:
        The rows down and the columns right from the player to the first cell of each line,
        (4, 11, 2); and for each cell of the window its line and its place in it, (4, 121, 2).
    """
    offsets = offsets_of(view).reshape(4, -1, 2)
    down, right = np.moveaxis(offsets, -1, 0)
    top, left = down[:, :1], right.min(axis=1, keepdims=True)
    rows = top + np.sign(down[:, -1:] - top) * np.arange(WINDOW)
    starts = np.stack(np.broadcast_arrays(rows, left), axis=-1)
    return starts, np.stack([abs(down - top), right - left], axis=-1)


def row_table(view: str) -> np.ndarray:
    """Return where each row of a window finds its cells in the lines: uint8 (4, 11, 4, 16).

    A row is three groups of four cells, of which the very last is spare. A group's cells all lie in
    four consecutive lines, which are 16 bytes. Entries 0 to 2 hold, for each group, the byte of
    each cell among those 16. Entry 3 masks each cell's two bits, and is the same for all groups.
    Each number stands four times, once for each plane.
    """
    line, place = np.moveaxis(lines_of(view)[1].reshape(4, WINDOW, WINDOW, 2), -1, 0)
    table = np.concatenate(
        [4 * (line % 4) + place // 4, line[..., :1] * 0, 3 << 2 * (place[..., :4] % 4)], axis=-1
    )
    return table.repeat(4, axis=-1).reshape(4, WINDOW, 4, 16).astype(np.uint8)


def line_table(grid_size: tuple[int, int], view: str) -> np.ndarray:
    """Return an entry for each line of each window: uint32 (cells * 4, 16), as in `cells_of`.

    Bits 0 to 21 are `OUTSIDE` for each of the line's cells that is outside the room. Bits 22 and 23
    are the place of its first cell in a byte of the board. The top byte is the signed distance to
    that byte from the one that holds the player's cell.
    """
    rows, columns = grid_size
    cell = np.arange(rows * columns)[:, None, None]
    down, right = np.moveaxis(lines_of(view)[0], -1, 0)
    row, column = cell // columns + down, cell % columns + right
    in_room = (row >= 0) & (row < rows)
    first = np.where(in_room, row * columns + column, cell)
    entries = ((first & 3) << 22) | ((((first >> 2) - (cell >> 2)) & 0xFF) << 24)
    for k in range(WINDOW):
        inside = in_room & (column + k >= 0) & (column + k < columns)
        entries |= np.where(inside, 0, OUTSIDE << 2 * k)
    table = aligned_empty((4 * rows * columns, LANES), np.dtype(np.uint32))
    table[:] = padded(entries.reshape(-1, WINDOW))
    return table


def padded(rows: np.ndarray) -> np.ndarray:
    """Add zeros to each row, up to a whole number of vectors."""
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % LANES)])


def place_table(view: str) -> np.ndarray:
    """Return 11 i + j for the cell (i, j) of a window, by heading and offset: (4, 64, 64).

    An offset outside the window has the player's own place.
    """
    offsets, places = offsets_of(view).reshape(4, -1, 2), np.zeros((4, SPAN, SPAN), int)
    for table, (down, right) in zip(places, offsets.transpose(0, 2, 1), strict=True):
        table[:] = np.argmax((down == 0) & (right == 0))
        table[down, right] = np.arange(WINDOW**2)
    return places
