"""A mesh's signed distance field: a coarse grid, with bricks of finer samples where the surface is not flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import trimesh

from tenonlab.base.kernels import Launch, cpu_count, wp
from tenonlab.sim.contact.lanes import (
    LANES,
    Integers,
    Numbers,
    Vectors,
    if_positive,
    larger,
    mix,
    roots,
    smaller,
    stack,
)

wp.set_module_options({"enable_backward": False})

_CELL = 1e-3  # m; larger only for a part that would need more than _MOST_NODES
_MOST_NODES = 2_000_000
_BORDER = 3  # cells between the mesh and the grid's faces, at least
_SPLIT = 4  # fine cells along a coarse one
_SIDE = _SPLIT + 1
_BRICK = _SIDE**3
_QUANTUM = 1e-4  # cells per unit of a brick's int16
_BAND = 1.15  # cells from its centre to the surface within which a cell may get a brick: half a diagonal and a bit
_POSITIVE = 0x7FFFFFFF  # Masking an index with this spares Warp its test for a negative one.
_FLAT = 0.004  # cells of error that the coarse grid may make there


@dataclass(frozen=True)
class Field:
    origin: np.ndarray  # (3,) position of the first node
    cell: np.ndarray  # () distance between nodes
    quantum: np.ndarray  # () cells per unit of `coarse`
    coarse: np.ndarray  # (X, Y, Z) int16
    brick_of_cell: np.ndarray  # (X, Y, Z) int32, -1 for none
    bricks: np.ndarray  # (B, 125) int16


@wp.struct
class Grid:
    """Where one field lies in space and in `Fields`."""

    origin: wp.vec3
    cell: float
    quantum: float
    per_metre: float
    last: wp.vec3  # just short of the last node
    stride_x: int
    stride_y: int
    first_cell: int
    first_value: int


@wp.struct
class Fields:
    """Any number of fields, end to end."""

    values: wp.array[
        wp.vec2s
    ]  # each field's coarse grid, then its bricks; an entry overlaps the next, its neighbour in z
    flat: wp.array[wp.int16]  # owns that memory
    brick_of_cell: wp.array[int]  # where in `values` a cell's brick starts, or -1


def pack_fields(fields: Sequence[Field], device: str) -> tuple[Fields, list[Grid]]:
    grids, tables, cells, values = [], [], 0, 0
    for field in fields:
        grid, shape = Grid(), field.coarse.shape
        grid.origin, grid.last = wp.vec3(*field.origin), wp.vec3(*(np.array(shape) - 1.001))
        grid.cell, grid.per_metre, grid.quantum = float(field.cell), 1 / float(field.cell), float(field.quantum)
        grid.stride_x, grid.stride_y = shape[1] * shape[2], shape[2]
        grid.first_cell, grid.first_value = cells, values
        grids.append(grid)
        cells, values = cells + field.coarse.size, values + field.coarse.size
        tables.append(np.where(field.brick_of_cell < 0, -1, values + _BRICK * field.brick_of_cell).ravel())
        values += field.bricks.size
    packed = Fields()
    flat = to_device([part.ravel() for f in fields for part in (f.coarse, f.bricks)], wp.int16, device)
    packed.flat = flat
    packed.values = wp.array(ptr=flat.ptr, dtype=wp.vec2s, shape=len(flat) - 1, strides=(2,), device=device)
    packed.brick_of_cell = to_device(tables, wp.int32, device)
    return packed, grids


def to_device(pieces: Sequence[np.ndarray], dtype: type, device: str) -> wp.array:
    return wp.array(np.concatenate(pieces), dtype=dtype, device=device)


@wp.func
def _locate(grid: Grid, points: Vectors, axis: int):
    """Along one axis: the cell, the place within it, and how far outside the grid. A NaN lands in the first cell."""
    free = (points[axis] - Numbers(grid.origin[axis])) * grid.per_metre
    at = smaller(larger(free, Numbers()), Numbers(grid.last[axis]))
    cell = Integers(at)
    return cell, at - Numbers(cell), wp.abs(free - at)


@wp.func
def _edge(fields: Fields, nodes: Integers, along: Numbers):
    """The value part of the way from each node to its neighbour in z, and the slope."""
    low, high = Integers(), Integers()
    for lane in range(LANES):
        both = fields.values[nodes[lane] & _POSITIVE]
        low[lane] = int(both[0])
        high[lane] = int(both[1])
    slope = Numbers(high - low)
    return Numbers(low) + wp.cw_mul(slope, along), slope


@wp.func
def field_distances(fields: Fields, grid: Grid, points: Vectors):
    """Signed distances, and the directions in which they grow (not of unit length)."""
    cell_x, x, beyond_x = _locate(grid, points, 0)
    cell_y, y, beyond_y = _locate(grid, points, 1)
    cell_z, z, beyond_z = _locate(grid, points, 2)
    cells = cell_x * grid.stride_x + cell_y * grid.stride_y + cell_z

    # A brick and the coarse grid go through the same arithmetic, with other strides.
    nodes, stride_x, stride_y, split = Integers(), Integers(), Integers(), Numbers()
    for lane in range(LANES):
        nodes[lane] = fields.brick_of_cell[(grid.first_cell + cells[lane]) & _POSITIVE]
    for lane in range(LANES):
        fine = nodes[lane] >= 0
        nodes[lane] = wp.where(fine, nodes[lane], grid.first_value + cells[lane])
        stride_x[lane] = wp.where(fine, _SIDE * _SIDE, grid.stride_x)
        stride_y[lane] = wp.where(fine, _SIDE, grid.stride_y)
        split[lane] = wp.where(fine, float(_SPLIT), 1.0)
    x, y, z = wp.cw_mul(x, split), wp.cw_mul(y, split), wp.cw_mul(z, split)
    i, j, k = Integers(x), Integers(y), Integers(z)
    x, y, z = x - Numbers(i), y - Numbers(j), z - Numbers(k)
    nodes += (i * _SIDE + j) * _SIDE + k

    at_00, slope_00 = _edge(fields, nodes, z)
    at_01, slope_01 = _edge(fields, nodes + stride_y, z)
    at_10, slope_10 = _edge(fields, nodes + stride_x, z)
    at_11, slope_11 = _edge(fields, nodes + stride_x + stride_y, z)
    near, far = mix(at_00, at_01, y), mix(at_10, at_11, y)
    slope_z = mix(mix(slope_00, slope_01, y), mix(slope_10, slope_11, y), x)
    gradients = stack(far - near, mix(at_01 - at_00, at_11 - at_10, x), slope_z)
    within = wp.cw_mul(mix(near, far, x), if_positive(split - Numbers(1.0), Numbers(_QUANTUM), Numbers(grid.quantum)))

    # Outside the grid: a lower bound, exact straight off the mesh's extremes, which are _BORDER from the grid's faces.
    extra = Numbers()
    extra += wp.cw_mul(beyond_x, beyond_x + Numbers(2.0 * float(_BORDER)))
    extra += wp.cw_mul(beyond_y, beyond_y + Numbers(2.0 * float(_BORDER)))
    extra += wp.cw_mul(beyond_z, beyond_z + Numbers(2.0 * float(_BORDER)))
    return if_positive(extra, roots(wp.cw_mul(within, within) + extra), within) * grid.cell, gradients


@wp.func
def _signed_distance(mesh: wp.uint64, point: wp.vec3, limit: float) -> float:
    found = wp.mesh_query_point_sign_winding_number(mesh, point, limit)
    if not found.result:
        return limit
    return found.sign * wp.length(point - wp.mesh_eval_position(mesh, found.face, found.u, found.v))


@wp.kernel
def _measure_points(first: int, stride: int, mesh: wp.uint64, points: wp.array[wp.vec3], out: wp.array[float]):  # type: ignore[no-untyped-def]
    item = first + stride * wp.tid()
    out[item] = _signed_distance(mesh, points[item], 1.0e6)


@wp.func
def _unsigned_distance(mesh: wp.uint64, point: wp.vec3, limit: float) -> float:
    found = wp.mesh_query_point_no_sign(mesh, point, limit)
    if not found.result:
        return limit
    return wp.length(point - wp.mesh_eval_position(mesh, found.face, found.u, found.v))


@wp.kernel
def _measure_nearby(first: int, stride: int, mesh: wp.uint64, points: wp.array[wp.vec3], out: wp.array[float]):
    item = first + stride * wp.tid()
    out[item] = _unsigned_distance(mesh, points[item], _BAND + 0.5)


@wp.kernel
def _measure_bricks(first: int, stride: int, mesh: wp.uint64, corners: wp.array[wp.vec3], out: wp.array2d[float]):
    item = first + stride * wp.tid()
    step = 1.0 / float(_SPLIT)
    out[item, 0] = _signed_distance(mesh, corners[item], _BAND + 1.0)
    for node in range(1, _BRICK):
        place = wp.vec3i(node // (_SIDE * _SIDE), (node // _SIDE) % _SIDE, node % _SIDE)
        strides = wp.vec3i(_SIDE * _SIDE, _SIDE, 1)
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
    cell = max(_CELL, float(np.prod(mesh.extents + 2 * _BORDER * _CELL) / _MOST_NODES) ** (1 / 3))
    origin = mesh.bounds[0] - _BORDER * cell
    shape = np.ceil(mesh.extents / cell).astype(int) + 2 * _BORDER + 1
    tree = wp.Mesh(
        wp.array((mesh.vertices - origin) / cell, dtype=wp.vec3, device="cpu"),
        wp.array(mesh.faces.ravel(), dtype=wp.int32, device="cpu"),
        support_winding_number=True,
    )

    def measure(kernel: wp.Kernel, points: np.ndarray, share: float, width: tuple[int, ...] = ()) -> np.ndarray:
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
    guess = np.einsum("nijk,pi,pj,pk->np", cubes[tuple(cells.T)], weights[:, 0], weights[:, 1], weights[:, 2])
    cells = cells[np.abs(measure(_measure_nearby, cells[:, None] + probes, 0.1) - np.abs(guess)).max(axis=1) > _FLAT]

    brick_of_cell = np.full(shape, -1, np.int32)
    brick_of_cell[tuple(cells.T)] = np.arange(len(cells))
    bricks = np.round(measure(_measure_bricks, cells, 0.55, (_BRICK,)) / _QUANTUM).astype(np.int16)
    quantum = np.abs(coarse).max() / 32_000
    return Field(
        origin, np.array(cell), np.array(quantum), np.round(coarse / quantum).astype(np.int16), brick_of_cell, bricks
    )
