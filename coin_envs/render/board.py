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


def board_text(side: int, board: Board) -> str:
    """The board in a frame: `R` and `B` are the players, `r` and `b` their coins."""
    things = _things_by_cell(board)
    cells = ["".join(_SYMBOLS[i] for i in things.get(cell, ())) for cell in range(side * side)]
    rule = "+" + "----+" * side
    rows = (cells[row * side : (row + 1) * side] for row in range(side))
    lines = ("|" + "".join(f"{cell:^4}|" for cell in row) for row in rows)
    return "\n".join([rule, *(f"{line}\n{rule}" for line in lines)]) + "\n"


def image_size(side: int) -> int:
    """The side of a board's picture: a multiple of 16, which video codecs want."""
    return -(-(side * _cell_pixels(side) + 8) // 16) * 16


def board_image(side: int, board: Board) -> np.ndarray:
    """The board as a picture: uint8 (size, size, 3)."""
    pixels, size = _cell_pixels(side), image_size(side)
    margin = (size - side * pixels) // 2
    image = Image.new("RGB", (size, size), "white")
    pen, end = ImageDraw.Draw(image), margin + side * pixels
    for at in range(margin, end + 1, pixels):
        for line in ((at, margin, at, end), (margin, at, end, at)):
            pen.line(line, _LINE, width=max(1, pixels // 60))
    for cell, things in _things_by_cell(board).items():
        centers, share = _PLACES[len(things)]
        row, column = divmod(cell, side)
        for thing, (x, y) in zip(things, centers, strict=True):
            icon = sprite(thing, round(share * pixels))
            corner = (margin + (at * pixels - icon.width / 2) for at in (column + x, row + y))
            image.paste(icon, (round(next(corner)), round(next(corner))), icon)
    return np.array(image)


@lru_cache(maxsize=64)
def sprite(thing: int, pixels: int) -> Image.Image:
    """The icon of one of a `Board`'s four things, drawn large and shrunk for smooth edges."""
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


def _cell_pixels(side: int) -> int:
    return max(480 // side, 24)


def _things_by_cell(board: Board) -> dict[int, list[int]]:
    things: dict[int, list[int]] = {}
    for thing, cell in enumerate(board):
        if cell != ABSENT:
            things.setdefault(int(cell), []).append(thing)
    return things
