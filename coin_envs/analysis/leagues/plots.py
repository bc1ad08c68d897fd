"""The pictures of a league: a heat map of its pairs, its entries, and its pairs on the frontier."""

import itertools
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from coin_envs._support.checks import check_name
from coin_envs._support.figures import figure_of, new_figure
from coin_envs._support.tables import plot_label, shortened
from coin_envs.analysis.evaluation import evaluate
from coin_envs.analysis.exact.pareto import frontier
from coin_envs.analysis.leagues.tables import Row
from coin_envs.analysis.outcome import Outcome, rounded
from coin_envs.core.presets import describe
from coin_envs.core.rules import Rules
from coin_envs.policies.loading import as_policy
from coin_envs.policies.play.episodes import default_episodes
from coin_envs.policies.protocol import name_of
from coin_envs.policies.scripts import is_script
from coin_envs.solver.limits import UnsolvableError

_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#B87A00", "#5D3A9B")
_MARKERS = "os^Dvp<>"
_GRAY = "0.45"
_LANDMARKS = {"defect": "x", "cooperate": "+", "tit_for_tat": "1"}  # with their markers
# Past these numbers of entries, the heat map's cells, the points and the axes have no text.
_MOST_WRITTEN, _MOST_LABELED, _MOST_TICKS = 16, 24, 50
_MOST_INSIDE = 8  # the names in a legend that fit among the points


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
    others = "blue" if rules.players == 2 else "all other seats"
    axes.set(xlabel=others, ylabel="red", title=panel.reward + sampled)


def _scatter(axes: Axes, panel: Panel, rules: Rules) -> None:
    axes.axhline(0, color="0.88", zorder=0)
    axes.axvline(0, color="0.88", zorder=0)
    rows, labeled = panel.rows, len(panel.rows) <= _MOST_LABELED
    points = np.array([(row["vs_defect"], row["self_play"]) for row in rows])
    widths = np.nan_to_num([(row["vs_defect_ci95"], row["self_play_ci95"]) for row in rows])
    style: dict[str, Any] = {"mew": 1.5, "mfc": "none", "elinewidth": 1, "ls": "none"}
    named: list[tuple[Any, str]] = []
    if labeled:
        for row, (x, y), width, look in zip(rows, points, widths, _looks(), strict=False):
            drawn = axes.errorbar(x, y, width[1], width[0], **look, **style)
            named.append((drawn.lines[0], _label(row["entry"])))
    else:
        x, y = points.T
        axes.errorbar(x, y, widths[:, 1], widths[:, 0], **next(_looks()), **style)
    # The scripts are always shown, so that the scale does not depend on who entered.
    names = (row["entry"] for row in rows)
    entered = {
        name_of(as_policy(n)): at for n, at in zip(names, points, strict=True) if is_script(n)
    }
    for (name, marker), point in zip(
        _LANDMARKS.items(), _landmarks(rules, panel.player), strict=True
    ):
        if name not in entered or not np.allclose(entered[name], point, atol=0.01):
            named.append(
                (axes.plot(*point, marker, color=_GRAY, ms=10, mew=1.5, zorder=1)[0], name)
            )
    _legend(axes, named)
    axes.margins(0.15)
    bars = ", with 95% intervals" if widths.any() else ""
    axes.set(xlabel="against defect", ylabel="against itself", title=panel.reward + bars)


def pairs_figure(
    rules: Rules, names: Sequence[str], rewards: np.ndarray, ax: Axes | None
) -> Figure:
    """Draw the rewards (entries, entries, 2). A color is red's entry, and a shape blue's."""
    ax = new_figure(9, 5.5).subplots() if ax is None else ax
    figure = figure_of(ax)
    ax.set(xlabel="red's reward per step", ylabel="blue's reward per step")
    with suppress(UnsolvableError):
        frontier(rules).plot(ax=ax)
    ax.set_title(textwrap.fill(f"Each pair of entries under {describe(rules)}", 60))
    named = list(zip(*ax.get_legend_handles_labels(), strict=True))
    looks = list(itertools.islice(_looks(), len(names)))
    for red, blue in np.ndindex(rewards.shape[:2]):
        color, marker = looks[red]["color"], looks[blue]["marker"]
        ax.plot(*rewards[red, blue], marker, color=color, ms=8, alpha=0.8, mec="white", zorder=3)
    if len(names) <= len(_COLORS):  # past that, colors repeat
        for name, look in zip(map(_label, names), looks, strict=True):
            named.append((Patch(color=look["color"]), f"red is {name}"))
        for name, look in zip(map(_label, names), looks, strict=True):
            mark = Line2D([], [], marker=look["marker"], color=_GRAY, ls="none")
            named.append((mark, f"blue is {name}"))
    _legend(ax, named)
    return figure


def _looks() -> Iterator[dict[str, Any]]:
    """Yield a style for each entry. The sizes differ too, so that equal points all show."""
    for marker, color, size in zip(
        *map(itertools.cycle, (_MARKERS, _COLORS, (8, 11, 14))), strict=True
    ):
        yield {"marker": marker, "color": color, "ms": size}


def _legend(axes: Axes, named: Sequence[tuple[Any, str]]) -> None:
    """Name the marks: within the axes if they are few, and otherwise beside them."""
    beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    place = beside if len(named) > _MOST_INSIDE else {}
    # A space keeps matplotlib from hiding a name that starts with an underscore.
    axes.legend(
        [mark for mark, _ in named],
        [f" {name}" for _, name in named],
        fontsize=9,
        labelspacing=0.7,
        **place,
    )


@lru_cache(maxsize=16)
def _landmarks(rules: Rules, player: int) -> np.ndarray:
    """Return each landmark script's reward in that seat, against `defect` and itself: (3, 2)."""
    episodes = default_episodes(rules, max(1, min(10_000, 10**6 // rules.max_steps)))

    def reward(script: str, other: str) -> float:
        pair = (other, script) if player else (script, other)
        return evaluate(*pair, rules=rules, episodes=episodes).reward_per_step[player]

    return np.array([(reward(name, "defect"), reward(name, name)) for name in _LANDMARKS])


def _label(name: str) -> str:
    return plot_label(shortened(name, 32))
