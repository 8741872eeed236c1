"""A mesh's signed distance field: a coarse grid, with bricks of finer samples where the surface is not flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import trimesh

from tenonlab.base.kernels import Launch, cpu_count, wp

wp.set_module_options({"enable_backward": False})

_CELL = 1e-3  # m; larger only for a part that would need more than _MOST_NODES
_MOST_NODES = 2_000_000
_BORDER = 3  # cells between the mesh and the grid's faces, at least
_SPLIT = 4  # fine cells along a coarse one
_SIDE = _SPLIT + 1
_BRICK = _SIDE**3
_QUANTUM = 1e-4  # cells per unit of a brick's int16
_BAND = 1.15  # cells from its centre to the surface within which a cell may get a brick: half a diagonal and a bit
_FLAT = 0.004  # cells of error that the coarse grid may make there


@dataclass(frozen=True)
class Field:
    origin: np.ndarray  # (3,) position of the first node
    cell: np.ndarray  # () distance between nodes
    coarse: np.ndarray  # (X, Y, Z) float32 distances, in cells
    brick_of_cell: np.ndarray  # (X, Y, Z) int32, -1 for none
    bricks: np.ndarray  # (B, 125) int16


@wp.struct
class Grid:
    """Where one field lies in space and in `Fields`."""

    origin: wp.vec3
    cell: float
    per_metre: float
    last: wp.vec3  # just short of the last node
    stride_x: int
    stride_y: int
    start: int


@wp.struct
class Fields:
    """Any number of fields, end to end."""

    coarse: wp.array[float]
    brick_of_cell: wp.array[int]
    bricks: wp.array[wp.int16]


def pack_fields(fields: Sequence[Field], device: str) -> tuple[Fields, list[Grid]]:
    grids, tables, nodes, bricks = [], [], 0, 0
    for field in fields:
        grid, shape = Grid(), field.coarse.shape
        grid.origin, grid.cell, grid.per_metre = wp.vec3(*field.origin), float(field.cell), 1 / float(field.cell)
        grid.last = wp.vec3(*(np.array(shape) - 1.001))
        grid.stride_x, grid.stride_y, grid.start = shape[1] * shape[2], shape[2], nodes
        grids.append(grid)
        tables.append(np.where(field.brick_of_cell < 0, -1, field.brick_of_cell + bricks).ravel())
        nodes, bricks = nodes + field.coarse.size, bricks + len(field.bricks)
    packed = Fields()
    packed.coarse = to_device([field.coarse.ravel() for field in fields], wp.float32, device)
    packed.brick_of_cell = to_device(tables, wp.int32, device)
    packed.bricks = to_device([field.bricks.ravel() for field in fields], wp.int16, device)
    return packed, grids


def to_device(pieces: Sequence[np.ndarray], dtype: type, device: str) -> wp.array:
    return wp.array(np.concatenate(pieces), dtype=dtype, device=device)


@wp.func
def _interpolate(low: wp.vec4, high: wp.vec4, at: wp.vec3):  # type: ignore[no-untyped-def]
    """Value and gradient in a unit cube, from its corners at x = 0 and x = 1, each in the order yz = 00, 01, 10, 11."""
    along_x = high - low
    face = low + along_x * at[0]
    near, far = wp.lerp(face[0], face[1], at[2]), wp.lerp(face[2], face[3], at[2])
    gradient = wp.vec3(
        wp.lerp(wp.lerp(along_x[0], along_x[1], at[2]), wp.lerp(along_x[2], along_x[3], at[2]), at[1]),
        far - near,
        wp.lerp(face[1] - face[0], face[3] - face[2], at[1]),
    )
    return wp.lerp(near, far, at[1]), gradient


@wp.func
def _coarse_face(values: wp.array[float], node: int, stride: int) -> wp.vec4:
    return wp.vec4(values[node], values[node + 1], values[node + stride], values[node + stride + 1])


@wp.func
def _fine_face(values: wp.array[wp.int16], node: int) -> wp.vec4:
    return wp.vec4(
        float(values[node]), float(values[node + 1]), float(values[node + _SIDE]), float(values[node + _SIDE + 1])
    )


@wp.func
def _within(value: float, last: float) -> float:
    """Clamp to [0, last], NaN included: the result becomes an index."""
    return wp.where(value > 0.0, wp.where(value < last, value, last), 0.0)


@wp.func
def field_distance(fields: Fields, grid: Grid, point: wp.vec3):  # type: ignore[no-untyped-def]
    """Signed distance at `point`, and the direction in which it grows (not of unit length)."""
    free = (point - grid.origin) * grid.per_metre
    at = wp.vec3(_within(free[0], grid.last[0]), _within(free[1], grid.last[1]), _within(free[2], grid.last[2]))
    x, y, z = int(at[0]), int(at[1]), int(at[2])
    inside = at - wp.vec3(float(x), float(y), float(z))
    node = grid.start + x * grid.stride_x + y * grid.stride_y + z
    brick = fields.brick_of_cell[node]
    if brick >= 0:
        fine = inside * float(_SPLIT)
        i, j, k = int(fine[0]), int(fine[1]), int(fine[2])
        first = brick * _BRICK + (i * _SIDE + j) * _SIDE + k
        quanta, slope = _interpolate(
            _fine_face(fields.bricks, first),
            _fine_face(fields.bricks, first + _SIDE * _SIDE),
            fine - wp.vec3(float(i), float(j), float(k)),
        )
        return quanta * (_QUANTUM * grid.cell), slope
    cells, gradient = _interpolate(
        _coarse_face(fields.coarse, node, grid.stride_y),
        _coarse_face(fields.coarse, node + grid.stride_x, grid.stride_y),
        inside,
    )
    beyond = wp.abs(free - at)
    steps = beyond[0] + beyond[1] + beyond[2]
    if steps > 0.0:
        # A lower bound, exact straight off the mesh's extremes: the mesh lies at least _BORDER inside each face.
        cells = wp.sqrt(cells * cells + wp.length_sq(beyond) + 2.0 * float(_BORDER) * steps)
    return cells * grid.cell, gradient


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
        nearest, farthest = float(1.0e6), float(0.0)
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
    return Field(origin, np.array(cell), coarse, brick_of_cell, bricks)
