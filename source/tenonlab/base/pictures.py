"""Plots, through the matplotlib that the `view` extra brings."""

from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.names import import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure of this size in inches.

    It is not pyplot's, which would pick a window system and keep the figure alive.
    """
    figures = import_extra("matplotlib.figure", "view")
    return figures.Figure((width, height), layout="constrained")


def save_figure(figure: "Figure", path: Path) -> None:
    """Write `figure` in the format that the suffix of `path` names."""
    from tenonlab.base.files import atomic_path  # Its imports would slow every command's --help.

    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)
