"""Draw a frame's grid with the last step on it: arrows for the moves, and the coins just taken."""

import numpy as np
from PIL import Image, ImageDraw

from coin_envs.core.rules import DIRECTIONS
from coin_envs.render.board import (
    COIN,
    COLORS,
    INK,
    cell_pixels,
    empty_board,
    paste,
    paste_things,
    point_in,
)
from coin_envs.render.frames import Frame

_PICK, _THEFT = "#DDF2E3", "#F6CFE4"
_CORNERS = [(0.8, 0.2), (0.2, 0.8), (0.2, 0.2), (0.8, 0.8)]
# An arrow's outline in cells, along and across its direction, around the middle of a cell's edge.
_ARROW = [(-0.3, 0.025), (-0.03, 0.025), (-0.03, 0.075), (0.11, 0)]
_ARROW += [(along, -across) for along, across in _ARROW[2::-1]]


def grid_step_image(frame: Frame) -> Image.Image:
    """Draw the board. A cell where a coin was taken is tinted, and shows that coin in a corner.

    After a theft the cell also has a heavy outline, which reads without color.
    """
    side, pixels = frame.rules.grid_size, cell_pixels(frame.rules.grid_size)
    image, board = empty_board(side, frame.rules.edges == "walls"), frame.cells[1]
    pen = ImageDraw.Draw(image)
    taken: dict[int, set[int]] = {}  # the owners of the coins that were taken, by cell
    for taker, owner in np.argwhere(frame.took).tolist():
        taken.setdefault(board[taker], set()).add(owner)
    for cell in taken:
        stolen = any(board[thief] == cell for thief in frame.thieves)
        box = (*point_in(side, cell, 0.01, 0.01), *point_in(side, cell, 0.99, 0.99))
        pen.rectangle(box, _THEFT if stolen else _PICK, INK, stolen * max(2, pixels // 36))
    paste_things(image, side, board)
    for cell, owners in taken.items():
        for owner, corner in zip(sorted(owners), _CORNERS, strict=False):
            paste(image, COIN + owner, point_in(side, cell, *corner), 0.38 * pixels)
    for player in range(frame.rules.players):
        _draw_move(pen, frame, player)
    return image


def _draw_move(pen: ImageDraw.ImageDraw, frame: Frame, player: int) -> None:
    """Draw an arrow over the edge that the player crossed, or at the wall that stopped it."""
    move, side = frame.move(player), frame.rules.grid_size
    if move in (None, "stay"):
        return
    down, right = DIRECTIONS[move]
    start, end = (board[player] for board in frame.cells)
    # The edge as seen from both cells. These are two places if the move wraps around the board.
    edges = [(start, 0.39)] if start == end else [(start, 0.5), (end, -0.5)]
    players = frame.rules.players  # each has a lane of its own, so that all show on one edge
    aside = (player - (players - 1) / 2) * min(0.18, 0.8 / players)
    for cell, edge in edges:
        outline = [
            point_in(
                side,
                cell,
                0.5 + right * (edge + along) + abs(down) * (aside + across),
                0.5 + down * (edge + along) + abs(right) * (aside + across),
            )
            for along, across in _ARROW
        ]
        pen.polygon(outline, COLORS[player], "white", max(1, cell_pixels(side) // 100))
