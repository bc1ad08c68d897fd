"""The render modes that every environment offers."""

from typing import Any

import numpy as np

from coin_envs._support.checks import check_name
from coin_envs.core.rules import Rules

MODES = ("ansi", "rgb_array", "human")
FPS = 4


class Renderer:
    """Shows boards in one mode. "human" opens a window, or prints where there is no screen."""

    def __init__(self, mode: str | None, rules: Rules) -> None:
        self.mode = None if mode is None else check_name("render_mode", mode, MODES)
        self._rules = rules
        self._picture: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_picture": None}

    def render(self, words: Any) -> Any:
        """Show a packed board. Return text for "ansi", and a uint8 picture for "rgb_array"."""
        from coin_envs.render.pictures import image_of, text_of

        if self.mode == "ansi":
            return text_of(self._rules, words)
        if self.mode == "rgb_array":
            return image_of(self._rules, words)
        if self.mode == "human" and not self._show(image_of(self._rules, words)):
            print(text_of(self._rules, words))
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
