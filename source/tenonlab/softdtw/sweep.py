"""Share out the kernel's work, allocate its memory, and launch it on Torch's tensors."""

import math

import torch
from torch import Tensor

from tenonlab.base.kernels import Launch, block_size, load, wp
from tenonlab.softdtw.kernel import sweep_kernel
from tenonlab.softdtw.layout import REACH_ROWS, TOTALS_ROWS, WORK_ROWS
from tenonlab.softdtw.problem import Inputs, Problem, are_points, extent

_REALS = {torch.float32: wp.float32, torch.float64: wp.float64}
_BLOCK = 256  # Warp's threads per CUDA block
_FEWEST_BLOCKS = 128  # about one for each of a GPU's multiprocessors
_MOST_BLOCKS = 1024  # each has scratch arrays of its own
_SIMD_LANES = 16
_CACHE_LINE = 16  # cells
_CPU_RUN = 1024  # cells on a diagonal: enough to hide a loop's set-up, few enough for the cache
_CELLS_PER_THREAD = 100_000  # less work is done before a thread has won its core back from Torch's


def compiled(dtype: torch.dtype, device: torch.device, soft: bool, backward: bool) -> wp.Kernel:
    """The kernel, compiled and ready on the device."""
    kernel = sweep_kernel(_REALS[dtype], soft, backward)
    load(kernel, str(device), block_size(str(device), _BLOCK))
    return kernel


class Sweep:
    """A launch that is bound to its inputs, and may be called any number of times."""

    def __init__(
        self, kernel: wp.Kernel, inputs: Inputs, problem: Problem, backward: bool, threads: int
    ) -> None:
        inputs = tuple(tensor.detach().contiguous() for tensor in inputs)
        like = inputs[0]
        pairs, n, m = extent(inputs)
        longer = max(n, m)
        radius = longer if problem.radius is None else min(problem.radius, longer)
        ragged = problem.x_lengths is not None or problem.y_lengths is not None
        width = min(n, m)  # the most cells on a diagonal
        if not ragged:
            width = min(width, max(radius, abs(n - m)) + 1)
        block = block_size(str(like.device), _BLOCK)
        if block == 1:
            workers, lanes = _share_among_threads(pairs, longer, width, threads)
        else:
            workers, lanes = _share_among_blocks(pairs, width, block)

        def scratch(rows: int, cells: int, dtype: torch.dtype) -> Tensor:
            # An odd number of cache lines a row keeps the rows from evicting each other.
            lines = math.ceil(cells * lanes / _CACHE_LINE) | 1
            return like.new_empty((workers, rows, _CACHE_LINE * lines), dtype=dtype)

        work_rows = WORK_ROWS
        if are_points(inputs):  # x and y, and then their gradients
            work_rows += like.shape[2] * (4 if backward else 2)
        reach = scratch(REACH_ROWS, n, torch.int32)
        totals = scratch(TOTALS_ROWS, n + 1, torch.float64)
        work = scratch(work_rows, longer + 1, like.dtype)
        weights = scratch(3 * (n + m - 1), width, like.dtype) if backward else None

        self._values = like.new_empty(pairs, dtype=torch.float64)
        self.gradients: Inputs = ()
        """Of each value by its inputs, after a call. Empty unless `backward`."""
        if backward:
            # The kernel skips the padding, and the costs outside the band.
            all_written = are_points(inputs) and not ragged
            allocate = torch.empty_like if all_written else torch.zeros_like
            self.gradients = tuple(allocate(tensor) for tensor in inputs)

        # The launch holds only pointers, so the tensors are kept alive here.
        self._arguments = (
            *_x_y_and_matrix(inputs),
            problem.x_lengths,
            problem.y_lengths,
            n,
            m,
            radius,
            problem.gamma,
            lanes,
            reach,
            totals,
            work,
            weights,
            self._values,
            *_x_y_and_matrix(self.gradients),
        )
        arguments = [_to_warp(argument) for argument in self._arguments]
        cpu_threads = workers if block == 1 else 1
        device = str(like.device)
        self._launch = Launch(kernel, workers * block, arguments, device, cpu_threads, block)

    def __call__(self) -> Tensor:
        """(B,) float64: the value of each pair. The next call overwrites it."""
        self._launch()
        return self._values


def _share_among_threads(pairs: int, length: int, width: int, threads: int) -> tuple[int, int]:
    """The number of CPU threads, and the pairs that each takes at once: a power of two."""
    threads_worth_waking = pairs * length * width // _CELLS_PER_THREAD
    workers = max(1, min(threads, pairs, threads_worth_waking))
    lanes = min(_SIMD_LANES, max(1, _CPU_RUN // width), pairs // workers)
    return workers, 1 << (lanes.bit_length() - 1)


def _share_among_blocks(pairs: int, width: int, block: int) -> tuple[int, int]:
    """The number of CUDA blocks, and the pairs that each takes at once."""
    # Fill the GPU with blocks before filling the blocks.
    lanes = max(1, min(block // width, pairs // _FEWEST_BLOCKS))
    return min(_MOST_BLOCKS, math.ceil(pairs / lanes)), lanes


def _x_y_and_matrix(tensors: Inputs) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """Inputs, or their gradients, as the kernel takes them: None for what is absent."""
    if not tensors:
        return None, None, None
    if are_points(tensors):
        return tensors[0], tensors[1], None
    return None, None, tensors[0].flatten(0, 1)


def _to_warp(argument: Tensor | float | None) -> object:
    if isinstance(argument, Tensor):
        return wp.from_torch(argument, return_ctype=True)
    return argument
