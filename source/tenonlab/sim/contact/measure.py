"""Measure a mesh's distance field. Signs come from the winding number, so the mesh need not be watertight."""

# mypy: disable-error-code="no-untyped-def"

from collections.abc import Callable

import numpy as np
import trimesh

from tenonlab.base.kernels import Launch, cpu_count, wp
from tenonlab.sim.contact.field import BORDER, BRICK, QUANTUM, SIDE, SPLIT, Field

wp.set_module_options({"enable_backward": False})

CELL = 1e-3  # m; larger only for a part that would need more than _MOST_NODES
_MOST_NODES = 2_000_000
_BAND = 1.15  # cells from its centre to the surface within which a cell may get a brick: half a diagonal and a bit
_FLAT = 0.004  # cells of error that the coarse grid may make there


@wp.func
def _signed_distance(mesh: wp.uint64, point: wp.vec3, limit: float) -> float:
    found = wp.mesh_query_point_sign_winding_number(mesh, point, limit)
    if not found.result:
        return limit
    return found.sign * wp.length(point - wp.mesh_eval_position(mesh, found.face, found.u, found.v))


@wp.kernel
def _measure_points(
    first: int, stride: int, mesh: wp.uint64, points: wp.array[wp.vec3], out: wp.array[float]
):
    item = first + stride * wp.tid()
    out[item] = _signed_distance(mesh, points[item], 1.0e6)


@wp.func
def _unsigned_distance(mesh: wp.uint64, point: wp.vec3, limit: float) -> float:
    found = wp.mesh_query_point_no_sign(mesh, point, limit)
    if not found.result:
        return limit
    return wp.length(point - wp.mesh_eval_position(mesh, found.face, found.u, found.v))


@wp.kernel
def _measure_nearby(
    first: int, stride: int, mesh: wp.uint64, points: wp.array[wp.vec3], out: wp.array[float]
):
    item = first + stride * wp.tid()
    out[item] = _unsigned_distance(mesh, points[item], _BAND + 0.5)


@wp.kernel
def _measure_bricks(
    first: int, stride: int, mesh: wp.uint64, corners: wp.array[wp.vec3], out: wp.array2d[float]
):
    item = first + stride * wp.tid()
    step = 1.0 / float(SPLIT)
    out[item, 0] = _signed_distance(mesh, corners[item], _BAND + 1.0)
    for node in range(1, BRICK):
        place = wp.vec3i(node // (SIDE * SIDE), (node // SIDE) % SIDE, node % SIDE)
        strides = wp.vec3i(SIDE * SIDE, SIDE, 1)
        # The nearest neighbour bounds the search. The farthest gives the costly sign, if no surface can lie between.
        nearest, farthest = wp.float32(1.0e6), wp.float32(0.0)
        for axis in range(3):
            if place[axis] > 0:
                beside = out[item, node - strides[axis]]
                nearest = wp.min(nearest, wp.abs(beside))
                farthest = wp.where(wp.abs(beside) > wp.abs(farthest), beside, farthest)
        point = corners[item] + wp.vec3(place) * step
        distance = _unsigned_distance(mesh, point, nearest + step)
        if distance + wp.abs(farthest) > 1.01 * step and wp.abs(farthest) > 0.01 * step:
            out[item, node] = distance * wp.sign(farthest)
        else:
            out[item, node] = _signed_distance(mesh, point, distance + 0.01 * step)


def bake_field(mesh: trimesh.Trimesh, advance: Callable[[float], None]) -> Field:
    """Measure the field of an outward-facing mesh. The amounts given to `advance` add up to one."""
    cell = max(CELL, float(np.prod(mesh.extents + 2 * BORDER * CELL) / _MOST_NODES) ** (1 / 3))
    origin = mesh.bounds[0] - BORDER * cell
    shape = np.ceil(mesh.extents / cell).astype(int) + 2 * BORDER + 1
    tree = wp.Mesh(
        wp.array((mesh.vertices - origin) / cell, dtype=wp.vec3, device="cpu"),
        wp.array(mesh.faces.ravel(), dtype=wp.int32, device="cpu"),
        support_winding_number=True,
    )

    def measure(
        kernel: wp.Kernel, points: np.ndarray, share: float, width: tuple[int, ...] = ()
    ) -> np.ndarray:
        pieces = []
        for piece in np.array_split(points.reshape(-1, 3), 8):
            out = wp.empty((len(piece), *width), dtype=float, device="cpu")
            args = [tree.id, wp.array(piece, dtype=wp.vec3, device="cpu"), out]
            Launch(kernel, len(piece), args, threads=cpu_count())()
            pieces.append(out.numpy())
            advance(share / 8)
        return np.concatenate(pieces).reshape(*points.shape[:-1], *width)

    coarse = measure(_measure_points, np.moveaxis(np.indices(shape, dtype=np.float32), 0, -1), 0.3)
    cubes = np.lib.stride_tricks.sliding_window_view(coarse, (2, 2, 2))
    cells = np.argwhere(np.abs(cubes).min(axis=(3, 4, 5)) < _BAND)
    cells = cells[measure(_measure_nearby, cells + 0.5, 0.05) < _BAND]

    # A cell is flat if interpolation is right at its centre and at the centres of its faces.
    probes = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) / 2 + 0.5
    weights = np.stack([1 - probes, probes], axis=-1)
    guess = np.einsum(
        "nijk,pi,pj,pk->np", cubes[tuple(cells.T)], weights[:, 0], weights[:, 1], weights[:, 2]
    )
    cells = cells[
        np.abs(measure(_measure_nearby, cells[:, None] + probes, 0.1) - np.abs(guess)).max(axis=1)
        > _FLAT
    ]

    brick_of_cell = np.full(shape, -1, np.int32)
    brick_of_cell[tuple(cells.T)] = np.arange(len(cells))
    bricks = np.round(measure(_measure_bricks, cells, 0.55, (BRICK,)) / QUANTUM).astype(np.int16)
    quantum = np.abs(coarse).max() / 32_000
    return Field(
        origin,
        np.array(cell),
        np.array(quantum),
        np.round(coarse / quantum).astype(np.int16),
        brick_of_cell,
        bricks,
    )
