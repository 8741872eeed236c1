"""Measure a mesh's distance field. Signs come from the winding number, so it may have holes.

The kernels work in the grid's frame, and their unit of length is the cell.
"""

# mypy: disable-error-code="no-untyped-def"

from collections.abc import Callable

import numpy as np
import trimesh

from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, cpu_count, wp
from tenonlab.sim.contact.cfg import ContactCfg
from tenonlab.sim.contact.distance import (
    LEAST_ERROR,
    IndexedMesh,
    Surface,
    signed_distance,
    unsigned_distance,
)
from tenonlab.sim.contact.field import BORDER, BRICK, QUANTUM, SIDE, SPLIT, Field

wp.set_module_options(KERNEL_OPTIONS)

_BAND = 1.15  # cells from a cell's centre within which a surface counts: half a diagonal and a bit
_LARGEST_STORED = 32_000  # units of the coarse grid's int16
_STORED_AS_ZERO = 0.4 * QUANTUM  # cells
_EDGE_BAND = 0.6  # fine cells from the surface within which a corner makes its cell count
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
    first: int,
    stride: int,
    mesh: Surface,
    step: float,
    corners: wp.array[wp.vec3],
    out: wp.array2d[float],
):
    item = first + stride * wp.tid()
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

    def bricks(self, corners: np.ndarray, size: float, progress: float) -> np.ndarray:
        """(n, BRICK) distances in the cubes of one `size` that start at `corners` (n, 3)."""
        return self.measure(_measure_bricks, corners, progress, size / SPLIT, each=(BRICK,))

    def measure(
        self,
        kernel: wp.Kernel,
        points: np.ndarray,
        progress: float,
        *lengths: float,
        each: tuple[int, ...] = (),
    ) -> np.ndarray:
        """The kernel's results (..., *each) for `points` (..., 3)."""
        results = []
        for batch in np.array_split(points.reshape(-1, 3), _BATCHES):
            out = wp.empty((len(batch), *each), dtype=float, device="cpu")
            args = [self._mesh.surface, *lengths, wp.array(batch, dtype=wp.vec3, device="cpu"), out]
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
    bricks = gauge.bricks(curved, size=1.0, progress=0.35)
    brick_of_cell = np.full(shape, -1, np.int32)
    brick_of_cell[tuple(curved.T)] = np.arange(len(curved))

    edge_cells, edge_corners = _rounded_cells(gauge, curved, bricks, cfg.max_rounding)
    edge_bricks = gauge.bricks(edge_corners, size=1 / SPLIT, progress=0.15)

    return Field(
        origin=origin,
        cell=np.array(cell),
        quantum=np.array(quantum),
        coarse=np.round(coarse / quantum).astype(np.int16),
        brick_of_cell=brick_of_cell,
        bricks=np.round(bricks / QUANTUM).astype(np.int16),
        edge_cells=edge_cells.astype(np.int32),
        edge_bricks=np.round(edge_bricks / QUANTUM).astype(np.int16),
    )


def _curved_cells(gauge: _Gauge, coarse: np.ndarray, flatness: float) -> np.ndarray:
    """(n, 3) indices of the cells near the surface in which interpolating `coarse` is wrong."""
    corners = np.lib.stride_tricks.sliding_window_view(coarse, (2, 2, 2))
    cells = np.argwhere(np.abs(corners).min(axis=(3, 4, 5)) < _BAND)
    at_centres = gauge.measure(_measure_nearby, cells + 0.5, progress=0.05)
    cells = cells[at_centres < _BAND]
    errors = _interpolation_errors(gauge, corners[tuple(cells.T)], cells, size=1.0, progress=0.1)
    return cells[errors > flatness]


def _rounded_cells(
    gauge: _Gauge, origins: np.ndarray, bricks: np.ndarray, max_rounding: float
) -> tuple[np.ndarray, np.ndarray]:
    """The bricks' cells at the surface in which interpolating is still wrong.

    Args:
        origins: (B, 3) where each brick starts.
        bricks: (B, BRICK) their distances.

    Returns:
        Each such cell's first node: (n,) its index in `bricks.ravel()`, and (n, 3) its place.
    """
    size = 1 / SPLIT
    if max_rounding >= size:  # No distance changes by that much from the nearest node's.
        return np.empty(0, int), np.empty((0, 3))
    cubes = bricks.reshape(-1, SIDE, SIDE, SIDE)
    corners = np.lib.stride_tricks.sliding_window_view(cubes, (2, 2, 2), axis=(1, 2, 3))
    cells = np.argwhere(np.abs(corners).min(axis=(4, 5, 6)) < _EDGE_BAND * size)
    places = origins[cells[:, 0]] + cells[:, 1:] * size
    errors = _interpolation_errors(gauge, corners[tuple(cells.T)], places, size, progress=0.05)
    is_rounded = errors > max_rounding
    return np.ravel_multi_index(tuple(cells[is_rounded].T), cubes.shape), places[is_rounded]


def _interpolation_errors(
    gauge: _Gauge, corners: np.ndarray, places: np.ndarray, size: float, progress: float
) -> np.ndarray:
    """(n,) in cubes of one `size`, from their `corners` (n, 2, 2, 2) and their `places` (n, 3)."""
    # Each cube is probed at its centre, and at the centres of its faces.
    probes = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / 2 + 0.5
    weights = np.stack([1 - probes, probes], axis=-1)
    interpolated = np.einsum(
        "nijk,pi,pj,pk->np", corners, weights[:, 0], weights[:, 1], weights[:, 2]
    )
    measured = gauge.measure(_measure_nearby, places[:, None] + size * probes, progress)
    return np.abs(measured - np.abs(interpolated)).max(axis=1)
