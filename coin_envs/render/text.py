"""A frame as text, for a terminal."""

from coin_envs.render.board import board_text
from coin_envs.render.frames import Frame


def frame_text(frame: Frame) -> str:
    """Write the step, the board, and a line for each player with its score and what it did."""
    width = max(map(len, frame.labels))
    board = board_text(frame.rules.grid_size, frame.board, walls=frame.walls)
    lines = (
        f"{'RB'[p]} {frame.labels[p]:{width}}  score {frame.score(p):>3}  {frame.deed(p)}".rstrip()
        for p in (0, 1)
    )
    return f"step {frame.t} of {frame.rules.max_steps}\n{board}" + "\n".join(lines)
