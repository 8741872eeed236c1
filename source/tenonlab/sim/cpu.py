"""The CPU backend: MuJoCo's C engine on a thread pool, through `mujoco.batch`.

The engine computes in float64. The float32 tensors that terms see are the state of record: they are copied in
before each call and out after it, so that a checkpoint of them continues a run exactly.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ClosedError
from tenonlab.base.kernels import cpu_count, wp
from tenonlab.sim.arena import worst_case_memory
from tenonlab.sim.backend import DERIVED_FIELDS, DIVERGENCES, INERTIAL_FIELDS, STATE_FIELDS, Backend, SubstepHook
from tenonlab.sim.cfg import SimCfg

_POSITIONS_AND_VELOCITIES = int(mujoco.mjtStage.mjSTAGE_VEL)
_WARNINGS = {name.removeprefix("mjWARN_"): int(index) for name, index in mujoco.mjtWarning.__members__.items()}
_BAD_VALUES = [_WARNINGS[f"BAD{field.upper()}"] for field in DIVERGENCES[:-1]]
_FULL = [_WARNINGS["CONTACTFULL"], _WARNINGS["CNSTRFULL"]]


class CpuBackend(Backend):
    def __init__(self, model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()) -> None:
        if cfg.device not in (None, "cpu"):
            raise BadKeyError("sim.device", f"sim=cpu cannot run on '{cfg.device}'. Use sim=warp.")
        super().__init__(model, num_envs, torch.device("cpu"), min(cfg.threads or cpu_count(), num_envs))
        _silence_engine()
        self.on_substep: Callable[[], None] | None = None
        """Called after each substep, with the fields current. It changes no result, and is for diagnosis."""
        self.diverged_entry = np.zeros(num_envs, np.int32)
        """The index within the field that `diverged` names."""
        self._open_batch: Batch | None = Batch(model, num_envs, self.threads)
        self._state = self._batch.state.astype(np.float32)
        self._default_state = self._state[0].copy()
        for name in STATE_FIELDS:
            setattr(self, name, self._state_view(name))
        self._derived = []
        for name in DERIVED_FIELDS:
            source = self._batch.bind(name)
            copy = np.zeros(source.shape, np.float32)
            self._derived.append((copy, source))
            setattr(self, name, torch.from_numpy(copy.reshape(*copy.shape[:2], 3, 3) if "xmat" in name else copy))
        self._hooks = hooks
        self._hook_mask = wp.zeros(num_envs, dtype=wp.bool, device="cpu")
        self._bind_hooks()

    def step(self, substeps: int = 1) -> None:
        np.copyto(self._batch.state, self._state)
        if self._hooks or self.on_substep:
            for remaining in reversed(range(substeps)):
                for hook in self._hooks:
                    hook.update()
                self._run(self._batch.step, stage=0 if remaining else _POSITIONS_AND_VELOCITIES)
                if self.on_substep:
                    self._copy_out(slice(None))
                    self.on_substep()
        else:
            self._run(self._batch.step, nstep=substeps, stage=_POSITIONS_AND_VELOCITIES)
        self._copy_out(slice(None))

    def forward(self, mask: Tensor) -> None:
        ids = np.flatnonzero(mask.numpy())
        if not len(ids):
            return
        self._batch.state[ids] = self._state[ids]
        for hook in self._hooks:
            self._hook_mask.numpy()[:] = mask.numpy()
            hook.update(self._hook_mask)
        self._run(self._batch.forward, ids=ids)
        self._copy_out(ids)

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
        ids = np.flatnonzero(mask.numpy())
        for name, values in self.model_fields.items():
            self._batch.expand(name)[ids] = values.numpy()[ids]
        if len(ids) and not INERTIAL_FIELDS.isdisjoint(self.model_fields):
            self._run(self._batch.set_const, ids=ids)

    def give_priority(self, geoms: Sequence[int]) -> None:
        self.model.geom_priority[geoms] = self.model.geom_priority.max() + 1
        self._batch.expand("geom_priority")[:] = self.model.geom_priority

    def explain_overflow(self) -> str:
        enough = max(worst_case_memory(self.model), 2 * self.model.narena)
        return (
            f"sim.memory: {self.model.narena} bytes were too few, and contacts or constraints were dropped in "
            f"{int(self.overflow.count_nonzero())} of {self.num_envs} envs. Set sim.memory={enough}."
        )

    def close(self) -> None:
        self._hooks, self._derived, self._open_batch = (), [], None

    @property
    def _batch(self) -> Batch:
        if self._open_batch is None:
            raise ClosedError("This simulation is closed. Build a new env with tenonlab.make.")
        return self._open_batch

    def _run(self, call: Callable[..., None], **arguments: Any) -> None:
        """Call the engine and note its warnings: it resets a world that blows up, and drops what does not fit."""
        diverged, overflow, warnings = self.diverged.numpy(), self.overflow.numpy(), self._batch.warning
        try:
            call(**arguments)
        except SimulationError as error:  # Those worlds stand still, and the others have advanced.
            for world in error.ids:
                if "out of memory" in self._batch.error(world):
                    overflow[world] = 1
                elif not diverged[world].any():
                    diverged[world, -1] = True
        if warnings.any():
            counts = warnings[:, :, 1]
            worlds, fields = np.nonzero(counts[:, _BAD_VALUES] * ~diverged.any(axis=1, keepdims=True))
            diverged[worlds, fields] = True
            self.diverged_entry[worlds] = warnings[:, _BAD_VALUES, 0][worlds, fields]
            overflow |= counts[:, _FULL].any(axis=1)
            warnings[:] = 0

    def _expand(self, name: str) -> Tensor:
        values = self._batch.expand(name)
        copy = values.astype(np.float32)
        values[:] = copy
        self._bind_hooks()
        return torch.from_numpy(copy)

    def _copy_out(self, envs: slice | np.ndarray) -> None:
        with np.errstate(over="ignore"):  # A blow-up becomes infinity, which the guard reports.
            self._state[envs] = self._batch.state[envs]
            for copy, source in self._derived:
                copy[envs] = source[envs]

    def _state_view(self, name: str) -> Tensor:
        """The columns of the float32 state that match a field's columns of the engine's."""
        field = self._batch.bind(name)
        start = (field.ctypes.data - self._batch.state.ctypes.data) // field.itemsize if field.size else 0
        return torch.from_numpy(self._state)[:, start : start + field[0].size].view(field.shape)

    def _bind_hooks(self) -> None:
        engine = SimpleNamespace(
            model=self.model, num_envs=self.num_envs, device="cpu", threads=self.threads, array=self._array
        )
        for hook in self._hooks:
            for name in hook.model_fields:
                self._batch.expand(name)
            hook.bind(engine)

    def _array(self, name: str) -> Any:
        """A live Warp view of the engine's own array, with one row per env, or one row in all if it is shared."""
        if not hasattr(self.model, name):
            values = self._batch.bind(name)
        elif (values := self._batch.expanded(name)) is None:
            values = getattr(self.model, name)[None]
        shape, strides = (len(values), values[0].size), (values.strides[0] or values.nbytes, values.itemsize)
        return wp.array(ptr=values.ctypes.data, dtype=wp.float64, shape=shape, strides=strides, device="cpu")


def _silence_engine() -> None:
    """Stop MuJoCo's console lines and its MUJOCO_LOG.TXT, in the whole process. The guard reports in their place."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = config.logto_file = False
    config.set()
