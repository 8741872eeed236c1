"""One picture of a run's learning curves."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tenonlab.base.errors import MissingExtraError
from tenonlab.base.pictures import new_figure, save_figure
from tenonlab_rl.checkpoint import CurvePoint

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL_WIDTH = 4.0  # inches
PANEL_HEIGHT = 3.2  # inches
MOST_POINTS = 100
FEW_POINTS = 20  # With fewer, each point is marked.


def draw_curves(curves: Mapping[str, Sequence[CurvePoint]], title: str, path: Path) -> None:
    """Draw one panel for each log key. Without matplotlib there is no picture."""
    if not curves:
        return
    try:
        figure = new_figure(PANEL_WIDTH * len(curves), PANEL_HEIGHT)
    except MissingExtraError:
        return
    figure.suptitle(f"{title}: training episodes, with exploration noise", fontsize="medium")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for axes, (key, points) in zip(panels, curves.items(), strict=True):
        _draw_panel(axes, key, points)
    save_figure(figure, path)


def _draw_panel(axes: Axes, key: str, points: Sequence[CurvePoint]) -> None:
    from matplotlib.ticker import EngFormatter

    # Neighbouring iterations are pooled into bins, each drawn at its last env step.
    steps, sums, counts = np.array(points).T
    bin_starts = np.arange(0, len(points), math.ceil(len(points) / MOST_POINTS))
    bin_steps = np.maximum.reduceat(steps, bin_starts)
    bin_means = np.add.reduceat(sums, bin_starts) / np.add.reduceat(counts, bin_starts)

    axes.plot(bin_steps, bin_means, marker="." if len(bin_starts) < FEW_POINTS else None)
    axes.set(title=key.partition("/")[2].replace("_", " "), xlabel="env steps", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
