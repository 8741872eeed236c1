"""A terrain's cells as kernels read them. There is one copy on a device, however many envs."""

import numpy as np

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.terrain.layout import Layout

wp.set_module_options(KERNEL_OPTIONS)

BLOCK = 4  # cells along each side of a block
_FARTHEST = 1.0e6  # cells. An env that has blown up is held within it, so that no index overflows.


@wp.struct
class Grid:
    corners: wp.array2d[wp.vec4]  # as `Layout.corners`
    ceilings: wp.array2d[float]  # m: the highest corner in each block
    start: wp.vec2  # m
    cell: float  # m
    per_metre: float  # cells
    highest: float  # m


def upload(layout: Layout, device: str) -> Grid:
    """On the CPU, the grid shares the layout's memory."""
    tops = layout.corners.max(axis=2)
    padded = np.pad(tops, [(0, -count % BLOCK) for count in tops.shape])
    blocks = padded.reshape(len(padded) // BLOCK, BLOCK, -1, BLOCK)

    grid = Grid()
    grid.corners = wp.array(layout.corners, dtype=wp.vec4, device=device, copy=device != "cpu")
    grid.ceilings = wp.array(blocks.max(axis=(1, 3)), dtype=float, device=device)
    grid.start = wp.vec2(*layout.start)
    grid.cell = layout.cell
    grid.per_metre = 1 / layout.cell
    grid.highest = max(float(tops.max()), 0.0)
    return grid


def level_grid(device: str) -> Grid:
    """Endless level ground at height 0."""
    return upload(Layout(np.zeros((1, 1, 4), np.float32), 1.0, np.zeros((1, 1, 3)), []), device)


@wp.func
def _index(coordinate: float) -> int:
    if wp.abs(coordinate) < _FARTHEST:
        return int(wp.floor(coordinate))
    return int(_FARTHEST)  # NaN too.


@wp.func
def cell_of(grid: Grid, x: float, y: float) -> wp.vec2i:
    """The cell over a point. It may lie beyond the grid."""
    along_x = (x - grid.start[0]) * grid.per_metre
    along_y = (y - grid.start[1]) * grid.per_metre
    return wp.vec2i(_index(along_x), _index(along_y))


@wp.func
def low_corner(grid: Grid, i: int, j: int) -> wp.vec2:
    return grid.start + wp.vec2(float(i), float(j)) * grid.cell


@wp.func
def corners_of(grid: Grid, i: int, j: int) -> wp.vec4:
    if i < 0 or j < 0 or i >= grid.corners.shape[0] or j >= grid.corners.shape[1]:
        return wp.vec4()
    return grid.corners[i, j]


@wp.func
def rises(corners: wp.vec4, is_past_diagonal: bool) -> wp.vec2:
    """Along x and y across the cell, of its triangle where x > y or of the other."""
    if is_past_diagonal:
        return wp.vec2(corners[2] - corners[0], corners[3] - corners[2])
    return wp.vec2(corners[3] - corners[1], corners[1] - corners[0])


@wp.func
def height_in(corners: wp.vec4, place: wp.vec2) -> float:
    """`place` goes from (0, 0) to (1, 1) across the cell."""
    return corners[0] + wp.dot(rises(corners, place[0] > place[1]), place)


@wp.func
def height_at(grid: Grid, x: float, y: float) -> float:
    index = cell_of(grid, x, y)
    place = (wp.vec2(x, y) - low_corner(grid, index[0], index[1])) * grid.per_metre
    return height_in(corners_of(grid, index[0], index[1]), place)


@wp.func
def ceiling(grid: Grid, low: wp.vec3, high: wp.vec3) -> float:
    """No ground in the rectangle between two points is higher."""
    first = cell_of(grid, low[0], low[1])
    last = cell_of(grid, high[0], high[1])
    size = wp.vec2i(grid.corners.shape[0], grid.corners.shape[1])
    is_inside = wp.min(first) >= 0 and wp.max(last - size) < 0
    highest = wp.where(is_inside, -wp.inf, 0.0)
    first = wp.max(first, wp.vec2i()) / BLOCK
    last = wp.min(last, size - wp.vec2i(1)) / BLOCK
    for i in range(first[0], last[0] + 1):
        for j in range(first[1], last[1] + 1):
            highest = wp.max(highest, grid.ceilings[i, j])
    return highest
