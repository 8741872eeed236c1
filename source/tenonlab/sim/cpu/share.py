"""A range of envs in an engine batch of their own, which one thread can take through a step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from tenonlab.base.kernels import wp
from tenonlab.sim.backend import DIVERGENCES
from tenonlab.sim.cpu.poses import POSE_FIELDS, Poses, has_only_force_sensors
from tenonlab.sim.substep_hook import AfterSubstepHook, SubstepHook

# How far the engine brings the derived fields up to date after it has stepped.
_NOTHING = int(mujoco.mjtStage.mjSTAGE_NONE)
_POSITIONS_AND_VELOCITIES = int(mujoco.mjtStage.mjSTAGE_VEL)

_BAD_VALUE_WARNINGS = [  # In the order of DIVERGENCES.
    int(mujoco.mjtWarning.mjWARN_BADCTRL),
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
]
_OVERFLOW_WARNINGS = [
    int(mujoco.mjtWarning.mjWARN_CONTACTFULL),
    int(mujoco.mjtWarning.mjWARN_CNSTRFULL),
]
_ENGINE_ERROR = DIVERGENCES.index("engine")


class Faults(NamedTuple):
    """Views of the backend's arrays of the same names, with a row for each env."""

    diverged: np.ndarray
    diverged_entry: np.ndarray
    overflow: np.ndarray


