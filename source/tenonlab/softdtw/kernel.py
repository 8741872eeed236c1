"""The Warp kernel: the forward and the backward recursion, one anti-diagonal at a time.

The backward recursion follows at once, from the soft minimum's stored weights, so a worker reuses
its scratch arrays from one group of pairs to the next. Arrays that a call does not need are empty.
"""

from functools import cache
from typing import Any

from tenonlab.base.kernels import CPU_FLAGS, KERNEL_OPTIONS, wp
from tenonlab.softdtw.costs import (
    X_SIDE,
    Y_SIDE,
    add_gradients_of,
    copy_diagonal_of,
    pack_points_of,
    squared_distances_of,
    unpack_gradient_of,
)
from tenonlab.softdtw.layout import FROM_RIGHT, ROW_END, WORK_ROWS, fill, length, start_group
from tenonlab.softdtw.native import (
    barrier,
    flush_subnormals,
    restore_subnormals,
    slab64,
    slab_int,
    slab_of,
    span64,
    span_of,
    thread,
)
from tenonlab.softdtw.recursion import advance_of, retreat_of

# The soft minimum gains from AVX-512, which the compiler would leave unused.
_WIDE = KERNEL_OPTIONS | {"cpu_compiler_flags": f"{CPU_FLAGS} -mprefer-vector-width=512"}


@cache
def sweep_kernel(real: Any, soft: bool, backward: bool) -> wp.Kernel:
    """The kernel for one precision and one use, so that only what is called is compiled.

    Args:
        real: `wp.float32` or `wp.float64`: the type of the inputs.
        soft: Whether γ is above 0.
        backward: Whether it finds the gradients too.
    """
    slab = slab_of(real)
    span = span_of(real)
    advance = advance_of(real, backward)
    retreat = retreat_of(real)
    pack_points = pack_points_of(real)
    squared_distances = squared_distances_of(real)
    add_gradients = add_gradients_of(real)
    unpack_gradient = unpack_gradient_of(real)
    copy_diagonal = copy_diagonal_of(real)

    @wp.kernel(module="unique", module_options=_WIDE if soft else KERNEL_OPTIONS)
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
        usual_mode = flush_subnormals()
        block = wp.block_dim()
        worker = (first + stride * wp.tid()) // block
        workers = all_work.shape[0]
        reach = slab_int(all_reach, worker)
        totals = slab64(all_totals, worker)
        work = slab(all_work, worker)
        weights = slab(all_weights, worker)
        features = x.shape[2]
        pairs = values.shape[0]
        from_points = cost.shape[0] == 0

        # As constants, these let the compiler drop the branch that is not taken.
        smoothing = wp.float64(0.0)
        sharpness = wp.float64(0.0)
        if wp.static(soft):
            smoothing = wp.where(gamma > wp.float64(1e-300), gamma, wp.float64(1e-300))
            sharpness = wp.float64(1.0) / (smoothing * wp.float64(wp.LN2))

        for pair in range(worker * lanes, pairs, workers * lanes):
            lanes_used = wp.min(lanes, pairs - pair)
            group = start_group(pair, lanes_used, x_lengths, y_lengths, n, m, radius, reach)
            for row in range(3):
                fill(span64(totals, row, 0), (group.n + 1) * group.lanes, wp.float64(wp.inf))
            # Paths start at (-1, -1), on diagonal -2.
            fill(span64(totals, 1, 0), group.lanes, wp.float64(0.0))
            if from_points:
                pack_points(group, x, x_lengths, X_SIDE, work)
                pack_points(group, y, y_lengths, Y_SIDE, work)
            barrier()

            for k in range(group.diagonals):
                if from_points:
                    squared_distances(group, k, features, work)
                else:
                    copy_diagonal(group, k, reach, work, cost, n, False)
                advance(group, k, smoothing, sharpness, reach, totals, work, weights)
                barrier()

            if wp.static(backward):
                # Clear all but the points.
                for row in range(work.shape[0]):
                    if row < WORK_ROWS or row >= WORK_ROWS + 2 * features:
                        fill(span(work, row, 0), work.shape[1], real(0.0))
                barrier()
            for lane in range(thread(), group.lanes, block):
                end = (length(x_lengths, pair + lane, n) - 1) * group.lanes + lane
                value = totals[ROW_END, end]
                values[pair + lane] = value
                # Every path ends in the last cell. A NaN value makes the gradients NaN too.
                work[FROM_RIGHT, end] = wp.where(value != value, real(value), real(1.0))
            barrier()

            if wp.static(backward):
                for step in range(group.diagonals):
                    k = group.diagonals - 1 - step
                    retreat(group, k, reach, work, weights)
                    if from_points:
                        add_gradients(group, k, features, work)
                    else:
                        copy_diagonal(group, k, reach, work, alignment, n, True)
                    barrier()
                if from_points:
                    unpack_gradient(group, work, x_lengths, X_SIDE, x_gradient)
                    unpack_gradient(group, work, y_lengths, Y_SIDE, y_gradient)
                barrier()
        restore_subnormals(usual_mode)

    return sweep
