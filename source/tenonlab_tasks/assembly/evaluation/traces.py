"""Depth and force against time: logged deployments, drawn beside simulated episodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tenonlab.base.pictures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SIZE = (9.0, 6.5)  # in
MM_PER_M = 1000.0
SIMULATED_COLOUR = "0.7"
MOST_LABELS = 8


class Trace(NamedTuple):
    """One episode, from the skill's first step."""

    time: np.ndarray
    """(T,) s."""
    depth: np.ndarray
    """(T,) m by which the plug has entered its socket. Above the rim it is negative."""
    force: np.ndarray
    """(T,) N: the size of the contact force."""
    seat_depth: float
    """m: the depth of a seated plug."""


def trace_figure(logged: Mapping[str, Trace], simulated: Sequence[Trace]) -> Figure:
    """`logged` holds each deployment by its label."""
    figure = new_figure(*PICTURE_SIZE)
    depth_axes, force_axes = figure.subplots(2, sharex=True)
    legend = {}
    for trace in simulated:
        style = {"color": SIMULATED_COLOUR, "linewidth": 0.7}
        (line,) = depth_axes.plot(trace.time, MM_PER_M * trace.depth, **style)
        force_axes.plot(trace.time, trace.force, **style)
        legend[f"{len(simulated)} simulated"] = line
    for index, (label, trace) in enumerate(logged.items()):
        style = {"color": f"C{index}", "linewidth": 1.6}
        (line,) = depth_axes.plot(trace.time, MM_PER_M * trace.depth, **style)
        force_axes.plot(trace.time, trace.force, **style)
        if len(logged) <= MOST_LABELS:
            legend[label] = line
        else:
            legend.setdefault(f"{len(logged)} logged, in colours", line)

    depth_axes.axhline(0, color="black", linewidth=0.6)
    for depth in {trace.seat_depth for trace in logged.values()}:
        legend["seat"] = depth_axes.axhline(
            MM_PER_M * depth, color="black", linewidth=0.8, linestyle="--"
        )
    depth_axes.set(ylabel="depth below the rim (mm)")
    depth_axes.invert_yaxis()
    force_axes.set(ylabel="contact force (N)", xlabel="time since the skill began (s)")
    force_axes.set_ylim(bottom=0)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=2, frameon=False)
    return figure
