"""Figures that need no screen and no `pyplot`, and still show in a notebook."""

import io

from matplotlib.figure import Figure

from coin_envs._support.files import FilePath, replacing


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of that size in inches."""
    return _NotebookFigure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: FilePath) -> None:
    """Write a figure whole or not at all, in the format that the suffix of `path` names."""
    with replacing(path) as partial:
        figure.savefig(partial, dpi=120)
