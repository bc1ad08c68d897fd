"""The picture and the text of a board or a frame, on a grid or in a room."""

from typing import Any

import numpy as np
from PIL import Image

from coin_envs.core.boards import unpack_board
from coin_envs.core.rules import Rules
from coin_envs.core.variant import variant_of
from coin_envs.render.board import LETTERS, board_image, board_text
from coin_envs.render.frames import Frame
from coin_envs.render.moves import grid_step_image
from coin_envs.render.room import room_image, room_text


def image_of(rules: Rules, words: Any, window: int | None = None) -> np.ndarray:
    """Draw a packed board: uint8 (height, width, 3). In a room, add that player's window."""
    words = np.asarray(words, np.uint32)
    if isinstance(rules, Rules):
        return board_image(rules.grid_size, unpack_board(*words), walls=rules.edges == "walls")
    return room_image(rules, **variant_of(rules).unpack(np, words), window=window)


def text_of(rules: Rules, words: Any) -> str:
    """Write a packed board."""
    words = np.asarray(words, np.uint32)
    if isinstance(rules, Rules):
        return board_text(rules.grid_size, unpack_board(*words), walls=rules.edges == "walls")
    room = variant_of(rules).unpack(np, words)
    return room_text(room["positions"], room["headings"], room["coins"])


def frame_image(frame: Frame) -> Image.Image:
    """Draw a frame's board, with the last step's picks."""
    if frame.on_a_grid:
        return grid_step_image(frame)
    return Image.fromarray(image_of(frame.rules, frame.board, frame.window))


def frame_text(frame: Frame) -> str:
    """Write the step, the board, and a line for each player with its score and what it did."""
    width, board = max(map(len, frame.labels)), text_of(frame.rules, frame.board)
    lines = (
        f"{LETTERS[p]} {label:{width}}  score {frame.score(p):>3}  {frame.deed(p)}".rstrip()
        for p, label in enumerate(frame.labels)
    )
    return f"step {frame.t} of {frame.rules.max_steps}\n{board}" + "\n".join(lines)
