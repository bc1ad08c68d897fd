"""Plots of what happens at each step of an episode."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coin_envs._support.figures import new_figure
from coin_envs.core.rules import SEATS
from coin_envs.render.board import BLUE, COLORS, INK, MARKERS, RED


def steps_figure(curves: Mapping[str, np.ndarray]) -> Figure:
    """Draw a panel for each array (steps, P), by its title, with a line for each player."""
    figure = new_figure(4 * len(curves), 3.4)
    for axes, (title, values) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        for seat, line in enumerate(values.T):
            marks = {"marker": MARKERS[seat], "ms": 5, "markevery": (0.03 * seat, 0.25)}
            axes.plot(
                line, "--" if seat % 2 else "-", color=COLORS[seat], label=SEATS[seat], **marks
            )
        _finish(axes, title)
    figure.axes[0].legend(frameon=False)
    return figure


def probe_figure(
    control: np.ndarray, probe: np.ndarray, gain: np.ndarray, at: int, title: str, reward: str
) -> Figure:
    """Draw how a policy answers a theft.

    Args:
        control: (steps,), the probability that the policy steals if its partner never does.
        probe: (steps,), the same if the partner steals once.
        gain: (steps,), what the partner earns at each step in the probe, less that in the control.
        at: The step from which the partner tries to steal.
        title: The figure's title.
        reward: What the partner's reward is called.
    """
    figure = new_figure(10, 3.8)
    thefts, gains = figure.subplots(1, 2)
    thefts.plot(probe, color=RED, label="the partner steals once")
    thefts.plot(control, "--", color=INK, label="the partner cooperates")
    thefts.fill_between(range(len(probe)), control, probe, color=RED, alpha=0.15, lw=0)
    gains.plot(np.cumsum(gain), color=BLUE)
    for axes in (thefts, gains):
        axes.axvline(at, color="0.6", ls=":", label="the partner starts to defect")
    _finish(thefts, "Probability that the policy steals")
    _finish(gains, f"The partner's {reward} from its theft, so far")
    # A least range keeps a tiny answer from looking like a strong one.
    thefts.set_ylim(top=max(thefts.get_ylim()[1], 0.4))
    thefts.legend(frameon=False, fontsize=9)
    figure.suptitle(title)
    return figure


def _finish(axes: Axes, title: str) -> None:
    axes.axhline(0, color="0.85", zorder=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="step", title=title)
