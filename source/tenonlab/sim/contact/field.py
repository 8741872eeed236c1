"""A mesh's signed distance field: a coarse grid, with bricks of finer samples where the surface is not flat."""

# mypy: disable-error-code="no-untyped-def"

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenonlab.base.kernels import wp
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

BORDER = 3  # cells between the mesh and the grid's faces, at least
SPLIT = 4  # fine cells along a coarse one
SIDE = SPLIT + 1
BRICK = SIDE**3
QUANTUM = 1e-4  # cells per unit of a brick's int16
_POSITIVE = 0x7FFFFFFF  # Masking an index with this spares Warp its test for a negative one.


@dataclass(frozen=True)
class Field:
    origin: np.ndarray  # (3,) position of the first node
    cell: np.ndarray  # () distance between nodes
    quantum: np.ndarray  # () cells per unit of `coarse`
    coarse: np.ndarray  # (X, Y, Z) int16
    brick_of_cell: np.ndarray  # (X, Y, Z) int32, -1 for none
    bricks: np.ndarray  # (B, BRICK) int16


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
        grid.cell, grid.per_metre, grid.quantum = (
            float(field.cell),
            1 / float(field.cell),
            float(field.quantum),
        )
        grid.stride_x, grid.stride_y = shape[1] * shape[2], shape[2]
        grid.first_cell, grid.first_value = cells, values
        grids.append(grid)
        cells, values = cells + field.coarse.size, values + field.coarse.size
        tables.append(
            np.where(field.brick_of_cell < 0, -1, values + BRICK * field.brick_of_cell).ravel()
        )
        values += field.bricks.size
    packed = Fields()
    flat = to_device(
        [part.ravel() for f in fields for part in (f.coarse, f.bricks)], wp.int16, device
    )
    packed.flat = flat
    packed.values = wp.array(
        ptr=flat.ptr, dtype=wp.vec2s, shape=len(flat) - 1, strides=(2,), device=device
    )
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
    cells = cell_z + cell_x * grid.stride_x + cell_y * grid.stride_y

    # A brick and the coarse grid go through the same arithmetic, with other strides.
    nodes, stride_x, stride_y, split = Integers(), Integers(), Integers(), Numbers()
    for lane in range(LANES):
        nodes[lane] = fields.brick_of_cell[(grid.first_cell + cells[lane]) & _POSITIVE]
    for lane in range(LANES):
        fine = nodes[lane] >= 0
        nodes[lane] = wp.where(fine, nodes[lane], grid.first_value + cells[lane])
        stride_x[lane] = wp.where(fine, SIDE * SIDE, grid.stride_x)
        stride_y[lane] = wp.where(fine, SIDE, grid.stride_y)
        split[lane] = wp.where(fine, float(SPLIT), 1.0)
    x, y, z = wp.cw_mul(x, split), wp.cw_mul(y, split), wp.cw_mul(z, split)
    i, j, k = Integers(x), Integers(y), Integers(z)
    x, y, z = x - Numbers(i), y - Numbers(j), z - Numbers(k)
    nodes += wp.cw_mul(i, stride_x) + wp.cw_mul(j, stride_y) + k

    at_00, slope_00 = _edge(fields, nodes, z)
    at_01, slope_01 = _edge(fields, nodes + stride_y, z)
    at_10, slope_10 = _edge(fields, nodes + stride_x, z)
    at_11, slope_11 = _edge(fields, nodes + stride_x + stride_y, z)
    near, far = mix(at_00, at_01, y), mix(at_10, at_11, y)
    slope_z = mix(mix(slope_00, slope_01, y), mix(slope_10, slope_11, y), x)
    gradients = stack(far - near, mix(at_01 - at_00, at_11 - at_10, x), slope_z)
    within = wp.cw_mul(
        mix(near, far, x),
        if_positive(split - Numbers(1.0), Numbers(QUANTUM), Numbers(grid.quantum)),
    )

    # Outside the grid: a lower bound, exact straight off the mesh's extremes, which are BORDER from the grid's faces.
    extra = Numbers()
    extra += wp.cw_mul(beyond_x, beyond_x + Numbers(2.0 * float(BORDER)))
    extra += wp.cw_mul(beyond_y, beyond_y + Numbers(2.0 * float(BORDER)))
    extra += wp.cw_mul(beyond_z, beyond_z + Numbers(2.0 * float(BORDER)))
    return if_positive(
        extra, roots(wp.cw_mul(within, within) + extra), within
    ) * grid.cell, gradients
