"""The render modes that every environment offers."""

from typing import Any

import numpy as np

from coin_envs._support.checks import check_name
from coin_envs.core.rules import Rules
from coin_envs.core.transition import Board

MODES = ("ansi", "rgb_array", "human")
FPS = 4


class Renderer:
    """Shows boards in one mode. "human" opens a window, or prints where there is no screen."""

    def __init__(self, mode: str | None, rules: Rules) -> None:
        self.mode = None if mode is None else check_name("render_mode", mode, MODES)
        self._side, self._walls = rules.grid_size, rules.edges == "walls"
        self._picture: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_picture": None}

    def render(self, board: Board) -> Any:
        """Return text for "ansi", a uint8 (size, size, 3) picture for "rgb_array", or `None`."""
        from coin_envs.render.board import board_image, board_text

        if self.mode == "ansi":
            return board_text(self._side, board, walls=self._walls)
        if self.mode == "rgb_array":
            return board_image(self._side, board, walls=self._walls)
        if self.mode == "human":
            shown = self._show(board_image(self._side, board, walls=self._walls))
            if not shown:
                print(board_text(self._side, board, walls=self._walls))
        return None

    def close(self) -> None:
        """Close the window, if one is open."""
        if self._picture is not None:
            from matplotlib import pyplot

            pyplot.close(self._picture.figure)
            self._picture = None

    def _show(self, image: np.ndarray) -> bool:
        """Show the picture in a window. Returns false if matplotlib has no screen."""
        from matplotlib import pyplot

        if self._picture is None:
            figure = pyplot.figure(figsize=(5, 5))
            if figure.canvas.required_interactive_framework is None:
                pyplot.close(figure)
                return False
            axes = figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            self._picture = axes.imshow(image)
            figure.show()
        if pyplot.fignum_exists(self._picture.figure.number):  # the user may have closed it
            self._picture.set_data(image)
            self._picture.figure.canvas.draw_idle()
            self._picture.figure.canvas.start_event_loop(1 / FPS)
        return True
