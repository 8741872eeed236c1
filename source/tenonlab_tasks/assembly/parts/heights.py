"""Meshes as seen along z. A straight pull and a hand that comes from above depend on nothing else.

Normals are not used, so open and badly wound meshes are as good as sound ones.
"""

from dataclasses import dataclass

import numpy as np

_SAMPLES_AT_ONCE = 1_000_000
_OFF_CENTRE = 0.4371  # Keeps the samples off the round numbers where CAD puts its edges.


@dataclass(frozen=True)
class Grid:
    """Vertical lines, `cell` apart, through `first + cell * (i, j)`."""

    first: np.ndarray
    cell: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, bounds: np.ndarray, finest: float, most: int) -> "Grid":
        """A grid over `bounds`, with at most about `most` lines each way."""
        size = np.maximum(bounds[1, :2] - bounds[0, :2], 0)
        cell = max(finest, float(size.max()) / most)
        rows, columns = (size / cell).astype(int) + 1
        return cls(bounds[0, :2] + _OFF_CENTRE * cell, cell, (rows, columns))


def top(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """The height at which each line of the grid last meets the triangles (F, 3, 3), or -inf."""
    heights = np.full(grid.shape[0] * grid.shape[1], -np.inf)
    corners = np.dstack([(triangles[..., :2] - grid.first) / grid.cell, triangles[..., 2]])
    work = np.cumsum((np.ptp(np.clip(corners[..., :2], 0, grid.shape), axis=1) + 1).prod(axis=1))
    for batch in np.split(corners, np.flatnonzero(np.diff(work // _SAMPLES_AT_ONCE)) + 1):
        rows, columns, z = _scan(batch, grid.shape)
        np.maximum.at(heights, rows * grid.shape[1] + columns, z)
    return heights.reshape(grid.shape)


def bottom(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """The height at which each line of the grid first meets the triangles, or inf."""
    return -top(triangles * (1, 1, -1), grid)


def skyline(triangles: np.ndarray, grid: Grid) -> np.ndarray:
    """Points (N, 3) on the surface that cover its upper side, and the rims of walls too thin for the grid to meet."""
    heights = top(triangles, grid)
    met = np.isfinite(heights)
    roofs = np.column_stack([grid.first + grid.cell * np.argwhere(met), heights[met]])

    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    walls = triangles[np.abs(normals[:, 2]) < np.linalg.norm(normals[:, :2], axis=1)]
    starts, spans = walls.reshape(-1, 3), (np.roll(walls, -1, axis=1) - walls).reshape(-1, 3)
    counts = (np.linalg.norm(spans[:, :2], axis=1) / (grid.cell / 2)).astype(int) + 1
    edge, step = spread(counts)
    rims = starts[edge] + spans[edge] * (step / counts[edge])[:, None]

    # Of the rim points that nearly share a vertical line, the highest stands for all.
    cells = np.floor((rims[:, :2] - grid.first) / (grid.cell / 8)).astype(np.int64)
    lines, line = np.unique((cells[:, 0] << 32) + cells[:, 1], return_inverse=True)
    highest, chosen = np.full(len(lines), -np.inf), np.zeros(len(lines), int)
    np.maximum.at(highest, line, rims[:, 2])
    winners = np.flatnonzero(rims[:, 2] == highest[line])
    chosen[line[winners]] = winners
    return np.vstack([roofs, rims[chosen]])


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, k) with 0 <= k < counts[i], as two arrays."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def _scan(corners: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and height of every whole-numbered point under a triangle."""
    a, b, c = np.take_along_axis(corners, np.argsort(corners[..., :1], axis=1), axis=1).transpose(
        1, 0, 2
    )
    triangle, rows = _whole_numbers(a[:, 0], c[:, 0], shape[0])
    a, b, c = a[triangle], b[triangle], c[triangle]
    start, end = np.where((rows < b[:, 0])[:, None], np.array([a, b]), np.array([b, c]))
    one, other = _cut(a, c, rows), _cut(start, end, rows)
    line, columns = _whole_numbers(
        np.minimum(one[:, 0], other[:, 0]), np.maximum(one[:, 0], other[:, 0]), shape[1]
    )
    return rows[line], columns, _cut(one[line], other[line], columns)[:, 0]


def _whole_numbers(low: np.ndarray, high: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, n) with low[i] <= n < high[i] and 0 <= n < limit."""
    first, end = (np.ceil(np.clip(bound, 0, limit)).astype(int) for bound in (low, high))
    owner, step = spread(end - first)
    return owner, first[owner] + step


def _cut(start: np.ndarray, end: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The other coordinates of each segment where its first one equals `at`."""
    share = (at - start[:, 0]) / (end[:, 0] - start[:, 0])
    return start[:, 1:] + share[:, None] * (end[:, 1:] - start[:, 1:])
