"""The CPU backend: MuJoCo's C engine on a thread pool, through `mujoco.batch`.

The engine computes in float64. The float32 tensors that terms see are the state of record: they are copied in
before each call and out after it, so that a checkpoint of them continues a run exactly.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import mujoco
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ClosedError
from tenonlab.base.kernels import cpu_count, in_parallel
from tenonlab.sim.arena import worst_case_memory
from tenonlab.sim.backend import DERIVED_FIELDS, INERTIAL_FIELDS, STATE_FIELDS, Backend, SubstepHook
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.cpu_share import Share


class CpuBackend(Backend):
    def __init__(
        self, model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()
    ) -> None:
        if cfg.device not in (None, "cpu"):
            raise BadKeyError("sim.device", f"sim=cpu cannot run on '{cfg.device}'. Use sim=warp.")
        super().__init__(
            model, num_envs, torch.device("cpu"), min(cfg.threads or cpu_count(), num_envs)
        )
        _silence_engine()
        self.on_substep: Callable[[], None] | None = None
        """Called after each substep, with the fields current. It changes no result, and is for diagnosis."""
        self.diverged_entry = np.zeros(num_envs, np.int32)
        """The index within the field that `diverged` names."""
        # Hooks and engine take turns at every substep. With a share for each thread, no thread is woken for a turn.
        count = self.threads if hooks else 1
        self._open_shares = [
            Share(
                model,
                range(num_envs * index // count, num_envs * (index + 1) // count),
                num_envs,
                self.threads // count,
                [copy.copy(hook) if index else hook for hook in hooks],
            )
            for index in range(count)
        ]
        self._allocate()
        self._bind_hooks()

    def step(self, substeps: int = 1) -> None:
        if not self.on_substep:
            in_parallel([partial(share.step, substeps) for share in self._shares])
            return
        for share in self._shares:
            share.copy_in()
        for index in range(substeps):
            in_parallel([partial(share.substep, index, substeps) for share in self._shares])
            for share in self._shares:
                share.copy_out()
            self.on_substep()

    def forward(self, mask: Tensor) -> None:
        for share, ids in self._among(mask):
            share.forward(ids)

    def reset(self, mask: Tensor) -> None:
        self._state[mask.numpy()] = self._default_state

    def may_be_any(self, mask: Tensor) -> bool:
        return bool(mask.numpy().any())

    def may_exceed(self, values: Tensor, limit: float) -> bool:
        # No entry is larger than the root of the sum of squares, and one NaN spoils the sum.
        # einsum stays on this thread, and waking others would cost more than the sum.
        rows = values.numpy()
        return not float(np.einsum("ij,ij->", rows, rows)) <= limit**2

    def update_model(self, mask: Tensor) -> None:
        for share, ids in self._among(mask):
            for name, values in self.model_fields.items():
                share.batch.expand(name)[ids] = values.numpy()[share.rows][ids]
            if not INERTIAL_FIELDS.isdisjoint(self.model_fields):
                share.set_constants(ids)

    def give_priority(self, geoms: Sequence[int]) -> None:
        self.model.geom_priority[geoms] = self.model.geom_priority.max() + 1
        for share in self._shares:
            share.batch.expand("geom_priority")[:] = self.model.geom_priority

    def explain_overflow(self) -> str:
        enough = max(worst_case_memory(self.model), 2 * self.model.narena)
        return (
            f"sim.memory: {self.model.narena} bytes were too few, and contacts or constraints were dropped in "
            f"{int(self.overflow.count_nonzero())} of {self.num_envs} envs. Set sim.memory={enough}."
        )

    def close(self) -> None:
        self._open_shares = []

    @property
    def _shares(self) -> list[Share]:
        if not self._open_shares:
            raise ClosedError("This simulation is closed. Build a new env with tenonlab.make.")
        return self._open_shares

    def _among(self, mask: Tensor) -> Iterator[tuple[Share, np.ndarray]]:
        """Each share that has envs in `mask`, and their places in it."""
        for share in self._shares:
            if len(ids := np.flatnonzero(mask.numpy()[share.rows])):
                yield share, ids

    def _allocate(self) -> None:
        batch = self._shares[0].batch
        self._default_state = batch.state[0].astype(np.float32)
        self._state = np.tile(self._default_state, (self.num_envs, 1))
        for name in STATE_FIELDS:
            field = batch.bind(name)
            start = (
                (field.ctypes.data - batch.state.ctypes.data) // field.itemsize if field.size else 0
            )
            columns = torch.from_numpy(self._state)[:, start : start + field[0].size]
            setattr(self, name, columns.view(self.num_envs, *field.shape[1:]))
        derived = {
            name: np.zeros((self.num_envs, *batch.bind(name).shape[1:]), np.float32)
            for name in DERIVED_FIELDS
        }
        for name, array in derived.items():
            setattr(
                self,
                name,
                torch.from_numpy(
                    array.reshape(*array.shape[:2], 3, 3) if "xmat" in name else array
                ),
            )
        for share in self._shares:
            share.attach(
                self._state,
                derived,
                (self.diverged.numpy(), self.diverged_entry, self.overflow.numpy()),
            )

    def _expand(self, name: str) -> Tensor:
        values = np.concatenate([share.batch.expand(name) for share in self._shares]).astype(
            np.float32
        )
        for share in self._shares:
            share.batch.expand(name)[:] = values[share.rows]
        self._bind_hooks()
        return torch.from_numpy(values)

    def _bind_hooks(self) -> None:
        for share in self._shares:
            share.bind_hooks()


def _silence_engine() -> None:
    """Stop MuJoCo's console lines and its MUJOCO_LOG.TXT, in the whole process. The guard reports in their place."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = config.logto_file = False
    config.set()
