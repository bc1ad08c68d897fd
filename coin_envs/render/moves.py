"""Draw a frame's board with the last step on it: arrows for the moves, and the coins just taken."""

from PIL import Image, ImageDraw

from coin_envs.core.rules import DIRECTIONS
from coin_envs.render.board import (
    BLUE,
    INK,
    RED,
    cell_pixels,
    empty_board,
    paste,
    paste_things,
    point_in,
)
from coin_envs.render.frames import Frame

_PICK, _THEFT = "#DDF2E3", "#F6CFE4"
# An arrow's outline in cells, along and across its direction, around the middle of a cell's edge.
_ARROW = [(-0.3, 0.025), (-0.03, 0.025), (-0.03, 0.075), (0.11, 0)]
_ARROW += [(along, -across) for along, across in _ARROW[2::-1]]


def step_image(frame: Frame) -> Image.Image:
    """Draw the board. A cell where a coin was taken is tinted, and shows that coin in a corner.

    After a theft the cell also has a heavy outline, which reads without color.
    """
    side, pixels = frame.rules.grid_size, cell_pixels(frame.rules.grid_size)
    image = empty_board(side, frame.walls)
    pen = ImageDraw.Draw(image)
    # The owner of each coin that was taken, and whether the other player took it.
    taken = {p: frame.took(1 - p)[1] for p in (0, 1) if frame.took(p)[0] or frame.took(1 - p)[1]}
    for owner, by_other in sorted(taken.items(), key=lambda item: item[1]):
        cell, stolen = frame.board[1 - owner if by_other else owner], by_other and frame.theft
        box = (*point_in(side, cell, 0.01, 0.01), *point_in(side, cell, 0.99, 0.99))
        pen.rectangle(box, _THEFT if stolen else _PICK, INK, stolen * max(2, pixels // 36))
    paste_things(image, side, frame.board)
    for owner, by_other in taken.items():
        cell = frame.board[1 - owner if by_other else owner]
        corner = (0.2, 0.8) if owner and len(taken) == 2 else (0.8, 0.2)
        paste(image, 2 + owner, point_in(side, cell, *corner), 0.38 * pixels)
    for player in (0, 1):
        _draw_move(pen, frame, player)
    return image


def _draw_move(pen: ImageDraw.ImageDraw, frame: Frame, player: int) -> None:
    """Draw an arrow over the edge that the player crossed, or at the wall that stopped it."""
    move, side = frame.move(player), frame.rules.grid_size
    if move in (None, "stay"):
        return
    down, right = DIRECTIONS[move]
    start, end = frame.before[player], frame.board[player]
    # The edge as seen from both cells. These are two places if the move wraps around the board.
    edges = [(start, 0.39)] if start == end else [(start, 0.5), (end, -0.5)]
    aside = 0.09 if player else -0.09  # so that both arrows show on one edge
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
        pen.polygon(outline, (RED, BLUE)[player], "white", max(1, cell_pixels(side) // 100))
