"""An episode as a GIF, with the step and the score under the board."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coin_envs._support.files import FilePath
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Board
from coin_envs.render.board import INK, board_image, image_size, sprite

_MAX_PIXELS = 2**28  # all frames are held in memory: about 1,000 of a small board


def check_frames(rules: Rules) -> None:
    """Refuse an episode that is too long to animate."""
    most = _MAX_PIXELS // image_size(rules.grid_size) ** 2
    if rules.max_steps > most:
        raise ValueError(f"a GIF of this board holds at most {most:,} steps; lower max_steps")


def save_gif(path: FilePath, rules: Rules, boards: Sequence[Board], rewards: np.ndarray) -> None:
    """Write the T + 1 boards of an episode whose rewards are (T, 2)."""
    check_frames(rules)
    scores = np.vstack([np.zeros(2), np.cumsum(rewards, axis=0, dtype=np.float64)])
    frames = (_frame(rules, board, t, scores[t]) for t, board in enumerate(boards))
    durations = [500] * (len(boards) - 1) + [1500]
    next(frames).save(path, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)


def _frame(rules: Rules, board: Board, t: int, scores: np.ndarray) -> Image.Image:
    picture = Image.fromarray(board_image(rules.grid_size, board))
    size, unit = picture.width, picture.width // 20
    frame = Image.new("RGB", (size, size + 2 * unit), "white")
    frame.paste(picture)
    pen, font, middle = ImageDraw.Draw(frame), ImageFont.load_default(unit), size + unit * 0.8
    pen.text((unit / 2, middle), f"step {t} of {rules.max_steps}", INK, font, "lm")
    for player, score in enumerate(scores):
        left, icon = (10 + 5 * player) * unit, sprite(player, unit)
        frame.paste(icon, (left, round(middle - unit / 2)), icon)
        pen.text((left + 1.4 * unit, middle), f"{score:z.4g}", INK, font, "lm")
    return frame
