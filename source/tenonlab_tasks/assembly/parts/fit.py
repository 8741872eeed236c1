"""How a plug sits in its socket, and what it meets on its way out."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.parts import heights
from tenonlab_tasks.assembly.parts.polygons import bounds_of
from tenonlab_tasks.assembly.parts.route import Route

EXPORT_ASSEMBLED = "Export both in the assembled pose, about one origin"

_FINEST_CELL = 0.05e-3  # m
_MAX_CELLS = 300  # each way
_LEAST_UNDERCUT = 0.05e-3  # m
SEAT_OVERLAP = 1e-3  # m. Real files sink a shoulder this far into its seat, which blocks nothing.


@dataclass(frozen=True)
class Fit:
    """What a plug meets on its way out, in metres from the assembled pose.

    Attributes:
        disassembly_distance: The rise after which the plug is free of the socket.
        drop: How far the plug can go down before it lands on the socket; inf if it never does.
        obstruction: The width of the widest piece of the socket that is in the way out; 0 if none.
        is_undercut: Whether the socket reaches over the plug anywhere, and not merely as a flat
            seat that the plug is sunk into. A shallow thread does so without being an obstruction.
        route: How the plug must turn on its way. None if it need not.
    """

    disassembly_distance: float
    drop: float
    obstruction: float
    is_undercut: bool = False
    route: Route | None = None


def along_z(plug: np.ndarray, socket: np.ndarray) -> Fit:
    """Measure the fit of a plug that moves straight along z.

    Args:
        plug: Triangles (F, 3, 3), in metres.
        socket: Likewise, in the same frame.

    Returns:
        The fit. The plug counts as free when all of it is above all of the socket.
    """
    bounds = bounds_of(plug)
    grid = heights.Grid.over(bounds, _FINEST_CELL, _MAX_CELLS)
    room_below_plug = heights.bottom(plug, grid) - heights.top(socket, grid)
    blocked = room_below_plug < -SEAT_OVERLAP
    drop = room_below_plug[~blocked].min(initial=np.inf)
    caught = room_below_plug[room_below_plug < -_LEAST_UNDERCUT]
    return Fit(
        disassembly_distance=float(socket[..., 2].max() - bounds[0, 2]),
        drop=max(float(drop), 0.0),
        obstruction=_width_in_cells(blocked) * grid.cell,
        is_undercut=bool(blocked.any() or (len(caught) and np.ptp(caught) > _LEAST_UNDERCUT)),
    )


def check_assembled(name: str, plug: np.ndarray, socket: np.ndarray) -> None:
    """Refuse two parts, given as triangles (F, 3, 3), whose bounds do not even overlap."""
    plug_low, plug_high = bounds_of(plug)
    socket_low, socket_high = bounds_of(socket)
    if (plug_low >= socket_high).any() or (socket_low >= plug_high).any():
        raise ConfigError(f"{name}: the plug is not in the socket. {EXPORT_ASSEMBLED}.")


def looks_swapped(plug: np.ndarray, socket: np.ndarray) -> bool:
    """Whether the plug, seen along z, is the wider of two parts given as triangles (F, 3, 3)."""
    plug_size = np.ptp(plug[..., :2], axis=(0, 1))
    socket_size = np.ptp(socket[..., :2], axis=(0, 1))
    return bool(plug_size.prod() > socket_size.prod())


def _width_in_cells(region: np.ndarray) -> float:
    """The diameter of the largest disc that fits in a region of a grid."""
    if not region.any():
        return 0.0
    distance_to_outside = ndimage.distance_transform_edt(np.pad(region, 1))
    return float(2 * distance_to_outside.max() - 1)
