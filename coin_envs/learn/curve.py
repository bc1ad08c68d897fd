"""The picture of a training run."""

import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from coin_envs._support.figures import new_figure
from coin_envs._support.tables import plot_label
from coin_envs.core.presets import describe
from coin_envs.policies.protocol import name_of
from coin_envs.render.board import BLUE, RED

_TITLES = {
    "reward_per_step": "Reward per step",
    "pick_speed": "Coins taken per step",
    "pick_own_color": "Own-color share",
}
# Blue is dashed, since the two curves often lie on each other.
_STYLES = {"red": (RED, "-"), "blue": (BLUE, "--")}


def learning_curve(result: Any) -> Figure:
    """Three panels, each with a line for each player."""
    figure, rows = new_figure(10, 3.5), result.history
    panels, steps = figure.subplots(1, 3), [row["steps"] for row in rows]
    for axes, (name, title) in zip(panels, _TITLES.items(), strict=True):
        for player, (color, dashes) in _STYLES.items():
            values = [row[f"{player}_{name}"] for row in rows]
            axes.plot(steps, values, dashes, color=color, marker="." if len(rows) < 10 else "")
        axes.set(title=title, xlabel="steps", xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(color="0.92")
    panels[1].set_ylim(bottom=0)
    panels[2].set_ylim(-0.03, 1.03)
    blue = "blue" if "blue" in result.learners else f"blue: {name_of(result.blue)[:40]}"
    labels = ["red", plot_label(blue)]
    figure.legend(panels[0].lines, labels, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(textwrap.fill(f"PPO under {describe(result.rules)}", 110))
    return figure
