"""Draw a board, as text or as a picture that reads without color vision.

Each player has a shape of its own: red is a triangle and blue a square. A coin is a disc
stamped with its owner's shape.
"""

import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from coin_envs.core.transition import ABSENT, Board

RED, BLUE, INK = "#D55E00", "#0072B2", "#222222"  # Okabe and Ito's vermilion and blue
_GOLD, _LINE = "#FFE9A3", "#B8B8B8"
COIN = 8  # a thing is a player's seat, or that plus `COIN` for its coin
# For each seat: its color, its letter in text, and its shape as a matplotlib marker.
COLORS = (RED, BLUE, "#009E73", "#D9C400", "#5D3A9B", "#E69F00", "#56B4E9", "#CC79A7")
LETTERS, MARKERS = "RBGYPOCK", "^sdv*PoX"


def _around(radii: list[float]) -> list[tuple[float, float]]:
    """Return corners at equal angles around the center, from straight up on."""
    angles = np.linspace(0, 2 * math.pi, len(radii), endpoint=False)
    return [(r * math.sin(a), -r * math.cos(a)) for r, a in zip(radii, angles, strict=True)]


def _cross(turn: float) -> list[tuple[float, float]]:
    arm = [complex(x, y) for x, y in ((-0.15, -0.46), (0.15, -0.46), (0.15, -0.15))]
    corners = [point * 1j**k * np.exp(1j * turn) for k in range(4) for point in arm]
    return [(corner.real, corner.imag) for corner in corners]


# The corners (x, y) of those shapes, in a square of side 1 around the origin.
_SHAPES = (
    [(0, -0.44), (0.49, 0.42), (-0.49, 0.42)],
    [(-0.4, -0.4), (0.4, -0.4), (0.4, 0.4), (-0.4, 0.4)],
    _around([0.5, 0.33] * 2),
    [(0, 0.44), (0.49, -0.42), (-0.49, -0.42)],
    _around([0.5, 0.21] * 5),
    _cross(0),
    _around([0.41] * 48),
    _cross(math.pi / 4),
)
# The centers and the size of one to four things on a cell, as fractions of it.
_PLACES = {
    1: ([(0.5, 0.5)], 0.72),
    2: ([(0.28, 0.28), (0.72, 0.72)], 0.45),
    3: ([(0.27, 0.27), (0.73, 0.27), (0.5, 0.73)], 0.44),
    4: ([(0.27, 0.27), (0.73, 0.27), (0.27, 0.73), (0.73, 0.73)], 0.44),
}


def board_text(side: int, board: Board, *, walls: bool = False) -> str:
    """Write the board as a grid: a player is its letter, such as `R`, and its coin is `r`.

    With `walls`, the grid's outer frame is made of `#`.
    """
    things, letters = _things_by_cell(board), LETTERS + LETTERS.lower()
    cells = ["".join(letters[i] for i in things.get(cell, ())) for cell in range(side * side)]
    width = max(4, *map(len, cells))
    lines = [rule := "+" + f"{'-' * width}+" * side]
    for first in range(0, side * side, side):
        lines += ["|" + "".join(f"{cell:^{width}}|" for cell in cells[first : first + side]), rule]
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
        centers, share = _PLACES.get(len(things)) or _in_rows(len(things))
        for thing, center in zip(things, centers, strict=True):
            paste(image, thing, point_in(side, cell, *center), share * cell_pixels(side))


def paste(image: Image.Image, thing: int, center: tuple[float, float], pixels: float) -> None:
    """Draw the `sprite` of a thing around a point."""
    icon = sprite(thing, round(pixels))
    x, y = (round(at - icon.width / 2) for at in center)
    image.paste(icon, (x, y), icon)


@lru_cache(maxsize=64)
def sprite(thing: int, pixels: int) -> Image.Image:
    """Return the icon of a player or a coin. It is drawn large and shrunk, to be smooth."""
    size, (is_coin, seat) = 4 * pixels, divmod(thing, COIN)
    image = Image.new("RGBA", (size, size), (255, 255, 255, 0))
    pen, edge = ImageDraw.Draw(image), max(2, size // 40)
    if is_coin:
        pen.circle((size / 2, size / 2), 0.42 * size, _GOLD, INK, edge)
    corners = np.array(_SHAPES[seat])
    if is_coin:  # centered on its mass, a triangle too keeps clear of the rim
        corners = (corners - corners.mean(axis=0)) * 0.56
    points = [tuple(point) for point in size * (corners + 0.5)]
    pen.polygon(points, COLORS[seat], None if is_coin and seat < 2 else INK, edge // (1 + is_coin))
    return image.resize((pixels, pixels), Image.Resampling.LANCZOS)


def _in_rows(count: int) -> tuple[list[tuple[float, float]], float]:
    """Return `_PLACES` for more than four things."""
    across = math.ceil(count**0.5)
    centers = [((i % across + 0.5) / across, (i // across + 0.5) / across) for i in range(count)]
    return centers, 0.9 / across


def _things_by_cell(board: Board) -> dict[int, list[int]]:
    things: dict[int, list[int]] = {}
    for thing, cell in (*enumerate(board.players), *enumerate(board.coins, COIN)):
        if cell != ABSENT:
            things.setdefault(int(cell), []).append(thing)
    return things