class Share:
    """The envs `envs` out of `num_envs`. It is the `Engine` that its hooks are bound to."""

    device = "cpu"
    spreads_work = False

    def __init__(
        self,
        model: mujoco.MjModel,
        envs: range,
        num_envs: int,
        threads: int,
        hooks: Sequence[SubstepHook],
    ) -> None:
        self.model = model
        self.envs = envs
        self.num_envs = num_envs
        self.rows = slice(envs.start, envs.stop)
        self.batch = _new_batch(model, len(envs), threads)
        self._hooks = hooks
        self._after_hooks = [hook for hook in hooks if isinstance(hook, AfterSubstepHook)]
        self._hook_mask = wp.zeros(len(envs), dtype=wp.bool, device="cpu")
        self._threads = threads
        self._poses: Poses | None = None
        are_poses_read = any(getattr(hook, "reads_poses", True) for hook in hooks)
        self._finds_poses = not are_poses_read and has_only_force_sensors(model)
        self._last_stage = _NOTHING if self._finds_poses else _POSITIONS_AND_VELOCITIES

    def attach(self, state: np.ndarray, derived: dict[str, np.ndarray], faults: Faults) -> None:
        """Work on this share's rows of the backend's arrays."""
        self._state = state[self.rows]
        self._derived = {name: ours[self.rows] for name, ours in derived.items()}
        not_copied = POSE_FIELDS if self._finds_poses else ()
        self._copied = {name: self.batch.bind(name) for name in derived if name not in not_copied}
        self._faults = Faults(*(array[self.rows] for array in faults))

    def bind_kernels(self) -> None:
        """Call it whenever one of the engine's arrays has been replaced."""
        if self._finds_poses:
            self._poses = Poses(self, self._derived, self._threads)
        for hook in self._hooks:
            for name in hook.model_fields:
                self.batch.expand(name)
            hook.bind(self)

    def array(self, name: str) -> wp.array:
        """See `Engine.array`."""
        values = self._engine_field(name)
        row_stride = values.strides[0] or values.nbytes  # NumPy gives an added axis the stride 0.
        return wp.array(
            ptr=values.ctypes.data,
            dtype=wp.float64,
            shape=(len(values), values[0].size),
            strides=(row_stride, values.itemsize),
            device="cpu",
        )

    def step(self, substeps: int, continued: bool) -> None:
        self.begin_step(continued)
        if self._hooks:
            for index in range(substeps):
                self.substep(index, substeps)
        else:
            self._run(self.batch.step, nstep=substeps, stage=self._last_stage)
        self.copy_out()

    def begin_step(self, continued: bool) -> None:
        self._continued = continued
        if not continued:
            self.copy_in()
            return
        # Only what a term has written is copied, so that the rest is not rounded in mid-step.
        with np.errstate(over="ignore"):
            written = self._state != self.batch.state.astype(np.float32)
        np.copyto(self.batch.state, self._state, where=written)

    def substep(self, index: int, substeps: int) -> None:
        """Take substep `index` of `substeps`, between a `begin_step` and a `copy_out`."""
        for hook in self._hooks:
            hook.update(continued=self._continued or index > 0)
        is_last = index == substeps - 1
        self._run(self.batch.step, stage=self._last_stage if is_last else _NOTHING)
        for after in self._after_hooks:
            after.after_substep()

    def forward(self, ids: np.ndarray) -> None:
        self.copy_in(ids)
        for hook in self._hooks:
            mask = self._hook_mask.numpy()
            mask[:] = False
            mask[ids] = True
            hook.update(self._hook_mask)
        self._run(self.batch.forward, ids=ids)
        self.copy_out(ids)

    def set_constants(self, ids: np.ndarray) -> None:
        self._run(self.batch.set_const, ids=ids)

    def copy_in(self, ids: slice | np.ndarray = slice(None)) -> None:
        """From the backend's state to the engine's."""
        self.batch.state[ids] = self._state[ids]

    def copy_out(self, ids: slice | np.ndarray = slice(None)) -> None:
        """From the engine's state and derived fields to the backend's."""
        with np.errstate(over="ignore"):  # A blow-up becomes infinity, which the guard reports.
            self._state[ids] = self.batch.state[ids]
            for name, engines in self._copied.items():
                self._derived[name][ids] = engines[ids]
        if self._poses is not None:
            self._poses.update(ids)

    def _engine_field(self, name: str) -> np.ndarray:
        if not hasattr(self.model, name):
            return self.batch.bind(name)
        per_env = self.batch.expanded(name)
        if per_env is None:
            return getattr(self.model, name)[None]
        return per_env

    def _run(self, call: Callable[..., None], **arguments: int | np.ndarray) -> None:
        """Call the engine, and record its faults.

        By itself it only warns: it resets a world that blows up, and drops what does not fit.
        """
        warnings = self.batch.warning
        try:
            call(**arguments)
        except SimulationError as error:  # Those worlds stand still, and the others have advanced.
            self._record_errors(error.ids)
        if np.count_nonzero(warnings):
            self._record_warnings(warnings)
            warnings[:] = 0

    def _record_errors(self, worlds: Sequence[int]) -> None:
        faults = self._faults
        for world in worlds:
            if "out of memory" in self.batch.error(world):
                faults.overflow[world] = 1
            elif not faults.diverged[world].any():
                faults.diverged[world, _ENGINE_ERROR] = True

    def _record_warnings(self, warnings: np.ndarray) -> None:
        """`warnings` is (worlds, kinds, 2): the entry that each kind last named, and its count."""
        diverged, diverged_entry, overflow = self._faults
        bad_entries = warnings[:, _BAD_VALUE_WARNINGS, 0]
        bad_counts = warnings[:, _BAD_VALUE_WARNINGS, 1]
        was_sound = ~diverged.any(axis=1, keepdims=True)  # Only an env's first fault is kept.
        worlds, fields = np.nonzero(bad_counts * was_sound)
        diverged[worlds, fields] = True
        diverged_entry[worlds] = bad_entries[worlds, fields]
        overflow |= warnings[:, _OVERFLOW_WARNINGS, 1].any(axis=1)


def _new_batch(model: mujoco.MjModel, size: int, threads: int) -> Batch:
    """One tree of bodies makes one island at most, so the batch is spared the search for them."""
    flags = model.opt.disableflags
    if model.ntree == 1:
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
    try:
        return Batch(model, size, threads)  # It copies the model.
    finally:
        model.opt.disableflags = flags
