"""The kernel's way in and out: from its inputs to a diagonal's costs, and back to gradients."""

from functools import cache
from typing import Any

from tenonlab.base.kernels import wp
from tenonlab.softdtw.layout import CELLS, FIRST, LAST, WORK_ROWS, Group, length, run
from tenonlab.softdtw.native import span_of, thread

X_SIDE = 0
Y_SIDE = 1


@wp.func
def _side_length(group: Group, side: int) -> int:
    return wp.where(side == X_SIDE, group.n, group.m)


@wp.func
def _place(group: Group, side: int, t: int, lane: int) -> int:
    """Where point t of a pair's x or y lies in a row of `work`."""
    return wp.where(side == X_SIDE, t, group.m - 1 - t) * group.lanes + lane


@cache
def pack_points_of(real: Any) -> wp.Function:
    """`pack_points` interleaves x, or the reversed y, in `work`, with zeros for the padding."""

    @wp.func
    def pack_points(
        group: Group,
        points: wp.array3d[real],
        lengths: wp.array[wp.int64],
        side: int,
        work: wp.array2d[real],
    ) -> None:
        features = points.shape[2]
        first_row = WORK_ROWS + side * features
        for lane in range(group.lanes):
            count = length(lengths, group.pair + lane, points.shape[1])
            for t in range(thread(), _side_length(group, side), wp.block_dim()):
                c = _place(group, side, t, lane)
                for d in range(features):
                    value = points[group.pair + lane, t, d]
                    work[first_row + d, c] = wp.where(t < count, value, real(0.0))

    return pack_points


@cache
def squared_distances_of(real: Any) -> wp.Function:
    """`squared_distances` writes the costs of diagonal k to CELLS, from the packed points."""
    span = span_of(real)

    @wp.func
    def squared_distances(group: Group, k: int, features: int, work: wp.array2d[real]) -> None:
        x_start, y_start, size = run(group, k)
        cells = span(work, CELLS, 0)
        for d in range(features):
            xs = span(work, WORK_ROWS + d, x_start)
            ys = span(work, WORK_ROWS + features + d, y_start)
            c = thread()
            while c < size:
                difference = xs[c] - ys[c]
                cells[c] = wp.where(d == 0, real(0.0), cells[c]) + difference * difference
                c += wp.block_dim()

    return squared_distances


@cache
def add_gradients_of(real: Any) -> wp.Function:
    """`add_gradients` adds the share of diagonal k, aligned as in CELLS, to the half gradients."""
    span = span_of(real)

    @wp.func
    def add_gradients(group: Group, k: int, features: int, work: wp.array2d[real]) -> None:
        x_start, y_start, size = run(group, k)
        cells = span(work, CELLS, 0)
        for d in range(features):
            xs = span(work, WORK_ROWS + d, x_start)
            ys = span(work, WORK_ROWS + features + d, y_start)
            x_halves = span(work, WORK_ROWS + 2 * features + d, x_start)
            y_halves = span(work, WORK_ROWS + 3 * features + d, y_start)
            c = thread()
            while c < size:
                share = cells[c] * (xs[c] - ys[c])
                x_halves[c] = x_halves[c] + share
                y_halves[c] = y_halves[c] - share
                c += wp.block_dim()

    return add_gradients


@cache
def unpack_gradient_of(real: Any) -> wp.Function:
    """`unpack_gradient` writes out the gradient of x or of y, from its half in `work`."""

    @wp.func
    def unpack_gradient(
        group: Group,
        work: wp.array2d[real],
        lengths: wp.array[wp.int64],
        side: int,
        gradient: wp.array3d[real],
    ) -> None:
        features = gradient.shape[2]
        first_row = WORK_ROWS + (2 + side) * features
        for lane in range(group.lanes):
            count = length(lengths, group.pair + lane, gradient.shape[1])
            for t in range(thread(), count, wp.block_dim()):
                c = _place(group, side, t, lane)
                for d in range(features):
                    gradient[group.pair + lane, t, d] = real(2.0) * work[first_row + d, c]

    return unpack_gradient


@cache
def copy_diagonal_of(real: Any) -> wp.Function:
    """`copy_diagonal` copies diagonal k of a (pairs * n, m) matrix to CELLS, or `out` of them."""

    @wp.func
    def copy_diagonal(
        group: Group,
        k: int,
        reach: wp.array2d[int],
        work: wp.array2d[real],
        matrix: wp.array2d[real],
        n: int,
        out: bool,
    ) -> None:
        start, _, size = run(group, k)
        for c in range(thread(), size, wp.block_dim()):
            i = (start + c) // group.lanes
            row = (group.pair + c % group.lanes) * n + i
            if not out:
                work[CELLS, c] = matrix[row, k - i]
            elif reach[FIRST, start + c] <= k and k <= reach[LAST, start + c]:
                matrix[row, k - i] = work[CELLS, c]

    return copy_diagonal
