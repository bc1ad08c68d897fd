"""Some steps of an episode side by side, as a figure for a paper."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from coin_envs._support.figures import new_figure, save_figure
from coin_envs._support.files import FilePath
from coin_envs._support.tables import plot_label
from coin_envs.core.rules import SEATS
from coin_envs.render.board import COLORS, MARKERS
from coin_envs.render.frames import Frame, check_steps
from coin_envs.render.pictures import frame_image

_WIDTH = 11.2  # of a full row, in inches
_DEFAULT_FRAMES, _MOST_FRAMES = 21, 70


def filmstrip_steps(steps: Iterable[int] | None, last: int) -> list[int]:
    """Return the steps to draw of an episode with `last` steps. By default these are 0 to 20."""
    steps = range(min(last + 1, _DEFAULT_FRAMES)) if steps is None else steps
    return check_steps(steps, last, _MOST_FRAMES, "filmstrip")


def filmstrip(frames: Sequence[Frame], steps: Iterable[int] | None = None) -> Figure:
    """Draw the frames after those numbers of steps, each with its score and any theft."""
    chosen = [frames[step] for step in filmstrip_steps(steps, len(frames) - 1)]
    images, players = [frame_image(frame) for frame in chosen], len(frames[0].labels)
    # A room has many more cells than a grid, so it is drawn larger.
    height = 1.6 if frames[0].on_a_grid else 2.6
    width = height * images[0].width / images[0].height
    rows = math.ceil(len(chosen) / max(1, round(_WIDTH / width)))
    columns = math.ceil(len(chosen) / rows)
    captions = [_caption(frame) for frame in chosen]
    # Sizes are in inches. A cell holds a title, the picture and its caption.
    below = 0.1 + 0.17 * (1 + max(each.count("\n") for each in captions))
    cell_height, legend_height = 0.25 + height + below, 0.1 + 0.25 * math.ceil(players / 4)
    size = max(2.0 * min(players, 4), width * columns), cell_height * rows + legend_height
    figure, cell_width = new_figure(*size), size[0] / columns
    figure.set_layout_engine("none")  # matplotlib's layouts cut off long captions under pictures
    for index, (frame, image) in enumerate(zip(chosen, images, strict=True)):
        left, bottom = index % columns * cell_width, (rows - 1 - index // columns) * cell_height
        box = Bbox.from_bounds(left + 0.04, bottom + below, cell_width - 0.08, height)
        bounds = box.transformed(figure.dpi_scale_trans - figure.transFigure).bounds
        axes = figure.add_axes(bounds, frame_on=False, xticks=[], yticks=[])
        axes.imshow(image)
        axes.set_title(f"step {frame.t}", size=10, pad=3)
        axes.set_xlabel(captions[index], size=9, labelpad=2)
    keys = [Line2D([], [], marker=MARKERS[p], color=COLORS[p], ls="none") for p in range(players)]
    labels = [plot_label(label) for label in frames[0].labels]
    figure.legend(keys, labels, loc="upper center", ncols=min(players, 4), frameon=False)
    return figure


def save_filmstrip(
    path: FilePath, frames: Sequence[Frame], steps: Iterable[int] | None = None
) -> None:
    """Write a `filmstrip` fine enough for print. The suffix names the format."""
    save_figure(filmstrip(frames, steps), path, dpi=240)


def _caption(frame: Frame) -> str:
    each = ", ".join(f"{SEATS[p]}\xa0{frame.score(p)}" for p in range(len(frame.labels)))
    scores = f"each {frame.score(0)}" if frame.rules.shared_reward else each
    thieves = ", ".join(f"{SEATS[p]} steals" for p in frame.thieves)
    return f"{textwrap.fill(scores, 22)}\n{textwrap.fill(thieves, 24)}"
