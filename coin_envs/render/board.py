"""Draw a board, as text or as a picture that reads without color vision.

Red is a triangle and blue a square. A coin is a disc stamped with its owner's shape.
"""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from coin_envs.core.transition import ABSENT, Board

RED, BLUE, INK = "#D55E00", "#0072B2", "#222222"  # Okabe and Ito's vermilion and blue
_GOLD, _LINE = "#FFE9A3", "#B8B8B8"
_SYMBOLS = "RBrb"
# The centers and the size of one to four things on a cell, as fractions of it.
_PLACES = {
    1: ([(0.5, 0.5)], 0.72),
    2: ([(0.28, 0.28), (0.72, 0.72)], 0.45),
    3: ([(0.27, 0.27), (0.73, 0.27), (0.5, 0.73)], 0.44),
    4: ([(0.27, 0.27), (0.73, 0.27), (0.27, 0.73), (0.73, 0.73)], 0.44),
}


def board_text(side: int, board: Board, *, walls: bool = False) -> str:
    """Write the board as a grid: `R` and `B` are the players, `r` and `b` their coins.

    With `walls`, the grid's outer frame is made of `#`.
    """
    things = _things_by_cell(board)
    cells = ["".join(_SYMBOLS[i] for i in things.get(cell, ())) for cell in range(side * side)]
    lines = [rule := "+" + "----+" * side]
    for first in range(0, side * side, side):
        lines += ["|" + "".join(f"{cell:^4}|" for cell in cells[first : first + side]), rule]
    if walls:
        lines = ["#" * len(rule), *(f"#{line[1:-1]}#" for line in lines[1:-1]), "#" * len(rule)]
    return "\n".join(lines) + "\n"


def image_size(side: int) -> int:
    """Return the side of a board's picture in pixels: a multiple of 16, which video codecs want."""
    return -(-(side * cell_pixels(side) + 8) // 16) * 16


def cell_pixels(side: int) -> int:
    """Return the side of one cell in pixels."""
    return max(480 // side, 24)


def point_in(side: int, cell: int, x: float, y: float) -> tuple[float, float]:
    """Return the pixel that lies the fractions `x` across a cell and `y` down it."""
    pixels, (row, column) = cell_pixels(side), divmod(int(cell), side)
    margin = (image_size(side) - side * pixels) // 2
    return margin + (column + x) * pixels, margin + (row + y) * pixels


def board_image(side: int, board: Board, *, walls: bool = False) -> np.ndarray:
    """Draw the board: uint8 (size, size, 3). Walls are a thick, dark frame."""
    image = empty_board(side, walls)
    paste_things(image, side, board)
    return np.array(image)


def empty_board(side: int, walls: bool) -> Image.Image:
    """Draw the grid, and the walls if there are any."""
    pixels, size, margin = cell_pixels(side), image_size(side), round(point_in(side, 0, 0, 0)[0])
    image = Image.new("RGB", (size, size), "white")
    pen, end = ImageDraw.Draw(image), margin + side * pixels
    for at in range(margin, end + 1, pixels):
        for line in ((at, margin, at, end), (margin, at, end, at)):
            pen.line(line, _LINE, width=max(1, pixels // 60))
    if walls:
        pen.rectangle((0, 0, size - 1, size - 1), outline=INK, width=margin + 1)
    return image


def paste_things(image: Image.Image, side: int, board: Board) -> None:
    """Draw the players and the coins. Those that share a cell are smaller, so that all show."""
    for cell, things in _things_by_cell(board).items():
        centers, share = _PLACES[len(things)]
        for thing, center in zip(things, centers, strict=True):
            paste(image, thing, point_in(side, cell, *center), share * cell_pixels(side))


def paste(image: Image.Image, thing: int, center: tuple[float, float], pixels: float) -> None:
    """Draw the `sprite` of a thing around a point."""
    icon = sprite(thing, round(pixels))
    x, y = (round(at - icon.width / 2) for at in center)
    image.paste(icon, (x, y), icon)


@lru_cache(maxsize=64)
def sprite(thing: int, pixels: int) -> Image.Image:
    """Return the icon of a `Board`'s field 0 to 3. It is drawn large and shrunk, to be smooth."""
    size = 4 * pixels
    image = Image.new("RGBA", (size, size), (255, 255, 255, 0))
    pen, edge, is_coin = ImageDraw.Draw(image), max(2, size // 40), thing >= 2
    if is_coin:
        pen.circle((size / 2, size / 2), 0.42 * size, _GOLD, INK, edge)
    scale = size * (0.5 if is_coin else 1.0)
    if thing % 2:
        corners = [(-0.4, -0.4), (0.4, -0.4), (0.4, 0.4), (-0.4, 0.4)]
    else:
        lift = 0.12 if is_coin else 0.0
        corners = [(x, y - lift) for x, y in ((0, -0.44), (0.49, 0.42), (-0.49, 0.42))]
    points = [(size / 2 + x * scale, size / 2 + y * scale) for x, y in corners]
    pen.polygon(points, (RED, BLUE)[thing % 2], None if is_coin else INK, edge)
    return image.resize((pixels, pixels), Image.Resampling.LANCZOS)


def _things_by_cell(board: Board) -> dict[int, list[int]]:
    things: dict[int, list[int]] = {}
    for thing, cell in enumerate(board):
        if cell != ABSENT:
            things.setdefault(int(cell), []).append(thing)
    return things
