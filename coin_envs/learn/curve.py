"""The picture of a training run."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from coin_envs._support.figures import new_figure
from coin_envs._support.tables import plot_label
from coin_envs.core.rules import SEATS
from coin_envs.render.board import COLORS

_SAMPLED_PANELS = {
    "reward_per_step": "Reward per step",
    "pick_speed": "Coins taken per step",
    "pick_own_color": "Own-color share",
}
_EXACT_PANELS = {
    "reward_per_step": "It gets with its partner",
    "vs_defect": "It gets against defect",
    "cooperate_gets": "cooperate gets against it",
    "best_response_gets": "A best responder gets",
}


def learning_curve(
    history: Sequence[Mapping[str, float]], title: str, labels: Sequence[str], shared_reward: bool
) -> Figure:
    """Draw a panel for each figure of the history, with a line for each player."""
    exact = "red_best_response_gets" in history[0]
    titles, time = (_EXACT_PANELS, "updates") if exact else (_SAMPLED_PANELS, "steps")
    figure = new_figure(3 * len(titles) + 0.8, 3.5)
    panels, times = figure.subplots(1, len(titles)), [row[time] for row in history]
    for axes, (name, heading) in zip(panels, titles.items(), strict=True):
        for player, color in zip(SEATS[: len(labels)], COLORS, strict=False):
            dashes = "-" if player == "red" else "--"  # the curves often lie on each other
            values = [row.get(f"{player}_{name}", math.nan) for row in history]
            axes.plot(times, values, dashes, color=color, marker="." if len(times) < 10 else "")
        axes.set(title=heading, xlabel=time, xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(color="0.92")
    if exact:
        panels[0].set_ylabel("reward per step")
    else:
        panels[1].set_ylim(bottom=0)
        panels[2].set_ylim(-0.03, 1.03)
    if shared_reward:
        panels[0].set_ylabel("the sum of all rewards, per step")
    names, columns = [*map(plot_label, labels)], min(len(labels), 4)
    figure.legend(panels[0].lines, names, loc="outside lower center", ncols=columns, frameon=False)
    figure.suptitle(textwrap.fill(plot_label(title), 110))
    return figure
