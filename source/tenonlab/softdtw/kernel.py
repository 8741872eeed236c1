"""The Warp kernel: the forward and the backward recursion, one anti-diagonal at a time.

The cells (i, j) with i + j = k depend only on the two diagonals before. A worker takes `lanes` pairs at once and
interleaves them, so that cell (i, k - i) of pair `lane` lies at `i * lanes + lane`. With y stored backwards, a diagonal
of all those pairs is one contiguous run in every array, however short the sequences are. On the CPU a worker is a
thread, and each loop over a run becomes SIMD code. On CUDA a worker is a block, whose threads share out the run.

The backward recursion follows at once, from the soft minimum's stored weights, so a worker reuses its scratch arrays
from one group of pairs to the next. Arrays that a call does not need are empty.

The loops over a run are `while` loops because the compiler does not vectorise Warp's `range`.
"""

from functools import cache
from typing import Any

from tenonlab.base.kernels import wp
from tenonlab.softdtw.native import barrier, slab_of, span_of, thread
from tenonlab.softdtw.soft_min import soft_min_of

# Rows of the scratch arrays. Those of `totals` and `work` that roll over three diagonals start with a row i = -1.
FIRST, LAST, REACH_ROWS = (
    0,
    1,
    2,
)  # reach: the first and the last diagonal on which row i has a cell
ROW_END, TOTALS_ROWS = 3, 4  # totals: three diagonals, then each row's last total
FROM_RIGHT, CELLS, WORK_ROWS = (
    3,
    4,
    5,
)  # work: three diagonals of flow from the row below, then these, then the points
NEGLIGIBLE = 1e-18  # Smaller alignments are dropped before they decay into subnormal numbers, which are slow.


@wp.struct
class Group:
    """The pairs `pair` to `pair + lanes`, and the extent that covers them all."""

    pair: int
    lanes: int
    n: int
    m: int
    radius: int
    diagonals: int


@wp.func
def length(lengths: wp.array[wp.int64], pair: int, padded: int) -> int:
    if lengths.shape[0] == 0:
        return padded
    return wp.clamp(int(lengths[pair]), 1, padded)


