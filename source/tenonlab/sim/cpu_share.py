"""A run of envs in an engine batch of their own, which one thread can take through a whole step."""

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from tenonlab.base.kernels import wp
from tenonlab.sim.backend import DIVERGENCES, SubstepHook

_POSITIONS_AND_VELOCITIES = int(mujoco.mjtStage.mjSTAGE_VEL)
_WARNINGS = {
    name.removeprefix("mjWARN_"): int(index)
    for name, index in mujoco.mjtWarning.__members__.items()
}
_BAD_VALUES = [_WARNINGS[f"BAD{field.upper()}"] for field in DIVERGENCES[:-1]]
_FULL = [_WARNINGS["CONTACTFULL"], _WARNINGS["CNSTRFULL"]]


class Share:
    """The envs `envs` of `num_envs`. It is the `engine` that its hooks are bound to."""

    device = "cpu"

    def __init__(
        self,
        model: mujoco.MjModel,
        envs: range,
        num_envs: int,
        threads: int,
        hooks: Sequence[SubstepHook],
    ) -> None:
        self.model, self.envs, self.num_envs, self._hooks = model, envs, num_envs, hooks
        self.rows = slice(envs.start, envs.stop)
        self.batch = Batch(model, len(envs), threads)
        self._hook_mask = wp.zeros(len(envs), dtype=wp.bool, device="cpu")

    def attach(
        self, state: np.ndarray, derived: dict[str, np.ndarray], faults: Sequence[np.ndarray]
    ) -> None:
        """Work on this share's rows of the backend's arrays. `faults` are diverged, diverged_entry and overflow."""
        self._state = state[self.rows]
        self._derived = [(copy[self.rows], self.batch.bind(name)) for name, copy in derived.items()]
        self._faults = [array[self.rows] for array in faults]

    def step(self, substeps: int) -> None:
        self.copy_in()
        if self._hooks:
            for index in range(substeps):
                self.substep(index, substeps)
        else:
            self._run(self.batch.step, nstep=substeps, stage=_POSITIONS_AND_VELOCITIES)
        self.copy_out()

    def substep(self, index: int, substeps: int) -> None:
        for hook in self._hooks:
            hook.update(continued=index > 0)
        self._run(self.batch.step, stage=_POSITIONS_AND_VELOCITIES if index == substeps - 1 else 0)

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
        self.batch.state[ids] = self._state[ids]

    def copy_out(self, ids: slice | np.ndarray = slice(None)) -> None:
        with np.errstate(over="ignore"):  # A blow-up becomes infinity, which the guard reports.
            self._state[ids] = self.batch.state[ids]
            for copy, source in self._derived:
                copy[ids] = source[ids]

    def bind_hooks(self) -> None:
        for hook in self._hooks:
            for name in hook.model_fields:
                self.batch.expand(name)
            hook.bind(self)

    def array(self, name: str) -> Any:
        """A live Warp view of the engine's own array, with one row per env, or one row in all if it is shared."""
        if not hasattr(self.model, name):
            values = self.batch.bind(name)
        elif (values := self.batch.expanded(name)) is None:
            values = getattr(self.model, name)[None]
        shape, strides = (
            (len(values), values[0].size),
            (values.strides[0] or values.nbytes, values.itemsize),
        )
        return wp.array(
            ptr=values.ctypes.data, dtype=wp.float64, shape=shape, strides=strides, device="cpu"
        )

    def _run(self, call: Callable[..., None], **arguments: Any) -> None:
        """Call the engine and note its warnings: it resets a world that blows up, and drops what does not fit."""
        (diverged, diverged_entry, overflow), warnings = self._faults, self.batch.warning
        try:
            call(**arguments)
        except SimulationError as error:  # Those worlds stand still, and the others have advanced.
            for world in error.ids:
                if "out of memory" in self.batch.error(world):
                    overflow[world] = 1
                elif not diverged[world].any():
                    diverged[world, -1] = True
        if np.count_nonzero(warnings):
            counts = warnings[:, :, 1]
            worlds, fields = np.nonzero(
                counts[:, _BAD_VALUES] * ~diverged.any(axis=1, keepdims=True)
            )
            diverged[worlds, fields] = True
            diverged_entry[worlds] = warnings[:, _BAD_VALUES, 0][worlds, fields]
            overflow |= counts[:, _FULL].any(axis=1)
            warnings[:] = 0
