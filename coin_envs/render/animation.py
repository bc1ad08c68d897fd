"""An episode as an animated GIF, with the names, the step, the scores and what each player did."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from coin_envs._support.files import FilePath, replacing
from coin_envs._support.suffixes import check_suffix
from coin_envs.core.rules import Rules
from coin_envs.render.board import INK, image_size, paste
from coin_envs.render.frames import Frame, check_steps
from coin_envs.render.pictures import frame_image

_MAX_PIXELS = 2**28  # of the boards. All frames are held in memory: about 1,000 of a small board.
_ROOM_STEPS, _MOST_ROOM_STEPS = 200, 600  # a room's frames are large, and its episodes long


def gif_steps(path: FilePath, rules: Rules, steps: Iterable[int] | None) -> list[int]:
    """Return the steps to draw. Refuse a name that is not a GIF's, or too many steps."""
    check_suffix(path, (".gif",))
    last, most = min(rules.max_steps, _ROOM_STEPS), _MOST_ROOM_STEPS
    if isinstance(rules, Rules):
        last, most = rules.max_steps, _MAX_PIXELS // image_size(rules.grid_size) ** 2
    return check_steps(
        range(last + 1) if steps is None else steps, rules.max_steps, most + 1, "GIF"
    )


def save_gif(path: FilePath, frames: Sequence[Frame], steps: Sequence[int]) -> None:
    """Write those frames, whole or not at all. A theft and the last frame stay for longer."""
    chosen, usual = [frames[step] for step in steps], 600 if frames[0].on_a_grid else 150
    images = map(_captioned, chosen)
    milliseconds = [usual + 600 * bool(frame.thieves) for frame in chosen[:-1]] + [2000]
    with replacing(path) as partial:
        next(images).save(
            partial, "GIF", save_all=True, append_images=images, duration=milliseconds, loop=0
        )


def _captioned(frame: Frame) -> Image.Image:
    board = frame_image(frame)
    size, unit = board.width, min(board.size) // 22  # a unit is the height of the text
    image = Image.new(
        "RGB", (size, board.height + round((2 + 2.5 * len(frame.labels)) * unit)), "white"
    )
    image.paste(board, (0, round(1.6 * unit)))
    pen, font, small = ImageDraw.Draw(image), _font(unit), _font(round(0.8 * unit))
    pen.text((unit / 2, 0.8 * unit), f"step {frame.t} of {frame.rules.max_steps}", INK, font, "lm")
    if frame.thieves:
        pen.text((size - unit / 2, 0.8 * unit), "THEFT", INK, font, "rm", stroke_width=1)
    for player, label in enumerate(frame.labels):
        y, score = board.height + (2.6 + 2.5 * player) * unit, frame.score(player)
        room = size - 3 * unit - font.getlength(score)
        fitted = _font(min(unit, int(unit * room / font.getlength(label))))
        paste(image, player, (unit, y), unit)
        pen.text((1.9 * unit, y), label, INK, fitted, "lm")
        pen.text((size - unit / 2, y), score, INK, font, "rm")
        pen.text((1.9 * unit, y + 1.1 * unit), frame.deed(player), INK, small, "lm")
    return image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return matplotlib's font, which has far more letters than Pillow's own."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
