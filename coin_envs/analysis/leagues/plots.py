"""The pictures of a league: a heat map of its pairs, and a scatter plot of its entries."""

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coin_envs._support.checks import check_name
from coin_envs._support.figures import figure_of, new_figure
from coin_envs._support.labels import label_points
from coin_envs._support.tables import plot_label, shortened
from coin_envs.analysis.evaluation import evaluate
from coin_envs.analysis.leagues.tables import Row
from coin_envs.analysis.outcome import Outcome, rounded
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import name_of
from coin_envs.policies.scripts import is_script

_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#B87A00", "#5D3A9B")
_MARKERS = "os^Dvp<>"
_GRAY = "0.45"
_LANDMARKS = ("defect", "cooperate", "tit_for_tat")
# Past these numbers of entries, the heat map's cells, the points and the axes have no text.
_MOST_WRITTEN, _MOST_LABELED, _MOST_TICKS = 16, 24, 50


class Panel(NamedTuple):
    """What is drawn for one seat.

    Attributes:
        player: 0 for red and 1 for blue.
        reward: What that player's reward is called.
        rows: The entries, as `League.to_rows` gives them for that player.
        outcomes: The outcome of each pair, by red's and blue's name.
    """

    player: int
    reward: str
    rows: Sequence[Row]
    outcomes: Mapping[tuple[str, str], Outcome]


def league_figure(
    rules: Rules, panels: Sequence[Panel], kind: str | None, ax: Axes | None
) -> Figure:
    """Draw a row of plots for each panel, or one plot of the first panel on `ax`."""
    painters = {"matrix": _heat_map, "scatter": _scatter}
    kinds = list(painters) if kind is None else [check_name("kind", kind, painters)]
    if ax is not None:
        figure = figure_of(ax)
        painters[kinds[-1]](ax, panels[0], rules)
        return figure
    height = min(9.0, max(4.8, 1.6 + 0.42 * len(panels[0].rows)))
    figure = new_figure((height + 1.2) * len(kinds), height * len(panels))
    grid = figure.subplots(len(panels), len(kinds), squeeze=False)
    for row, panel in zip(grid, panels, strict=True):
        for axes, name in zip(row, kinds, strict=True):
            painters[name](axes, panel, rules)
    figure.suptitle(textwrap.fill(f"Coin Game league under {describe(rules)}", 55 * len(kinds)))
    return figure


def _heat_map(axes: Axes, panel: Panel, rules: Rules) -> None:
    names = [row["entry"] for row in panel.rows]
    outcomes = [[panel.outcomes[red, blue] for blue in names] for red in names]
    values = np.array([[each.reward_per_step[panel.player] for each in row] for row in outcomes])
    # The scripts set the least range of the colors, so that small differences do not look large.
    reach = max(np.abs(values).max(), np.abs(_landmarks(rules, panel.player)).max(), 1e-3)
    image = axes.imshow(values, cmap="PuOr", vmin=-reach, vmax=reach, aspect="auto")
    written = len(names) <= _MOST_WRITTEN
    for (row, column), value in np.ndenumerate(values) if written else ():
        # At this size, the tables' leading ~ would be taken for a minus sign.
        text = rounded(value, 2) + ("" if outcomes[row][column].exact else "*")
        color = "white" if abs(value) > 0.6 * reach else "black"
        axes.text(column, row, text, ha="center", va="center", color=color, fontsize=9)
    if not written:
        axes.figure.colorbar(image, ax=axes)
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_TICKS))
    labels, size = [_label(names[i]) for i in ticks], 10 if written else 7
    turn = 35 if written else 90
    axes.set_xticks(ticks, labels, rotation=turn, ha="right", va="center_baseline", size=size)
    axes.set_yticks(ticks, labels, size=size)
    for label in axes.get_xticklabels():
        label.set_rotation_mode("anchor")
    exact = all(each.exact for row in outcomes for each in row)
    sampled = "" if exact else " (* sampled)" if written else " (sampled)"
    axes.set(xlabel="blue", ylabel="red", title=panel.reward + sampled)


def _scatter(axes: Axes, panel: Panel, rules: Rules) -> None:
    axes.axhline(0, color="0.88", zorder=0)
    axes.axvline(0, color="0.88", zorder=0)
    rows, labeled = panel.rows, len(panel.rows) <= _MOST_LABELED
    points = np.array([(row["vs_defect"], row["self_play"]) for row in rows])
    widths = np.nan_to_num([(row["vs_defect_ci95"], row["self_play_ci95"]) for row in rows])
    style: dict[str, Any] = {"ms": 8, "mew": 1.5, "mfc": "none", "elinewidth": 1, "ls": "none"}
    named: list[tuple[Any, str, str]] = []
    if labeled:
        looks = zip(itertools.cycle(_MARKERS), itertools.cycle(_COLORS))
        for row, point, width, (marker, color) in zip(rows, points, widths, looks, strict=False):
            x, y = point
            axes.errorbar(x, y, width[1], width[0], marker=marker, color=color, **style)
            named.append((point, _label(row["entry"]), color))
    else:
        x, y = points.T
        axes.errorbar(x, y, widths[:, 1], widths[:, 0], marker="o", color=_COLORS[0], **style)
    # The scripts are always shown, so that the scale does not depend on who entered.
    entered = {name_of(as_policy(text)): at for at, text, _ in named if is_script(text)}
    for name, point in zip(_LANDMARKS, _landmarks(rules, panel.player), strict=True):
        if name not in entered or not np.allclose(entered[name], point, atol=0.01):
            axes.plot(*point, "+", color=_GRAY, ms=9, mew=1.5, zorder=1)
            named.append((point, name, _GRAY))
    places, texts, colors = zip(*named, strict=True)
    label_points(axes, np.array(places), texts, colors)
    axes.margins(0.15)
    bars = ", with 95% intervals" if widths.any() else ""
    axes.set(xlabel="against defect", ylabel="against itself", title=panel.reward + bars)


@lru_cache(maxsize=16)
def _landmarks(rules: Rules, player: int) -> np.ndarray:
    """Return each landmark script's reward in that seat, against `defect` and itself: (3, 2)."""
    episodes = max(1, min(10_000, 10**6 // rules.max_steps))

    def reward(script: str, other: str) -> float:
        pair = (other, script) if player else (script, other)
        return evaluate(*pair, rules=rules, episodes=episodes).reward_per_step[player]

    return np.array([(reward(name, "defect"), reward(name, name)) for name in _LANDMARKS])


def _label(name: str) -> str:
    return plot_label(shortened(name, 32))
