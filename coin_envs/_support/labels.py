"""Write names beside the points of a plot so that they do not cover each other."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation

_ANGLES = np.radians([0, 180, -90, 90, -45, -135, 45, 135, -20, -160, -70, -110])
_DISTANCES = (9, 20, 34, 50, 70, 95, 125)  # from the point, in printer's points
_MARKER = 5  # half the side of the square that a marker keeps free


def label_points(
    axes: Axes, points: np.ndarray, texts: Sequence[str], colors: Sequence[str]
) -> None:
    """Name the points (n, 2), in data coordinates. A name that stands far off gets a line."""
    labels = [
        axes.annotate(
            text,
            (x, y),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            color=color,
            fontsize=9,
            in_layout=False,
            arrowprops={"arrowstyle": "-", "color": color, "lw": 0.5, "shrinkA": 0, "shrinkB": 5},
            bbox={"boxstyle": "square,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.7},
        )
        for (x, y), text, color in zip(points, texts, colors, strict=True)
    ]
    axes.add_artist(_Placer(labels))


class _Placer(Artist):
    """Moves the labels just before they are drawn, when the axes' final size is known."""

    zorder = -1

    def __init__(self, labels: list[Annotation]) -> None:
        super().__init__()
        self._labels = labels
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        axes: Any = self.axes
        unit = renderer.points_to_pixels(1)
        points = axes.transData.transform([label.xy for label in self._labels]) / unit
        frame = axes.bbox.get_points() / unit
        taken = [np.array([point - _MARKER, point + _MARKER]) for point in points]
        for label, point in zip(self._labels, points, strict=True):
            font = label.get_fontproperties()
            width = renderer.get_text_width_height_descent(label.get_text(), font, False)[0]
            half = np.array([width / unit / 2 + 2, 0.7 * font.get_size_in_points()])
            boxes = [point + np.array([at - half, at + half]) for at in _offsets(half)]
            # The nearest place that is free and inside the axes, or else the least covered.
            costs = [
                _shared_area(box, np.array(taken))
                + 4 * (_shared_area(box, box[None]) - _shared_area(box, frame[None]))
                for box in boxes
            ]
            best = int(np.argmin(np.round(costs, 3)))
            taken.append(boxes[best])
            label.xyann = tuple(boxes[best].mean(axis=0) - point)
            label.arrow_patch.set_visible(best >= len(_ANGLES) or _crowded(point, points))  # type: ignore[union-attr]


def _offsets(half: np.ndarray) -> Iterator[np.ndarray]:
    """Yield places for the center of a label of that half-size, the nearest first."""
    for distance in _DISTANCES:
        for angle in _ANGLES:
            direction = np.array([np.cos(angle), np.sin(angle)])
            yield distance * direction + half * np.sign(direction.round(3))


def _shared_area(box: np.ndarray, others: np.ndarray) -> float:
    """Sum what a box (2, 2) shares with others (n, 2, 2). Each is its lower and upper corner."""
    sides = np.minimum(box[1], others[:, 1]) - np.maximum(box[0], others[:, 0])
    return float(np.maximum(sides, 0).prod(axis=1).sum())


def _crowded(point: np.ndarray, points: np.ndarray) -> bool:
    return bool((np.hypot(*(points - point).T) < 6 * _MARKER).sum() > 1)
