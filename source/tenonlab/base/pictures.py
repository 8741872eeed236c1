"""Plots, through the matplotlib that the `view` extra brings."""

from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.names import import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf", ".jpg")
PICTURE_DPI = 110
"""`outputs.py` knows our pictures by it, those of earlier releases included."""


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure of this size in inches.

    It is not pyplot's, which would pick a window system and keep the figure alive.
    """
    figures = import_extra("matplotlib.figure", "view")
    return figures.Figure((width, height), layout="constrained")


def save_figure(figure: "Figure", path: Path) -> None:
    """Write `figure` in the format that the suffix of `path` names."""
    from tenonlab.base.files import atomic_path  # Its imports would slow every command's --help.

    _keep_text_as_text(figure)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=PICTURE_DPI)


def _keep_text_as_text(figure: "Figure") -> None:
    """Matplotlib would read a name such as `a$b$` as a formula.

    Tick labels are blank until they are asked for. Those of a logarithmic axis are left so, since
    they are formulas.
    """
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "linear":
                axis.get_ticklabels()
    for text in figure.findobj(import_extra("matplotlib.text", "view").Text):
        if "$" in text.get_text():
            text.set_parse_math(False)
