"""An episode as an animated GIF, with the names, the step, the scores and what each player did."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from coin_envs._support.files import FilePath, replacing
from coin_envs._support.suffixes import check_suffix
from coin_envs.core.rules import Rules
from coin_envs.render.board import INK, image_size, paste
from coin_envs.render.frames import Frame
from coin_envs.render.moves import step_image

_MAX_PIXELS = 2**28  # of the boards. All frames are held in memory: about 1,000 of a small board.


def check_gif(path: FilePath, rules: Rules) -> None:
    """Refuse a name that is not a GIF's, or an episode that is too long to animate."""
    check_suffix(path, (".gif",))
    most = _MAX_PIXELS // image_size(rules.grid_size) ** 2
    if rules.max_steps > most:
        raise ValueError(f"a GIF of this board holds at most {most:,} steps; lower max_steps")


def save_gif(path: FilePath, frames: Sequence[Frame]) -> None:
    """Write the frames, whole or not at all. A theft and the last frame stay for longer."""
    check_gif(path, frames[0].rules)
    images = map(_captioned, frames)
    milliseconds = [1200 if frame.theft else 600 for frame in frames[:-1]] + [2000]
    with replacing(path) as partial:
        next(images).save(
            partial, "GIF", save_all=True, append_images=images, duration=milliseconds, loop=0
        )


def _captioned(frame: Frame) -> Image.Image:
    board = step_image(frame)
    size, unit = board.width, board.width // 22  # a unit is the height of the text
    image = Image.new("RGB", (size, size + 7 * unit), "white")
    image.paste(board, (0, round(1.6 * unit)))
    pen, font, small = ImageDraw.Draw(image), _font(unit), _font(round(0.8 * unit))
    pen.text((unit / 2, 0.8 * unit), f"step {frame.t} of {frame.rules.max_steps}", INK, font, "lm")
    if frame.theft:
        pen.text((size - unit / 2, 0.8 * unit), "THEFT", INK, font, "rm", stroke_width=1)
    for player in (0, 1):
        y, score, label = (
            size + (2.6 + 2.5 * player) * unit,
            frame.score(player),
            frame.labels[player],
        )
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
