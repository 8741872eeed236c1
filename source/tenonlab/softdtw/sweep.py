"""Lay out the kernel's work and memory, and launch it on Torch's tensors."""

from typing import Any

import torch
from torch import Tensor

from tenonlab.base.kernels import Launch, wp
from tenonlab.softdtw.kernel import REACH_ROWS, TOTALS_ROWS, WORK_ROWS, sweep_kernel
from tenonlab.softdtw.problem import Inputs, Problem, extent

_REALS = {torch.float32: wp.float32, torch.float64: wp.float64}
_BLOCK = 256  # Warp's threads per CUDA block
_FEWEST_BLOCKS = 128  # about one for each of a GPU's multiprocessors
_MOST_BLOCKS = 1024  # each has scratch arrays of its own
_SIMD_LANES = 16
_CPU_RUN = (
    1024  # cells on a diagonal: enough to hide a loop's set-up, few enough to stay in the cache
)
_CELLS_PER_THREAD = 100_000  # less work is done before a thread has won its core back from Torch's


def _block_size(device: torch.device) -> int:
    return _BLOCK if device.type == "cuda" or wp.config.enable_cpu_blocks else 1


def load(dtype: torch.dtype, device: torch.device, soft: bool, backward: bool) -> Any:
    """The kernel, compiled and ready on the device."""
    kernel = sweep_kernel(_REALS[dtype], soft, backward)
    if not kernel.module.load(wp.get_device(str(device)), _block_size(device)):
        raise RuntimeError(f"Warp did not load {kernel.module.name}")
    return kernel


def _share_out(pairs: int, n: int, m: int, width: int, block: int, threads: int) -> tuple[int, int]:
    """The number of workers, and the pairs that each takes at once."""
    if block > 1:
        lanes = max(
            1, min(block // width, pairs // _FEWEST_BLOCKS)
        )  # Fill the GPU with blocks before filling the blocks.
        return min(_MOST_BLOCKS, -(-pairs // lanes)), lanes
    workers = max(1, min(threads, pairs, pairs * max(n, m) * width // _CELLS_PER_THREAD))
    lanes = min(_SIMD_LANES, max(1, _CPU_RUN // width), pairs // workers)
    return workers, 1 << (lanes.bit_length() - 1)


class Sweep:
    """A launch bound to its inputs. Calling it fills `values` (float64), and `gradients` if `backward`."""

    def __init__(
        self, kernel: Any, inputs: Inputs, problem: Problem, backward: bool, threads: int
    ) -> None:
        pairs, n, m = extent(inputs)
        like, from_points = inputs[0], len(inputs) == 2
        radius = max(n, m) if problem.radius is None else min(problem.radius, max(n, m))
        ragged = problem.x_lengths is not None or problem.y_lengths is not None
        width = min(n, m) if ragged else min(n, m, max(radius, abs(n - m)) + 1)
        block = _block_size(like.device)
        workers, lanes = _share_out(pairs, n, m, width, block, threads)

        def scratch(rows: int, cells: int, dtype: torch.dtype = like.dtype) -> Tensor:
            # An odd number of cache lines a row keeps the rows from evicting each other.
            return like.new_empty((workers, rows, 16 * (-(-cells * lanes // 16) | 1)), dtype=dtype)

        def split(tensors: Inputs) -> Inputs | tuple[Tensor | None, ...]:
            if not tensors:
                return None, None, None
            return (*tensors, None) if from_points else (None, None, tensors[0].view(-1, m))

        inputs = tuple(tensor.detach().contiguous() for tensor in inputs)
        point_rows = like.shape[2] * (4 if backward else 2) if from_points else 0
        self.values = like.new_empty(pairs, dtype=torch.float64)
        blank = (
            torch.empty_like if from_points and not ragged else torch.zeros_like
        )  # The kernel skips the padding.
        self.gradients = tuple(map(blank, inputs)) if backward else ()
        self._arguments = (
            *split(inputs),
            *(problem.x_lengths, problem.y_lengths, n, m, radius, problem.gamma, lanes),
            scratch(REACH_ROWS, n, torch.int32),
            scratch(TOTALS_ROWS, n + 1, torch.float64),
            scratch(WORK_ROWS + point_rows, max(n, m) + 1),
            scratch(3 * (n + m - 1), width) if backward else None,
            self.values,
            *split(self.gradients),
        )
        self._launch = Launch(
            kernel,
            workers * block,
            [
                wp.from_torch(a, return_ctype=True) if isinstance(a, Tensor) else a
                for a in self._arguments
            ],
            str(like.device),
            workers if block == 1 else 1,
        )

    def __call__(self) -> None:
        self._launch()
