"""Some steps of an episode side by side, as a figure for a paper."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from coin_envs._support.checks import check_int
from coin_envs._support.figures import new_figure, save_figure
from coin_envs._support.files import FilePath
from coin_envs._support.tables import plot_label
from coin_envs.core.rules import PLAYERS
from coin_envs.render.board import BLUE, RED
from coin_envs.render.frames import Frame
from coin_envs.render.moves import step_image

_COLUMNS, _DEFAULT_FRAMES, _MOST_FRAMES = 7, 21, 70


def check_steps(steps: Iterable[int] | None, last: int) -> list[int]:
    """Return the steps to draw of an episode with `last` steps. By default these are 0 to 20."""
    if steps is None:
        return list(range(min(last + 1, _DEFAULT_FRAMES)))
    if not isinstance(steps, Iterable):
        raise TypeError(f"steps must list the steps to draw, such as range(8); got {steps!r}")
    chosen = []
    for step in steps:
        chosen.append(check_int("each step of a filmstrip", step, 0, last))
        if len(chosen) > _MOST_FRAMES:
            break
    if not 1 <= len(chosen) <= _MOST_FRAMES:
        raise ValueError(f"a filmstrip holds 1 to {_MOST_FRAMES} steps")
    return chosen


def filmstrip(frames: Sequence[Frame], steps: Iterable[int] | None = None) -> Figure:
    """Draw the frames after those numbers of steps, each with its score and any theft."""
    chosen = [frames[step] for step in check_steps(steps, len(frames) - 1)]
    rows = math.ceil(len(chosen) / _COLUMNS)
    columns = math.ceil(len(chosen) / rows)
    figure = new_figure(max(4.0, 1.6 * columns), 2.15 * rows + 0.4)
    for index, frame in enumerate(chosen, 1):
        axes = figure.add_subplot(rows, columns, index, frame_on=False, xticks=[], yticks=[])
        axes.imshow(step_image(frame))
        axes.set_title(f"step {frame.t}", size=10, pad=3)
        axes.set_xlabel(_caption(frame), size=9, labelpad=2)
    keys = [Line2D([], [], marker=m, color=c, ls="none") for m, c in (("^", RED), ("s", BLUE))]
    labels = [plot_label(label) for label in frames[0].labels]
    figure.legend(keys, labels, loc="outside upper center", ncols=2, frameon=False)
    return figure


def save_filmstrip(
    path: FilePath, frames: Sequence[Frame], steps: Iterable[int] | None = None
) -> None:
    """Write a `filmstrip` fine enough for print. The suffix names the format."""
    save_figure(filmstrip(frames, steps), path, dpi=240)


def _caption(frame: Frame) -> str:
    red, blue = frame.score(0), frame.score(1)
    scores = f"both {red}" if frame.rules.shared_reward else f"red {red}, blue {blue}"
    thieves = [f"{PLAYERS[p]} steals" for p in (0, 1) if frame.theft and frame.took(p)[1]]
    return f"{textwrap.fill(scores, 22)}\n{', '.join(thieves)}"
