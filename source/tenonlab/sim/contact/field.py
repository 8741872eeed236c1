"""A mesh's signed distance field: a coarse grid, with bricks of finer samples where it curves.

A brick's own cells may have bricks too, which keep a sharp edge sharp.
"""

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
SIDE = SPLIT + 1  # nodes along a brick
BRICK = SIDE**3  # nodes in a brick
QUANTUM = 1e-4  # cells per unit of a brick's int16
_POSITIVE = 0x7FFFFFFF  # Masking an index with this spares Warp its test for a negative one.


@dataclass(frozen=True)
class Field:
    """One mesh's field as it is baked and stored, in the mesh's frame."""

    origin: np.ndarray  # (3,) m: the position of the first node
    cell: np.ndarray  # () m between nodes
    quantum: np.ndarray  # () cells per unit of `coarse`
    coarse: np.ndarray  # (X, Y, Z) int16
    brick_of_cell: np.ndarray  # (X, Y, Z) int32, -1 for none
    bricks: np.ndarray  # (B, BRICK) int16
    edge_cells: np.ndarray  # (E,) int32: the first node of each cell of `bricks` that is refined
    edge_bricks: np.ndarray  # (E, BRICK) int16

    @property
    def finest_cell(self) -> float:
        """m between the nodes on a sharp edge."""
        return float(self.cell) / SPLIT ** (2 if len(self.edge_cells) else 1)


@wp.struct
class Grid:
    """Where one field lies in space and in `Fields`."""

    origin: wp.vec3
    cell: float
    quantum: float
    per_metre: float  # cells
    last: wp.vec3  # cells; just short of the last node
    stride_x: int
    stride_y: int
    first_cell: int  # in `Fields.brick_of_cell`
    first_value: int  # in `Fields.values`
    has_edge_bricks: bool
    node_to_cell: int  # from a brick's node in `values` to its cell in `brick_of_cell`


@wp.struct
class Fields:
    """Any number of fields, end to end: each one's coarse grid, its bricks, its edge bricks."""

    values: wp.array[wp.vec2s]  # Each entry overlaps the next, so one load gives a z edge's ends.
    flat: wp.array[wp.int16]  # owns that memory
    brick_of_cell: wp.array[int]  # where in `values` a cell's brick starts, or -1


def pack_fields(fields: Sequence[Field], device: str) -> tuple[Fields, list[Grid]]:
    """The fields' arrays on `device`, and where each field lies in them."""
    grids = []
    values = []
    brick_starts = []
    first_cell = 0
    first_value = 0
    for field in fields:
        grids.append(_grid(field, first_cell, first_value))
        values += [field.coarse.ravel(), field.bricks.ravel(), field.edge_bricks.ravel()]
        brick_starts.append(_brick_starts(field, first_value))
        first_cell += len(brick_starts[-1])
        first_value += field.coarse.size + field.bricks.size + field.edge_bricks.size

    flat = to_device(values, wp.int16, device)
    packed = Fields()
    packed.flat = flat
    packed.values = wp.array(
        ptr=flat.ptr, dtype=wp.vec2s, shape=len(flat) - 1, strides=(2,), device=device
    )
    packed.brick_of_cell = to_device(brick_starts, wp.int32, device)
    return packed, grids


def to_device(pieces: Sequence[np.ndarray], dtype: type, device: str) -> wp.array:
    """The pieces, end to end, in one Warp array."""
    return wp.array(np.concatenate(pieces), dtype=dtype, device=device)


def _brick_starts(field: Field, first_value: int) -> np.ndarray:
    """One field's share of `Fields.brick_of_cell`: the coarse cells, then any bricks' cells."""
    first_brick = first_value + field.coarse.size
    starts = np.where(field.brick_of_cell < 0, -1, first_brick + BRICK * field.brick_of_cell)
    if not len(field.edge_cells):
        return starts.ravel()
    first_edge_brick = first_brick + field.bricks.size
    edge_starts = np.full(field.bricks.size, -1, np.int32)
    edge_starts[field.edge_cells] = first_edge_brick + BRICK * np.arange(len(field.edge_cells))
    return np.concatenate([starts.ravel(), edge_starts])


def _grid(field: Field, first_cell: int, first_value: int) -> Grid:
    shape = field.coarse.shape
    grid = Grid()
    grid.origin = wp.vec3(*field.origin)
    grid.cell = float(field.cell)
    grid.quantum = float(field.quantum)
    grid.per_metre = 1 / float(field.cell)
    grid.last = wp.vec3(*(np.array(shape) - 1.001))
    grid.stride_x = shape[1] * shape[2]
    grid.stride_y = shape[2]
    grid.first_cell = first_cell
    grid.first_value = first_value
    grid.has_edge_bricks = len(field.edge_cells) > 0
    grid.node_to_cell = first_cell - first_value
    return grid


