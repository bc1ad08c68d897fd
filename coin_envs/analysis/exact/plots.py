"""The picture of a Pareto frontier."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coin_envs._support.figures import figure_of, new_figure
from coin_envs._support.tables import plot_label
from coin_envs.core.presets import describe

# The marks are hollow and of different sizes, because several of them often lie on one point.
_MARKS = {
    "threats": ("x", "#000000", 9),
    "utilitarian": ("*", "#009E73", 17),
    "nash": ("o", "#D55E00", 14),
    "kalai_smorodinsky": ("+", "#0072B2", 10),
    "egalitarian": ("D", "#CC79A7", 7),
    "maximin": ("^", "#E69F00", 14),
    "both cooperate": ("p", "0.55", 8),
    "both defect": ("s", "0.55", 7),
}
_CROWDED = 0.25  # deals that span less than this share of the picture get a close-up


def frontier_figure(front: Any, solutions: Mapping[str, np.ndarray], ax: Any) -> Figure:
    """Draw a `Frontier` with these points (2,) on it, on the axes `ax` or on a new figure."""
    scripts = {name: front.references[name] for name in ("both cooperate", "both defect")}
    marks = {"threats": front.threats, **solutions, **scripts}
    title = f"What two players can earn under {describe(front.rules)}"
    deals = _deals(front.points, front.threats) if "nash" in front.solutions else np.empty((0, 2))
    if ax is not None:
        figure = figure_of(ax)
        _draw(ax, front.points, deals, marks)
        ax.legend(fontsize=8, markerscale=0.7, framealpha=0.6)
        ax.set_title(textwrap.fill(title, 60))
        return figure
    whole = np.ptp([*front.points, *marks.values()], axis=0)
    close_up = len(deals) and (np.ptp(deals, axis=0) < _CROWDED * whole).all()
    figure = new_figure(10.5 if close_up else 7, 5.6)
    panels = figure.subplots(1, 2 if close_up else 1, squeeze=False)[0]
    for axes in panels:
        _draw(axes, front.points, deals, marks)
    if close_up:
        margin = 0.1 * np.ptp(deals, axis=0)
        xlim, ylim = np.transpose([deals.min(axis=0) - margin, deals.max(axis=0) + margin])
        panels[0].set_title("The whole frontier", fontsize=10)
        panels[1].set_title("The deals that beat both threats", fontsize=10)
        panels[1].set(xlim=xlim, ylim=ylim)
    entries = panels[0].get_legend_handles_labels()
    place: dict[str, Any] = {"loc": "outside lower center", "ncols": 3 if close_up else 2}
    figure.legend(*entries, frameon=False, fontsize=9, markerscale=0.75, **place)
    figure.suptitle(textwrap.fill(title, 100 if close_up else 70))
    return figure


def _draw(axes: Axes, points: np.ndarray, deals: np.ndarray, marks: Mapping[str, Any]) -> None:
    axes.plot(*points.T, "-" if len(points) > 1 else ".", color="0.3", label="frontier")
    if len(deals):
        axes.fill(*deals.T, color="#009E73", alpha=0.13, lw=0, label="better than both threats")
    for name, (red, blue) in marks.items():
        marker, color, size = _MARKS.get(name, _MARKS["nash"])
        label = plot_label(f"{name} ({red:z.4f}, {blue:z.4f})")
        axes.plot(red, blue, marker, color=color, ms=size, mew=1.6, mfc="none", label=label)
    axes.margins(0.08)
    axes.set(xlabel="red's reward per step", ylabel="blue's reward per step")


def _deals(points: np.ndarray, threats: np.ndarray) -> np.ndarray:
    """Return the outline (n, 2) of the region between the threats and the frontier."""
    (red, blue), (reds, blues) = threats, points.T
    top = red, np.interp(red, reds, blues)
    right = np.interp(blue, blues[::-1], reds[::-1]), blue
    return np.array([threats, top, *points[(points > threats).all(axis=1)], right])
