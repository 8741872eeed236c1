"""How a plug sits in its socket, and what it meets when it moves along z."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tenonlab_tasks.assembly.parts import heights

_FINEST_CELL, _MOST_CELLS = 0.05e-3, 300
_TOUCH = 1e-3  # A shoulder may sink this far into its seat in a real file. That blocks nothing.


@dataclass(frozen=True)
class Fit:
    """Distances in metres, from the assembled pose."""

    lift: float  # The rise that puts all of the plug above all of the socket.
    drop: float  # How far the plug can go down before it lands on the socket; inf if it never does.
    obstruction: float  # The width of the widest piece of the socket that is in the way up; 0 if there is none.


def measure(plug: np.ndarray, socket: np.ndarray) -> Fit:
    """Measure two meshes, given as triangles (F, 3, 3)."""
    bounds = np.array([plug.min(axis=(0, 1)), plug.max(axis=(0, 1))])
    grid = heights.Grid.over(bounds, _FINEST_CELL, _MOST_CELLS)
    room = heights.bottom(plug, grid) - heights.top(socket, grid)
    in_the_way = room < -_TOUCH
    obstruction = 0.0
    if in_the_way.any():
        obstruction = (
            2 * ndimage.distance_transform_edt(np.pad(in_the_way, 1)).max() - 1
        ) * grid.cell
    drop = room[~in_the_way].min(initial=np.inf)
    return Fit(
        float(socket[..., 2].max() - bounds[0, 2]), max(float(drop), 0.0), float(obstruction)
    )
