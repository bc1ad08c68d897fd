"""Figures that need no screen and no `pyplot`, and still show in a notebook."""

import io
from typing import Any, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coin_envs._support.files import FilePath, replacing
from coin_envs._support.suffixes import PLOT_SUFFIXES, check_suffix


class _Figure(Figure):
    def savefig(self, *args: Any, **options: Any) -> None:
        """Embed TrueType fonts, because conferences refuse matplotlib's default, Type 3."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """Return an empty figure of that size in inches."""
    return _Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: FilePath, *, dpi: int = 120) -> None:
    """Write a figure whole or not at all, in the format that the suffix of `path` names."""
    check_suffix(path, PLOT_SUFFIXES)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=dpi)


def figure_of(ax: object) -> Figure:
    """Return the figure that a caller's axes belong to."""
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    return cast(Figure, ax.figure.figure)  # also for axes in a subfigure