@wp.func
def run(group: Group, k: int):  # type: ignore[no-untyped-def]
    """Diagonal k: where it starts along x, where it starts along the reversed y, and its size."""
    low = wp.max(wp.max(0, k - group.m + 1), (k - group.radius + 1) // 2)
    high = wp.min(wp.min(k, group.n - 1), (k + group.radius) // 2)
    return low * group.lanes, (group.m - 1 - k + low) * group.lanes, (high - low + 1) * group.lanes


@wp.func
def fill(cells: Any, size: int, value: Any) -> None:
    c = thread()
    while c < size:
        cells[c] = value
        c += wp.block_dim()


@cache
def sweep_kernel(real: Any, soft: bool, backward: bool) -> Any:
    """The kernel for one precision and one use, so that only what is called is compiled."""
    soft_min = soft_min_of(real)
    slab, slab64, slab_int = slab_of(real), slab_of(wp.float64), slab_of(wp.int32)
    span, span64, span_int = span_of(real), span_of(wp.float64), span_of(wp.int32)

    @wp.func
    def measure(group: Group, k: int, features: int, work: wp.array2d[real]) -> None:
        """Write the squared distances of diagonal k to CELLS."""
        x_start, y_start, size = run(group, k)
        cells = span(work, CELLS, 0)
        for d in range(features):
            xs = span(work, WORK_ROWS + d, x_start)
            ys = span(work, WORK_ROWS + features + d, y_start)
            c = thread()
            while c < size:
                gap = xs[c] - ys[c]
                cells[c] = wp.where(d == 0, real(0.0), cells[c]) + gap * gap
                c += wp.block_dim()

    @wp.func
    def advance(
        group: Group,
        k: int,
        gamma: wp.float64,
        sharpness: wp.float64,
        reach: wp.array2d[int],
        totals: wp.array2d[wp.float64],
        work: wp.array2d[real],
        weights: wp.array2d[real],
    ) -> None:
        """Find the totals of diagonal k from its costs in CELLS."""
        start, _, size = run(group, k)
        first, last, cells = (
            span_int(reach, FIRST, start),
            span_int(reach, LAST, start),
            span(work, CELLS, 0),
        )
        corner, up = span64(totals, (k + 1) % 3, start), span64(totals, (k + 2) % 3, start)
        left, here = (
            span64(totals, (k + 2) % 3, start + group.lanes),
            span64(totals, k % 3, start + group.lanes),
        )
        row_end = span64(totals, ROW_END, start)
        if wp.static(backward):
            to_corner, to_up, to_left = (
                span(weights, 3 * k, 0),
                span(weights, 3 * k + 1, 0),
                span(weights, 3 * k + 2, 0),
            )
        c = thread()
        while c < size:
            best, corner_weight, up_weight, left_weight = soft_min(
                corner[c], up[c], left[c], gamma, sharpness
            )
            total = best + wp.float64(cells[c])
            inside = ((k - first[c]) | (last[c] - k)) >= 0
            here[c] = wp.where(inside, total, wp.float64(wp.inf))
            row_end[c] = wp.where(inside, total, row_end[c])
            if wp.static(backward):
                to_corner[c] = corner_weight
                to_up[c] = up_weight
                to_left[c] = left_weight
            c += wp.block_dim()
        # The row before the run still holds an older diagonal.
        fill(span64(totals, k % 3, start), group.lanes, wp.float64(wp.inf))

    @wp.func
    def retreat(
        group: Group,
        k: int,
        reach: wp.array2d[int],
        work: wp.array2d[real],
        weights: wp.array2d[real],
    ) -> None:
        """Write the alignment of diagonal k to CELLS, and pass it on to each cell's three predecessors."""
        start, _, size = run(group, k)
        last, cells, from_right = (
            span_int(reach, LAST, start),
            span(work, CELLS, 0),
            span(work, FROM_RIGHT, start),
        )
        corner, up = span(work, (k + 1) % 3, start), span(work, (k + 2) % 3, start)
        from_below = span(work, k % 3, start + group.lanes)
        to_corner, to_up, to_left = (
            span(weights, 3 * k, 0),
            span(weights, 3 * k + 1, 0),
            span(weights, 3 * k + 2, 0),
        )
        c = thread()
        while c < size:
            begun = k <= last[c]
            flow = wp.where(begun, from_right[c] + from_below[c], real(0.0))
            flow = wp.where(flow < real(NEGLIGIBLE), real(0.0), flow)
            cells[c] = flow
            from_below[c] = real(0.0)
            from_right[c] = wp.where(begun, flow * to_left[c], from_right[c])
            up[c] = up[c] + flow * to_up[c]
            corner[c] = flow * to_corner[c]
            c += wp.block_dim()

    @wp.func
    def pull(group: Group, k: int, features: int, work: wp.array2d[real]) -> None:
        """Add diagonal k's share to half the gradients of the points."""
        x_start, y_start, size = run(group, k)
        cells = span(work, CELLS, 0)
        for d in range(features):
            xs, ys = (
                span(work, WORK_ROWS + d, x_start),
                span(work, WORK_ROWS + features + d, y_start),
            )
            x_pull = span(work, WORK_ROWS + 2 * features + d, x_start)
            y_pull = span(work, WORK_ROWS + 3 * features + d, y_start)
            c = thread()
            while c < size:
                force = cells[c] * (xs[c] - ys[c])
                x_pull[c] = x_pull[c] + force
                y_pull[c] = y_pull[c] - force
                c += wp.block_dim()

    @wp.func
    def pack(
        group: Group,
        points: wp.array3d[real],
        lengths: wp.array[wp.int64],
        side: int,
        work: wp.array2d[real],
    ) -> None:
        """Interleave x (side 0) or the reversed y (side 1), with zeros for the padding."""
        features, extent = points.shape[2], wp.where(side == 0, group.n, group.m)
        for lane in range(group.lanes):
            count = length(lengths, group.pair + lane, points.shape[1])
            for t in range(thread(), extent, wp.block_dim()):
                c = wp.where(side == 0, t, extent - 1 - t) * group.lanes + lane
                for d in range(features):
                    value = points[group.pair + lane, t, d]
                    work[WORK_ROWS + side * features + d, c] = wp.where(t < count, value, real(0.0))

    @wp.func
    def unpack(
        group: Group,
        work: wp.array2d[real],
        lengths: wp.array[wp.int64],
        side: int,
        gradient: wp.array3d[real],
    ) -> None:
        features, extent = gradient.shape[2], wp.where(side == 0, group.n, group.m)
        for lane in range(group.lanes):
            for t in range(
                thread(), length(lengths, group.pair + lane, gradient.shape[1]), wp.block_dim()
            ):
                c = wp.where(side == 0, t, extent - 1 - t) * group.lanes + lane
                for d in range(features):
                    gradient[group.pair + lane, t, d] = (
                        real(2.0) * work[WORK_ROWS + (2 + side) * features + d, c]
                    )

    @wp.func
    def transfer(
        group: Group,
        k: int,
        reach: wp.array2d[int],
        work: wp.array2d[real],
        matrix: wp.array2d[real],
        n: int,
        out: bool,
    ) -> None:
        """Copy diagonal k of a (pairs * n, m) matrix to CELLS, or out of them."""
        start, _, size = run(group, k)
        for c in range(thread(), size, wp.block_dim()):
            i = (start + c) // group.lanes
            row = (group.pair + c % group.lanes) * n + i
            if not out:
                work[CELLS, c] = matrix[row, k - i]
            elif reach[FIRST, start + c] <= k and k <= reach[LAST, start + c]:
                matrix[row, k - i] = work[CELLS, c]

    @wp.kernel(module="unique", enable_backward=False)
    def sweep(
        first: int,
        stride: int,
        x: wp.array3d[real],
        y: wp.array3d[real],
        cost: wp.array2d[real],
        x_lengths: wp.array[wp.int64],
        y_lengths: wp.array[wp.int64],
        n: int,
        m: int,
        radius: int,
        gamma: wp.float64,
        lanes: int,
        all_reach: wp.array3d[int],
        all_totals: wp.array3d[wp.float64],
        all_work: wp.array3d[real],
        all_weights: wp.array3d[real],
        values: wp.array[wp.float64],
        x_gradient: wp.array3d[real],
        y_gradient: wp.array3d[real],
        alignment: wp.array2d[real],
    ) -> None:
        block = wp.block_dim()
        worker = (first + stride * wp.tid()) // block
        reach, totals = slab_int(all_reach, worker), slab64(all_totals, worker)
        work, weights = slab(all_work, worker), slab(all_weights, worker)
        features, pairs, from_points = x.shape[2], values.shape[0], cost.shape[0] == 0
        # As constants, these let the compiler drop the branch that is not taken.
        smoothing, sharpness = wp.float64(0.0), wp.float64(0.0)
        if wp.static(soft):
            smoothing = wp.where(gamma > wp.float64(1e-300), gamma, wp.float64(1e-300))
            sharpness = wp.float64(1.0) / (smoothing * wp.float64(wp.LN2))

        for pair in range(worker * lanes, pairs, all_work.shape[0] * lanes):
            group = Group()
            group.pair = pair
            group.lanes = wp.min(lanes, pairs - pair)
            for lane in range(group.lanes):
                rows, columns = length(x_lengths, pair + lane, n), length(y_lengths, pair + lane, m)
                own_radius = wp.max(radius, wp.abs(rows - columns))
                group.n = wp.max(group.n, rows)
                group.m = wp.max(group.m, columns)
                group.radius = wp.max(group.radius, own_radius)
                group.diagonals = wp.max(group.diagonals, rows + columns - 1)
                for i in range(thread(), n, block):
                    reach[FIRST, i * group.lanes + lane] = i + wp.max(0, i - own_radius)
                    reach[LAST, i * group.lanes + lane] = wp.where(
                        i < rows, i + wp.min(columns - 1, i + own_radius), -1
                    )
            for row in range(3):
                fill(span64(totals, row, 0), (group.n + 1) * group.lanes, wp.float64(wp.inf))
            fill(
                span64(totals, 1, 0), group.lanes, wp.float64(0.0)
            )  # Paths start at (-1, -1), on diagonal -2.
            if from_points:
                pack(group, x, x_lengths, 0, work)
                pack(group, y, y_lengths, 1, work)
            barrier()

            for k in range(group.diagonals):
                if from_points:
                    measure(group, k, features, work)
                else:
                    transfer(group, k, reach, work, cost, n, False)
                advance(group, k, smoothing, sharpness, reach, totals, work, weights)
                barrier()

            if wp.static(backward):
                for row in range(work.shape[0]):
                    if row < WORK_ROWS or row >= WORK_ROWS + 2 * features:
                        fill(span(work, row, 0), work.shape[1], real(0.0))
                barrier()
            for lane in range(thread(), group.lanes, block):
                end = (length(x_lengths, pair + lane, n) - 1) * group.lanes + lane
                value = totals[ROW_END, end]
                values[pair + lane] = value
                work[FROM_RIGHT, end] = wp.where(value != value, real(value), real(1.0))
            barrier()

            if wp.static(backward):
                for step in range(group.diagonals):
                    k = group.diagonals - 1 - step
                    retreat(group, k, reach, work, weights)
                    if from_points:
                        pull(group, k, features, work)
                    else:
                        transfer(group, k, reach, work, alignment, n, True)
                    barrier()
                if from_points:
                    unpack(group, work, x_lengths, 0, x_gradient)
                    unpack(group, work, y_lengths, 1, y_gradient)
                barrier()

    return sweep
