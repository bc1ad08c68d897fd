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
    """Split the window of each heading into its lines, from the top of the room down.

    Returns:
        The rows down and the columns right from the player to the first cell of the first line,
        (4, 2); and for each cell of the window its line and its place in that line, (4, 121, 2).
    """
    offsets = offsets_of(view).reshape(4, -1, 2)
    corner = offsets.min(axis=1)
    return corner, offsets - corner[:, None]


def line_table(grid_size: tuple[int, int], view: str) -> np.ndarray:
    """Return an entry for each line of each window: uint32 (cells * 4, 16), as in `cells_of`.

    Bits 0 to 21 are `OUTSIDE` for each of the line's cells that is outside the room. Bits 22 and 23
    are the place of its first cell in a byte of the board. The top byte is the signed distance to
    that byte from the one that holds the player's cell.
    """
    rows, columns = grid_size
    cell = np.arange(rows * columns)[:, None, None]
    down, right = lines_of(view)[0].T[..., None]
    row, column = cell // columns + down + np.arange(WINDOW), cell % columns + right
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
