"""The engine's arrays as Torch and our kernels see them, and the few kernels that the backend adds."""

import math
from collections.abc import Iterable

import torch
from mujoco_warp import OverflowType
from torch import Tensor

from tenonlab.base.kernels import wp
from tenonlab.sim.backend import DIVERGENCES

wp.set_module_options({"enable_backward": False})

_BLOWN_UP = int(OverflowType.BADQACC)
_QACC = DIVERGENCES.index("qacc")


def tensor_of(array: wp.array, device: torch.device) -> Tensor:
    """A view, which keeps the array alive. An empty array has no address for Torch to take."""
    if array.size:
        return wp.to_torch(array, requires_grad=False)
    return torch.zeros(*array.shape, *getattr(array.dtype, "_shape_", ()), device=device)


def rows_of(array: wp.array) -> wp.array:
    """A view of a contiguous float32 array, (rows, width). It does not keep the array alive."""
    width = math.prod(array.shape[1:]) * wp.types.type_size(array.dtype)
    return wp.array(
        ptr=array.ptr, dtype=wp.float32, shape=(array.shape[0], width), device=array.device
    )


@wp.kernel
def _copy_rows(
    mask: wp.array[wp.bool], wanted: wp.bool, source: wp.array2d[float], target: wp.array2d[float]
) -> None:
    world, column = wp.tid()
    if mask[world] == wanted:
        target[world, column] = source[world, column]


class Stash:
    """A copy of some per-env arrays. The engine knows no masks: it works on all envs, and this puts some back."""

    def __init__(self, arrays: Iterable[wp.array]) -> None:
        self._arrays = [array for array in arrays if array.size]
        self._pairs = [(rows, wp.clone(rows)) for rows in map(rows_of, self._arrays)]

    def save(self) -> None:
        for live, saved in self._pairs:
            wp.copy(saved, live)

    def restore(self, mask: wp.array | None = None, wanted: bool = True) -> None:
        """Put back every env's row, or those whose entry in `mask` is `wanted`."""
        for live, saved in self._pairs:
            if mask is None:
                wp.copy(live, saved)
            else:
                wp.launch(_copy_rows, live.shape, [mask, wanted, saved, live])


@wp.kernel
def to_matrices(quaternions: wp.array2d[wp.quat], matrices: wp.array2d[wp.mat33]) -> None:
    world, index = wp.tid()
    wxyz = quaternions[world, index]
    matrices[world, index] = wp.quat_to_matrix(wp.quat(wxyz[1], wxyz[2], wxyz[3], wxyz[0]))


@wp.kernel
def latch(
    watched: int,
    nefc: wp.array[int],
    nacon: wp.array[int],
    ncollision: wp.array[int],
    bits: wp.array[int],
    overflow: wp.array[int],
    diverged: wp.array2d[wp.bool],
    demand: wp.array2d[int],
) -> None:
    """Move the engine's bits to where no reset clears them, with the most rows and contacts that were asked for."""
    world = wp.tid()
    if (bits[world] & _BLOWN_UP) != 0:
        diverged[world, _QACC] = (
            True  # What a blown-up env asks of the buffers is no reason to stop the run.
        )
    else:
        overflow[world] = overflow[world] | (bits[world] & watched)
        demand[world, 0] = wp.max(demand[world, 0], nefc[world])
        demand[world, 1] = wp.max(demand[world, 1], wp.max(nacon[0], ncollision[0]))
    bits[world] = 0
