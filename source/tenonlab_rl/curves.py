"""One picture of a run's learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tenonlab.base.errors import MissingExtraError
from tenonlab.base.pictures import new_figure, save_figure

_POINTS = 100


def draw_curves(
    curves: Mapping[str, Sequence[tuple[int, float, float]]], title: str, path: Path
) -> None:
    """One panel for each curve of (env step, sum, count). Without matplotlib there is no picture."""
    if not curves:
        return
    try:
        figure = new_figure(4.0 * len(curves), 3.2)
    except MissingExtraError:
        return
    from matplotlib.ticker import EngFormatter

    figure.suptitle(f"{title}: training episodes, with exploration noise", fontsize="medium")
    for axes, (key, points) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        steps, sums, counts = np.array(points).T
        starts = np.arange(0, len(steps), -(-len(steps) // _POINTS))
        pooled = np.add.reduceat(sums, starts) / np.add.reduceat(counts, starts)
        axes.plot(
            np.maximum.reduceat(steps, starts), pooled, marker="." if len(starts) < 20 else None
        )
        axes.set(title=key.rpartition("/")[2].replace("_", " "), xlabel="env steps", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    save_figure(figure, path)
