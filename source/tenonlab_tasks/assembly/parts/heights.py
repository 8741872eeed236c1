"""Meshes as seen along z, which is all that a straight pull and a reach from above depend on.

Normals are not used, so open and badly wound meshes are as good as sound ones.
"""

from dataclasses import dataclass

import numpy as np

from tenonlab_tasks.assembly.parts.polygons import vector_areas
from tenonlab_tasks.assembly.parts.ragged import sample_segments, spread

_SAMPLES_AT_ONCE = 1_000_000  # This bounds the memory.
_MAX_RIM_POINTS = 200_000  # Slanting slivers would give millions, most of them on other slivers.
_OFF_CENTRE = 0.4371  # of a cell. Keeps the lines off the round numbers where CAD puts its edges.


@dataclass(frozen=True)
class Grid:
    """Vertical lines through the points `first + cell * (row, column)` of the xy plane."""

    first: np.ndarray  # (2,) m
    cell: float  # m
    shape: tuple[int, int]

    @classmethod
    def over(cls, bounds: np.ndarray, finest_cell: float, max_lines: int) -> "Grid":
        """A grid over `bounds` (2, 3), with at most about `max_lines` lines each way."""
        size = np.maximum(bounds[1, :2] - bounds[0, :2], 0)
        cell = max(finest_cell, float(size.max()) / max_lines)
        rows, columns = (size / cell).astype(int) + 1
        return cls(bounds[0, :2] + _OFF_CENTRE * cell, cell, (rows, columns))


def top(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """The highest z at which each line of the grid meets the triangles (F, 3, 3), or -inf."""
    in_cells = (triangles[..., :2] - grid.first) / grid.cell
    corners = np.dstack([in_cells, triangles[..., 2]])

    extents = np.ptp(np.clip(in_cells, 0, grid.shape), axis=1)
    samples_so_far = np.cumsum((extents + 1).prod(axis=1))
    batch_starts = np.flatnonzero(np.diff(samples_so_far // _SAMPLES_AT_ONCE)) + 1

    heights = np.full(grid.shape[0] * grid.shape[1], -np.inf)
    for batch in np.split(corners, batch_starts):
        rows, columns, z = _rasterise(batch, grid.shape)
        np.maximum.at(heights, rows * grid.shape[1] + columns, z)
    return heights.reshape(grid.shape)


def bottom(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """The lowest z at which each line of the grid meets the triangles (F, 3, 3), or inf."""
    return -top(triangles * (1, 1, -1), grid)


def skyline(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """Points (N, 3) that cover the upper side of the triangles (F, 3, 3)."""
    heights = top(triangles, grid)
    met = np.isfinite(heights)
    roofs = np.column_stack([grid.first + grid.cell * np.argwhere(met), heights[met]])
    return np.vstack([roofs, _rims(triangles, grid)])


def _rims(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """Points on the upper edges of walls, which may be too thin for the grid to meet."""
    normals = vector_areas(triangles)
    is_steep = np.abs(normals[:, 2]) < np.linalg.norm(normals[:, :2], axis=1)
    walls = triangles[is_steep]
    edge_starts = walls.reshape(-1, 3)
    edge_ends = np.roll(walls, -1, axis=1).reshape(-1, 3)
    step = grid.cell / 2
    if np.linalg.norm((edge_ends - edge_starts)[:, :2], axis=1).sum() > _MAX_RIM_POINTS * step:
        edge_starts, edge_ends = _highest_of_each_bundle(edge_starts, edge_ends, grid)
    points, _ = sample_segments(edge_starts, edge_ends, step)

    # Of the points that nearly share a vertical line, the highest stands for all.
    cells = np.floor((points[:, :2] - grid.first) / (grid.cell / 8)).astype(np.int64)
    lines, line = np.unique((cells[:, 0] << 32) + cells[:, 1], return_inverse=True)
    highest_z = np.full(len(lines), -np.inf)
    np.maximum.at(highest_z, line, points[:, 2])
    highest = np.flatnonzero(points[:, 2] == highest_z[line])
    chosen = np.zeros(len(lines), int)
    chosen[line[highest]] = highest
    return points[chosen]


def _highest_of_each_bundle(
    starts: np.ndarray, ends: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """One edge for all those whose ends are within the same two cubes, of a quarter of a cell."""
    is_backwards = (ends - starts) @ (1.0, _OFF_CENTRE, _OFF_CENTRE**2) < 0
    edges = np.where(is_backwards[:, None], np.hstack([ends, starts]), np.hstack([starts, ends]))
    edges = edges[np.argsort(-edges[:, 2] - edges[:, 5], kind="stable")]
    _, first = np.unique(np.floor(edges / (grid.cell / 4)).astype(int), axis=0, return_index=True)
    return edges[first, :3], edges[first, 3:]


def _rasterise(
    corners: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and z of each grid point under triangles whose corners are given so."""
    by_row = np.take_along_axis(corners, np.argsort(corners[..., :1], axis=1), axis=1)
    triangle, rows = _whole_numbers(by_row[:, 0, 0], by_row[:, 2, 0], shape[0])
    first, middle, last = by_row[triangle].transpose(1, 0, 2)

    # A row crosses the edge from the first corner to the last, and one of the other two.
    before_middle = (rows < middle[:, 0])[:, None]
    short_start = np.where(before_middle, first, middle)
    short_end = np.where(before_middle, middle, last)
    on_long = _interpolate(first, last, rows)
    on_short = _interpolate(short_start, short_end, rows)

    left = np.minimum(on_long[:, 0], on_short[:, 0])
    right = np.maximum(on_long[:, 0], on_short[:, 0])
    span, columns = _whole_numbers(left, right, shape[1])
    z = _interpolate(on_long[span], on_short[span], columns)[:, 0]
    return rows[span], columns, z


def _whole_numbers(low: np.ndarray, high: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, n) with low[i] <= n < high[i] and 0 <= n < limit."""
    first = np.ceil(np.clip(low, 0, limit)).astype(int)
    end = np.ceil(np.clip(high, 0, limit)).astype(int)
    owner, step = spread(end - first)
    return owner, first[owner] + step


def _interpolate(start: np.ndarray, end: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The other coordinates of each segment, where its first one equals `at`."""
    share = (at - start[:, 0]) / (end[:, 0] - start[:, 0])
    return start[:, 1:] + share[:, None] * (end[:, 1:] - start[:, 1:])
