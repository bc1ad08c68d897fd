"""The picture of a Pareto frontier."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from coin_envs._support.figures import new_figure

# The marks are hollow and of different sizes, because two of them often lie on one point.
_MARKS = {
    "largest sum": ("*", "#009E73", 15),
    "both cooperate": ("o", "#CC79A7", 12),
    "both defect": ("s", "#000000", 8),
}


def frontier_figure(
    points: np.ndarray, references: Mapping[str, np.ndarray], rules_name: str, axes: Any
) -> Figure:
    """Draw the corners (k, 2) and the reference points, on `axes` or on a new figure."""
    axes = new_figure(6, 5.2).subplots() if axes is None else axes
    axes.plot(*points.T, ".-", color="0.35", markersize=4, label="frontier")
    for name, (red, blue) in references.items():
        marker, color, size = _MARKS[name]
        label = f"{name} ({red:z.2f}, {blue:z.2f})"
        axes.plot(red, blue, marker, color=color, ms=size, mew=1.6, mfc="none", label=label)
    # Above and to the right of these lines, both players do better than by defecting.
    axes.axvline(references["both defect"][0], color="0.8", linestyle=":", zorder=0)
    axes.axhline(references["both defect"][1], color="0.8", linestyle=":", zorder=0)
    axes.margins(0.08)
    axes.legend()
    axes.set(xlabel="red's reward per step", ylabel="blue's reward per step")
    axes.set_title(textwrap.fill(f"What two players can earn under {rules_name}", 60))
    return axes.figure
