"""One diagonal of the forward recursion, and one of the backward recursion.

Each cell (i, j) has three predecessors: `corner` (i - 1, j - 1), `up` (i - 1, j) and `left`
(i, j - 1). Rows 3k to 3k + 2 of `weights` hold their shares in the soft minima of diagonal k.
"""

from functools import cache
from typing import Any

from tenonlab.base.kernels import wp
from tenonlab.softdtw.layout import CELLS, FIRST, FROM_RIGHT, LAST, ROW_END, Group, fill, run
from tenonlab.softdtw.native import span64, span_int, span_of, thread
from tenonlab.softdtw.soft_min import soft_min_of

_NEGLIGIBLE = 1e-18  # A smaller alignment is dropped before it becomes subnormal, which is slow.


@cache
def advance_of(real: Any, keep_weights: bool) -> wp.Function:
    """`advance` finds the totals of diagonal k from its costs in CELLS."""
    soft_min = soft_min_of(real)
    span = span_of(real)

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
        start, _, size = run(group, k)
        first = span_int(reach, FIRST, start)
        last = span_int(reach, LAST, start)
        cells = span(work, CELLS, 0)
        corner = span64(totals, (k + 1) % 3, start)
        up = span64(totals, (k + 2) % 3, start)
        left = span64(totals, (k + 2) % 3, start + group.lanes)
        here = span64(totals, k % 3, start + group.lanes)
        row_end = span64(totals, ROW_END, start)
        if wp.static(keep_weights):
            to_corner = span(weights, 3 * k, 0)
            to_up = span(weights, 3 * k + 1, 0)
            to_left = span(weights, 3 * k + 2, 0)
        c = thread()
        while c < size:
            best, corner_weight, up_weight, left_weight = soft_min(
                corner[c], up[c], left[c], gamma, sharpness
            )
            total = best + wp.float64(cells[c])
            inside = ((k - first[c]) | (last[c] - k)) >= 0  # first <= k <= last, with no branch
            here[c] = wp.where(inside, total, wp.float64(wp.inf))
            row_end[c] = wp.where(inside, total, row_end[c])
            if wp.static(keep_weights):
                to_corner[c] = corner_weight
                to_up[c] = up_weight
                to_left[c] = left_weight
            c += wp.block_dim()
        # The place before the run still holds an older diagonal.
        fill(span64(totals, k % 3, start), group.lanes, wp.float64(wp.inf))

    return advance


@cache
def retreat_of(real: Any) -> wp.Function:
    """`retreat` writes diagonal k's alignment to CELLS, and passes it on to the predecessors."""
    span = span_of(real)

    @wp.func
    def retreat(
        group: Group,
        k: int,
        reach: wp.array2d[int],
        work: wp.array2d[real],
        weights: wp.array2d[real],
    ) -> None:
        start, _, size = run(group, k)
        last = span_int(reach, LAST, start)
        cells = span(work, CELLS, 0)
        from_right = span(work, FROM_RIGHT, start)
        corner = span(work, (k + 1) % 3, start)
        up = span(work, (k + 2) % 3, start)
        from_below = span(work, k % 3, start + group.lanes)
        to_corner = span(weights, 3 * k, 0)
        to_up = span(weights, 3 * k + 1, 0)
        to_left = span(weights, 3 * k + 2, 0)
        c = thread()
        while c < size:
            begun = k <= last[c]
            flow = wp.where(begun, from_right[c] + from_below[c], real(0.0))
            flow = wp.where(flow < real(_NEGLIGIBLE), real(0.0), flow)
            cells[c] = flow
            from_below[c] = real(0.0)
            from_right[c] = wp.where(begun, flow * to_left[c], from_right[c])
            up[c] = up[c] + flow * to_up[c]
            corner[c] = flow * to_corner[c]
            c += wp.block_dim()

    return retreat
