"""The picture of a league."""

import itertools
import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from coin_envs._support.figures import new_figure
from coin_envs._support.tables import plot_label
from coin_envs.analysis.outcome import rounded
from coin_envs.core.presets import describe

_COLORS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^Dv+xp<>"
_LONGEST_LABEL = 32


def league_figure(table: Any) -> Figure:
    """A heat map and a scatter plot, side by side."""
    height = max(4.8, 1.6 + 0.42 * len(table.names))
    figure = new_figure(2 * height + 3, height)
    left, right = figure.subplots(1, 2, width_ratios=(1.15, 1))
    labels = [plot_label(_shortened(name)) for name in table.names]
    _heat_map(left, table, labels)
    _plane(right, table, labels)
    figure.suptitle(textwrap.fill(f"Coin Game league under {describe(table.rules)}", 110))
    return figure


def _shortened(name: str) -> str:
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def _heat_map(axes: Any, table: Any, labels: list[str]) -> None:
    outcomes = [[table[red, blue] for blue in table.names] for red in table.names]
    values = np.array([[each.reward_per_step[0] for each in row] for row in outcomes])
    reach = max(np.abs(values).max(), 1e-3)
    axes.imshow(values, cmap="PuOr", vmin=-reach, vmax=reach, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        text = ("" if outcomes[row][column].exact else "~") + rounded(value, 2)
        color = "white" if abs(value) > 0.6 * reach else "black"
        axes.text(column, row, text, ha="center", va="center", color=color, fontsize=9)
    axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), labels)
    sampled = "" if all(each.exact for row in outcomes for each in row) else " (~ sampled)"
    axes.set(xlabel="blue", ylabel="red", title=f"Red's reward per step{sampled}")


def _plane(axes: Any, table: Any, labels: list[str]) -> None:
    axes.axhline(0, color="0.85", zorder=0)
    axes.axvline(0, color="0.85", zorder=0)
    styles = zip(itertools.cycle(_MARKERS), itertools.cycle(_COLORS))
    points = [
        axes.plot(each.vs_defect, each.self_play, marker, color=color, ms=10, mew=1.6, mfc="none")[
            0
        ]
        for each, (marker, color) in zip(table.standings.values(), styles, strict=False)
    ]
    legend = axes.legend(points, ["name"] * len(points), loc="upper left", bbox_to_anchor=(1, 1))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # given at once, a name that starts with "_" would be dropped
    legend.set_frame_on(False)
    axes.margins(0.1)
    axes.set(
        xlabel="reward per step against defect",
        ylabel="reward per step against itself",
        title="Top right: cooperates, yet is not exploited",
    )
