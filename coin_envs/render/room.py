"""Draw a coin room, as text or as a picture that reads without color vision.

Players and coins look as in `board.py`. A dark arrowhead beside a player shows its heading.
"""

import numpy as np
from PIL import Image, ImageDraw

from coin_envs.core.room.rules import RoomRules
from coin_envs.core.room.windows import AHEAD, cells_of, offsets_of
from coin_envs.render.board import BLUE, COIN, INK, RED, paste

_LINE, _UNSEEN, _OUTSIDE, _PICK, _THEFT = "#B8B8B8", "#DCDCDC", "#6E6E6E", "#BDE6C9", "#F6CFE4"
_WALL = 6  # the least thickness of a wall, in pixels
_ARROWS = "^>v<"
# The corners of a heading's arrowhead, in cells ahead of the player's center and to its side.
_ARROWHEAD = [(0.5, 0), (0.27, 0.2), (0.27, -0.2)]


def room_text(positions: np.ndarray, headings: np.ndarray, coins: np.ndarray) -> str:
    """Write one room: `R` and `B` are the players, with their headings, and `r` and `b` coins.

    The arrays are as for `room_image`.
    """
    cells = np.where(coins[0], "r ", np.where(coins[1], "b ", ". "))
    for letter, (row, column), heading in zip("RB", positions, headings, strict=True):
        cells[row, column] = letter + _ARROWS[heading]
    wall = "#" * (2 * cells.shape[1] + 3)
    return "\n".join([wall, *(f"# {''.join(row)}#" for row in cells), wall]) + "\n"


def room_image(
    rules: RoomRules,
    positions: np.ndarray,
    headings: np.ndarray,
    coins: np.ndarray,
    *,
    took: np.ndarray | None = None,
    window: int | None = None,
) -> np.ndarray:
    """Draw one room: uint8 (height, width, 3), both multiples of 16, which video codecs want.

    Args:
        rules: The rules of the room.
        positions: Integers (2, 2), the row and column of red and of blue.
        headings: Integers (2,), where 0 to 3 face up, right, down and left.
        coins: bool (2, rows, columns), red's coins and blue's.
        took: bool (2, 2), the last step's picks by taker and then owner. The cell of a pick is
            tinted. After a theft it also has a heavy outline, which reads without color.
        window: 0 or 1, to shade the cells that this player does not see, and to draw its window
            beside the room, turned as in its observation. Headings and picks are drawn there too,
            although not every view has a plane for them.
    """
    rows, columns = rules.grid_size
    pixels = min(max(480 // max(rows, columns), 20), 48)
    things = np.where(coins[0], COIN, np.where(coins[1], COIN + 1, -1))
    tints = np.full((rows, columns), "white", object)
    for player, (row, column) in enumerate(positions):
        things[row, column] = player
        if took is not None and took[player].any():
            tints[row, column] = _PICK if took[player, player] else _THEFT
    ahead = AHEAD[np.asarray(headings)]
    if window is None:
        return np.array(_panel(things, tints, ahead, pixels, INK))

    row, column = map(int, positions[window])
    heading = int(headings[window])
    shown = cells_of(rules.grid_size, rules.obs_view)[4 * (row * columns + column) + heading]
    offsets = offsets_of(rules.obs_view)[heading]
    axes = np.array([offsets[1, 0], offsets[0, 1]]) - offsets[0, 0]  # the window's down and right
    seen = np.append(things, -1)[shown], np.append(tints, _OUTSIDE)[shown]
    tints[~np.isin(np.arange(tints.size), shown).reshape(tints.shape) & (tints == "white")] = (
        _UNSEEN
    )
    room = _panel(things, tints, ahead, pixels, INK)
    view = _panel(*seen, ahead @ axes.T, min(pixels, 32), (RED, BLUE)[window])
    image = Image.new("RGB", (room.width + 16 + view.width, max(room.height, view.height)), "white")
    image.paste(room, (0, (image.height - room.height) // 2))
    image.paste(view, (room.width + 16, (image.height - view.height) // 2))
    return np.array(image)


def _panel(
    things: np.ndarray, tints: np.ndarray, ahead: np.ndarray, pixels: int, frame: str
) -> Image.Image:
    """Draw a grid in a frame. `ahead` (2, 2) is the step down and right that each player faces."""
    inner = np.array(things.shape[::-1]) * pixels
    size = -(-(inner + 2 * _WALL) // 16) * 16
    image = Image.new("RGB", tuple(size.tolist()), frame)
    pen, margin = ImageDraw.Draw(image), (size - inner) // 2
    for (row, column), tint in np.ndenumerate(tints):
        x, y = margin + np.array([column, row]) * pixels
        pen.rectangle((x, y, x + pixels, y + pixels), tint, _LINE)
    for row, column in np.argwhere(things >= 0):
        thing, center = int(things[row, column]), margin + (np.array([column, row]) + 0.5) * pixels
        if thing >= COIN:
            paste(image, thing, tuple(center), 0.85 * pixels)
            continue
        if tints[row, column] == _THEFT:
            pen.rectangle((*(center - pixels / 2), *(center + pixels / 2)), None, INK, 2)
        forward = ahead[thing, ::-1] * pixels
        paste(image, thing, tuple(center - 0.1 * forward), 0.74 * pixels)
        corners = [center + along * forward + side * forward[::-1] for along, side in _ARROWHEAD]
        pen.polygon([tuple(corner) for corner in corners], INK)
    return image
