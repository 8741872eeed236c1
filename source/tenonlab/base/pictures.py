"""Plots, through the matplotlib that the `view` extra brings."""

from pathlib import Path
from typing import Any

from tenonlab.base.names import import_extra

SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def new_figure(width: float, height: float) -> Any:
    """Of this size in inches. Not pyplot's, which would pick a window system and keep the figure."""
    return import_extra("matplotlib.figure", "view").Figure((width, height), layout="constrained")


def save_figure(figure: Any, path: Path) -> None:
    from tenonlab.base.files import atomic_path  # Its imports would slow every command's --help.

    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)
