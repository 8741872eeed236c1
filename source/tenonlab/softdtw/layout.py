"""How the kernel lays a group of pairs out in its scratch arrays.

The cells (i, j) with i + j = k depend only on the two diagonals before. A worker takes `lanes`
pairs at once and interleaves them, so that cell (i, k - i) of pair `lane` lies at
`i * lanes + lane`. With y stored backwards, a diagonal of all those pairs is one contiguous run in
every array, however short the sequences are.

On the CPU a worker is a thread, and each loop over a run becomes SIMD code. Those are `while`
loops because the compiler does not vectorise Warp's `range`. On CUDA a worker is a block, whose
threads share out the run.

Diagonal k of `totals` and of `work` is in row k % 3, and starts with a place for i = -1.
"""

from typing import Any

from tenonlab.base.kernels import wp
from tenonlab.softdtw.native import thread

# The rows of `reach`.
FIRST = 0  # the first diagonal on which row i has a cell
LAST = 1  # the last one
REACH_ROWS = 2

# The rows of `totals`, after three diagonals.
ROW_END = 3  # the last total of each row i
TOTALS_ROWS = 4

# The rows of `work`, after three diagonals of the alignment that flows back from row i + 1.
FROM_RIGHT = 3  # the alignment that flows back from column j + 1
CELLS = 4  # the present diagonal's costs, or on the way back its alignment
WORK_ROWS = 5  # Then one row a feature for each of x, y, and half the gradients of x and y.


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
    """The length of one pair's sequence. `lengths` is empty if nothing is padded."""
    if lengths.shape[0] == 0:
        return padded
    return wp.clamp(int(lengths[pair]), 1, padded)


@wp.func
def start_group(
    pair: int,
    lanes: int,
    x_lengths: wp.array[wp.int64],
    y_lengths: wp.array[wp.int64],
    n: int,
    m: int,
    radius: int,
    reach: wp.array2d[int],
) -> Group:
    """The group of `lanes` pairs from `pair` on. It also fills `reach` for them."""
    group = Group()
    group.pair = pair
    group.lanes = lanes
    for lane in range(lanes):
        rows = length(x_lengths, pair + lane, n)
        columns = length(y_lengths, pair + lane, m)
        own_radius = wp.max(radius, wp.abs(rows - columns))
        group.n = wp.max(group.n, rows)
        group.m = wp.max(group.m, columns)
        group.radius = wp.max(group.radius, own_radius)
        group.diagonals = wp.max(group.diagonals, rows + columns - 1)
        for i in range(thread(), n, wp.block_dim()):
            first_column = wp.max(0, i - own_radius)
            last_column = wp.min(columns - 1, i + own_radius)
            reach[FIRST, i * lanes + lane] = i + first_column
            reach[LAST, i * lanes + lane] = wp.where(i < rows, i + last_column, -1)
    return group


@wp.func
def run(group: Group, k: int):  # type: ignore[no-untyped-def]
    """Diagonal k: where it starts along x, where it starts along the reversed y, and its size."""
    low = wp.max(wp.max(0, k - group.m + 1), (k - group.radius + 1) // 2)
    high = wp.min(wp.min(k, group.n - 1), (k + group.radius) // 2)
    x_start = low * group.lanes
    y_start = (group.m - 1 - k + low) * group.lanes
    return x_start, y_start, (high - low + 1) * group.lanes


@wp.func
def fill(cells: Any, size: int, value: Any) -> None:
    c = thread()
    while c < size:
        cells[c] = value
        c += wp.block_dim()