@wp.func
def _locate(grid: Grid, points: Vectors, axis: int):
    """Along one axis: the cell, the place within it, and the cells by which the grid is missed.

    A NaN lands in the first cell.
    """
    free = (points[axis] - Numbers(grid.origin[axis])) * grid.per_metre
    clamped = smaller(larger(free, Numbers()), Numbers(grid.last[axis]))
    cell = Integers(clamped)
    return cell, clamped - Numbers(cell), wp.abs(free - clamped)


@wp.func
def _subdivide(place: Numbers, split: Numbers):
    """Along one axis of a cell that is split so many times: the finer cell, and the place in it."""
    fine = wp.cw_mul(place, split)
    cell = Integers(fine)
    return cell, fine - Numbers(cell)


@wp.func
def _edge(fields: Fields, nodes: Integers, along: Numbers):
    """The value part of the way from each node to its neighbour in z, and the slope."""
    low = Integers()
    high = Integers()
    for lane in range(LANES):
        both = fields.values[nodes[lane] & _POSITIVE]
        low[lane] = int(both[0])
        high[lane] = int(both[1])
    slope = Numbers(high - low)
    return Numbers(low) + wp.cw_mul(slope, along), slope


@wp.func
def field_distances(fields: Fields, grid: Grid, points: Vectors):
    """Signed distances in metres, and the directions in which they grow (not of unit length)."""
    cell_x, x, beyond_x = _locate(grid, points, 0)
    cell_y, y, beyond_y = _locate(grid, points, 1)
    cell_z, z, beyond_z = _locate(grid, points, 2)
    cells = cell_z + cell_x * grid.stride_x + cell_y * grid.stride_y

    # A brick and the coarse grid go through the same arithmetic, with other strides.
    nodes = Integers()
    stride_x = Integers()
    stride_y = Integers()
    split = Numbers()
    for lane in range(LANES):
        nodes[lane] = fields.brick_of_cell[(grid.first_cell + cells[lane]) & _POSITIVE]
    for lane in range(LANES):
        fine = nodes[lane] >= 0
        nodes[lane] = wp.where(fine, nodes[lane], grid.first_value + cells[lane])
        stride_x[lane] = wp.where(fine, SIDE * SIDE, grid.stride_x)
        stride_y[lane] = wp.where(fine, SIDE, grid.stride_y)
        split[lane] = wp.where(fine, float(SPLIT), 1.0)
    i, x = _subdivide(x, split)
    j, y = _subdivide(y, split)
    k, z = _subdivide(z, split)
    nodes += wp.cw_mul(i, stride_x) + wp.cw_mul(j, stride_y) + k

    if grid.has_edge_bricks:
        # A node of the coarse grid leads back to its own cell, which has no brick.
        split_again = Numbers()
        for lane in range(LANES):
            start = fields.brick_of_cell[(nodes[lane] + grid.node_to_cell) & _POSITIVE]
            nodes[lane] = wp.where(start >= 0, start, nodes[lane])
            split_again[lane] = wp.where(start >= 0, float(SPLIT), 1.0)
        i, x = _subdivide(x, split_again)
        j, y = _subdivide(y, split_again)
        k, z = _subdivide(z, split_again)
        nodes += i * (SIDE * SIDE) + j * SIDE + k

    # Trilinear interpolation: along z, then y, then x.
    at_00, slope_00 = _edge(fields, nodes, z)
    at_01, slope_01 = _edge(fields, nodes + stride_y, z)
    at_10, slope_10 = _edge(fields, nodes + stride_x, z)
    at_11, slope_11 = _edge(fields, nodes + stride_x + stride_y, z)
    near = mix(at_00, at_01, y)
    far = mix(at_10, at_11, y)
    slope_z = mix(mix(slope_00, slope_01, y), mix(slope_10, slope_11, y), x)
    gradients = stack(far - near, mix(at_01 - at_00, at_11 - at_10, x), slope_z)
    stored = mix(near, far, x)
    quantum = if_positive(split - Numbers(1.0), Numbers(QUANTUM), Numbers(grid.quantum))
    within = wp.cw_mul(stored, quantum)

    # Outside the grid this is a lower bound. It is exact straight off the mesh's extremes, which
    # are BORDER cells from the grid's faces.
    extra = Numbers()
    extra += wp.cw_mul(beyond_x, beyond_x + Numbers(2.0 * float(BORDER)))
    extra += wp.cw_mul(beyond_y, beyond_y + Numbers(2.0 * float(BORDER)))
    extra += wp.cw_mul(beyond_z, beyond_z + Numbers(2.0 * float(BORDER)))
    outside = roots(wp.cw_mul(within, within) + extra)
    return if_positive(extra, outside, within) * grid.cell, gradients
