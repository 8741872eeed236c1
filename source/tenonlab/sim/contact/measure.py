"""Measure a mesh's distance field. Signs come from the winding number, so it may have holes.

The kernels work in the grid's frame, and their unit of length is the cell.
"""

# mypy: disable-error-code="no-untyped-def"

from collections.abc import Callable

import numpy as np
import trimesh

from tenonlab.base.kernels import Launch, cpu_count, wp
from tenonlab.sim.contact.cfg import ContactCfg
from tenonlab.sim.contact.distance import (
    LEAST_ERROR,
    IndexedMesh,
    Surface,
    signed_distance,
    unsigned_distance,
)
from tenonlab.sim.contact.field import BORDER, BRICK, QUANTUM, SIDE, SPLIT, Field

wp.set_module_options({"enable_backward": False})

_BAND = 1.15  # cells from a cell's centre within which a surface counts: half a diagonal and a bit
_LARGEST_STORED = 32_000  # units of the coarse grid's int16
_STORED_AS_ZERO = 0.4 * QUANTUM  # cells
_BATCHES = 8  # launches for each measurement, so that the progress bar moves


@wp.kernel
def _measure_points(
    first: int, stride: int, mesh: Surface, points: wp.array[wp.vec3], out: wp.array[float]
):
    item = first + stride * wp.tid()
    out[item] = signed_distance(mesh, points[item], 1.0e6)


@wp.kernel
def _measure_nearby(
    first: int, stride: int, mesh: Surface, points: wp.array[wp.vec3], out: wp.array[float]
):
    item = first + stride * wp.tid()
    out[item] = unsigned_distance(mesh, points[item], _BAND + 0.5)


@wp.kernel
def _measure_bricks(
    first: int, stride: int, mesh: Surface, corners: wp.array[wp.vec3], out: wp.array2d[float]
):
    item = first + stride * wp.tid()
    step = 1.0 / float(SPLIT)
    out[item, 0] = signed_distance(mesh, corners[item], _BAND + 1.0)
    for node in range(1, BRICK):
        place = wp.vec3i(node // (SIDE * SIDE), (node // SIDE) % SIDE, node % SIDE)
        strides = wp.vec3i(SIDE * SIDE, SIDE, 1)
        # Of the neighbours already measured, the one nearest the surface bounds the search.
        # The farthest gives the sign, which is costly to find, if no surface can lie between.
        nearest = wp.float32(1.0e6)
        farthest = wp.float32(0.0)
        for axis in range(3):
            if place[axis] > 0:
                beside = out[item, node - strides[axis]]
                nearest = wp.min(nearest, wp.abs(beside))
                farthest = wp.where(wp.abs(beside) > wp.abs(farthest), beside, farthest)
        point = corners[item] + wp.vec3(place) * step
        distance = unsigned_distance(mesh, point, nearest + step)
        # The sign of a node that may lie on the surface is of no account, and is not passed on.
        margin = wp.where(distance < mesh.error, LEAST_ERROR, mesh.error)
        same_side = distance + wp.abs(farthest) > step + margin and wp.abs(farthest) > margin
        if same_side or distance < _STORED_AS_ZERO:
            out[item, node] = distance * wp.sign(farthest)
        else:
            out[item, node] = signed_distance(mesh, point, distance + mesh.error)


class _Gauge:
    """Runs the kernels above on one mesh, and reports the progress."""

    def __init__(self, mesh: IndexedMesh, advance: Callable[[float], None]) -> None:
        self._mesh = mesh
        self._advance = advance

    def measure(
        self, kernel: wp.Kernel, points: np.ndarray, progress: float, each: tuple[int, ...] = ()
    ) -> np.ndarray:
        """The kernel's results (..., *each) for `points` (..., 3)."""
        results = []
        for batch in np.array_split(points.reshape(-1, 3), _BATCHES):
            out = wp.empty((len(batch), *each), dtype=float, device="cpu")
            args = [self._mesh.surface, wp.array(batch, dtype=wp.vec3, device="cpu"), out]
            Launch(kernel, len(batch), args, threads=cpu_count())()
            results.append(out.numpy())
            self._advance(progress / _BATCHES)
        return np.concatenate(results).reshape(*points.shape[:-1], *each)


def grid_volume(extents: np.ndarray, cfg: ContactCfg) -> float:
    """m³ in the grid round a mesh of this size (3,), if it gets the cells that were asked for."""
    return float(np.prod(extents + 2 * BORDER * cfg.cell_size))


def bake_field(mesh: trimesh.Trimesh, cfg: ContactCfg, advance: Callable[[float], None]) -> Field:
    """The field of an outward-facing mesh. The amounts given to `advance` add up to one."""
    cell = max(cfg.cell_size, (grid_volume(mesh.extents, cfg) / cfg.max_nodes) ** (1 / 3))
    origin = mesh.bounds[0] - BORDER * cell
    shape = np.ceil(mesh.extents / cell).astype(int) + 2 * BORDER + 1
    gauge = _Gauge(IndexedMesh(mesh, origin, cell), advance)

    nodes = np.moveaxis(np.indices(shape, dtype=np.float32), 0, -1)
    coarse = gauge.measure(_measure_points, nodes, progress=0.3)
    quantum = np.abs(coarse).max() / _LARGEST_STORED

    curved = _curved_cells(gauge, coarse, cfg.flatness)
    bricks = gauge.measure(_measure_bricks, curved, progress=0.55, each=(BRICK,))
    brick_of_cell = np.full(shape, -1, np.int32)
    brick_of_cell[tuple(curved.T)] = np.arange(len(curved))

    return Field(
        origin=origin,
        cell=np.array(cell),
        quantum=np.array(quantum),
        coarse=np.round(coarse / quantum).astype(np.int16),
        brick_of_cell=brick_of_cell,
        bricks=np.round(bricks / QUANTUM).astype(np.int16),
    )


def _curved_cells(gauge: _Gauge, coarse: np.ndarray, flatness: float) -> np.ndarray:
    """(n, 3) indices of the cells near the surface in which interpolating `coarse` is wrong."""
    corners = np.lib.stride_tricks.sliding_window_view(coarse, (2, 2, 2))
    cells = np.argwhere(np.abs(corners).min(axis=(3, 4, 5)) < _BAND)
    at_centres = gauge.measure(_measure_nearby, cells + 0.5, progress=0.05)
    cells = cells[at_centres < _BAND]

    # Each cell is probed at its centre, and at the centres of its faces.
    probes = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / 2 + 0.5
    weights = np.stack([1 - probes, probes], axis=-1)
    interpolated = np.einsum(
        "nijk,pi,pj,pk->np", corners[tuple(cells.T)], weights[:, 0], weights[:, 1], weights[:, 2]
    )
    measured = gauge.measure(_measure_nearby, cells[:, None] + probes, progress=0.1)
    errors = np.abs(measured - np.abs(interpolated)).max(axis=1)
    return cells[errors > flatness]
