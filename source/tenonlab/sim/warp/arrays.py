"""MuJoCo Warp's arrays as Torch and our kernels see them, and the kernels that the backend adds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import mujoco
import mujoco_warp as mjw
import torch
from torch import Tensor

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.backend import DIVERGENCES
from tenonlab.sim.warp.capacity import CONTACT_DEMAND, ROW_DEMAND

wp.set_module_options(KERNEL_OPTIONS)

_BLOWN_UP = int(mjw.OverflowType.BADQACC)
_QACC = DIVERGENCES.index("qacc")


def tensor_of(array: wp.array, device: torch.device) -> Tensor:
    """A view of the array, which keeps it alive."""
    if array.size:
        return wp.to_torch(array, requires_grad=False)
    # An empty array has no address for Torch to take.
    entry_shape = getattr(array.dtype, "_shape_", ())
    return torch.zeros(*array.shape, *entry_shape, device=device)


def rows_of(array: wp.array) -> wp.array:
    """A (rows, width) view of a contiguous float32 array. It does not keep the array alive."""
    width = math.prod(array.shape[1:]) * wp.types.type_size(array.dtype)
    shape = (array.shape[0], width)
    return wp.array(ptr=array.ptr, dtype=wp.float32, shape=shape, device=array.device)


@dataclass(frozen=True)
class WarpEngine:
    """The `Engine` that the Warp backend binds its hooks to. It holds all envs."""

    model: mujoco.MjModel
    device: str
    num_envs: int
    warp_model: mjw.Model
    warp_data: mjw.Data
    spreads_work = True

    @property
    def envs(self) -> range:
        return range(self.num_envs)

    def array(self, name: str) -> wp.array:
        owner = self.warp_model if hasattr(self.model, name) else self.warp_data
        return rows_of(getattr(owner, name))


class Stash:
    """A copy of some per-env arrays, first taken when it is made.

    The engine knows no masks. So it works on all envs, and a stash then puts some of them back.
    """

    def __init__(self, arrays: Iterable[wp.array]) -> None:
        self._arrays = [array for array in arrays if array.size]  # Keeps the views valid.
        self._live = [rows_of(array) for array in self._arrays]
        self._saved = [wp.clone(rows) for rows in self._live]

    def save(self) -> None:
        for live, saved in zip(self._live, self._saved, strict=True):
            wp.copy(saved, live)

    def restore(self, mask: wp.array | None = None, where: bool = True) -> None:
        """Put back all envs, or those whose entry in `mask` equals `where`."""
        for live, saved in zip(self._live, self._saved, strict=True):
            if mask is None:
                wp.copy(live, saved)
            else:
                wp.launch(_copy_rows, live.shape, [mask, where, saved, live])


@wp.kernel
def _copy_rows(
    mask: wp.array[wp.bool], wanted: wp.bool, source: wp.array2d[float], target: wp.array2d[float]
) -> None:
    world, column = wp.tid()
    if mask[world] == wanted:
        target[world, column] = source[world, column]


@wp.kernel
def to_matrices(quaternions: wp.array2d[wp.quat], matrices: wp.array2d[wp.mat33]) -> None:
    """Rotation matrices from the engine's quaternions, which are wxyz where Warp's are xyzw."""
    world, index = wp.tid()
    wxyz = quaternions[world, index]
    matrices[world, index] = wp.quat_to_matrix(wp.quat(wxyz[1], wxyz[2], wxyz[3], wxyz[0]))


@wp.kernel
def latch(
    watched_bits: int,
    nefc: wp.array[int],
    nacon: wp.array[int],
    ncollision: wp.array[int],
    engine_bits: wp.array[int],
    overflow: wp.array[int],
    diverged: wp.array2d[wp.bool],
    demand: wp.array2d[int],
) -> None:
    """Move the engine's overflow bits to where no reset clears them, and note the peak demand."""
    world = wp.tid()
    if (engine_bits[world] & _BLOWN_UP) != 0:
        # What a blown-up env asks of the buffers is no reason to stop the run.
        diverged[world, _QACC] = True
    else:
        contacts = wp.max(nacon[0], ncollision[0])
        overflow[world] = overflow[world] | (engine_bits[world] & watched_bits)
        demand[world, ROW_DEMAND] = wp.max(demand[world, ROW_DEMAND], nefc[world])
        demand[world, CONTACT_DEMAND] = wp.max(demand[world, CONTACT_DEMAND], contacts)
    engine_bits[world] = 0
