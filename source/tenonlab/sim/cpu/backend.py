"""MuJoCo's C engine as a `Backend`, through `mujoco.batch`.

The engine computes in float64. The float32 tensors that terms see are the state of record: they
are copied in before each call and out after it, so that a checkpoint continues a run exactly.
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
from tenonlab.sim.backend import DERIVED_FIELDS, INERTIAL_FIELDS, STATE_FIELDS, Backend
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.cpu.share import Faults, Share
from tenonlab.sim.substep_hook import SubstepHook
from tenonlab.sim.touching import add_friction


class CpuBackend(Backend):
    """`sim=cpu`. The envs are divided into shares, each with an engine batch of its own."""

    def __init__(
        self, model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()
    ) -> None:
        if cfg.device not in (None, "cpu"):
            raise BadKeyError("sim.device", f"sim=cpu cannot run on '{cfg.device}'. Use sim=warp.")
        threads = min(cfg.threads or cpu_count(), num_envs)
        super().__init__(model, num_envs, torch.device("cpu"), threads)
        _silence_engine()
        self._has_stepped = False

        self.on_substep: Callable[[], None] | None = None
        """For diagnosis: called after each substep, with current fields. It changes no result."""
        self.diverged_entry = np.zeros(num_envs, np.int32)
        """(N,) the index of the bad value within the field that `diverged` names."""

        self._open_shares = _divide_envs(model, num_envs, threads, hooks)
        self._allocate_state_fields()
        derived = self._allocate_derived_fields()
        faults = Faults(self.diverged.numpy(), self.diverged_entry, self.overflow.numpy())
        for share in self._shares:
            share.attach(self._state, derived, faults)
        self._bind_kernels()

    def step(self, substeps: int = 1, continued: bool = False) -> None:
        if not self._has_stepped:
            self._has_stepped = True
            _stop_timers()
        if self.on_substep is None:
            in_parallel([partial(share.step, substeps, continued) for share in self._shares])
            return
        for share in self._shares:
            share.begin_step(continued)
        for index in range(substeps):
            in_parallel([partial(share.substep, index, substeps) for share in self._shares])
            for share in self._shares:
                share.copy_out()
            self.on_substep()

    def forward(self, mask: Tensor) -> None:
        for share, ids in self._shares_in(mask):
            share.forward(ids)

    def reset(self, mask: Tensor) -> None:
        self._state[mask.numpy()] = self._default_state

    def may_be_any(self, mask: Tensor) -> bool:
        return bool(mask.numpy().any())

    def may_exceed(self, values: Tensor, limit: float) -> bool:
        # No entry is larger than the root of the sum of squares, and one NaN spoils the sum.
        # einsum stays on this thread, and waking others would cost more than the sum.
        rows = values.numpy()
        sum_of_squares = float(np.einsum("ij,ij->", rows, rows))
        return not sum_of_squares <= limit**2

    def update_model(self, mask: Tensor) -> None:
        for share, ids in self._shares_in(mask):
            for name, values in self.model_fields.items():
                share.batch.expand(name)[ids] = values.numpy()[share.rows][ids]
            if not INERTIAL_FIELDS.isdisjoint(self.model_fields):
                share.set_constants(ids)

    def give_priority(self, geoms: Sequence[int]) -> None:
        self.model.geom_priority[geoms] = self.model.geom_priority.max() + 1
        for share in self._shares:
            share.batch.expand("geom_priority")[:] = self.model.geom_priority

    def give_friction(self, geoms: Sequence[int]) -> None:
        before = {name: getattr(self.model, name).copy() for name in ("geom_condim", "pair_dim")}
        add_friction(self.model, geoms)
        for name, old in before.items():
            new = getattr(self.model, name)
            if (new != old).any():
                for share in self._shares:
                    share.batch.expand(name)[:] = new

    def explain_overflow(self) -> str:
        overflowed = int(self.overflow.count_nonzero())
        enough = max(worst_case_memory(self.model), 2 * self.model.narena)
        return (
            f"sim.memory: {self.model.narena} bytes were too few, and contacts or constraints "
            f"were dropped in {overflowed} of {self.num_envs} envs. Set sim.memory={enough}."
        )

    def close(self) -> None:
        self._open_shares = []

    @property
    def _shares(self) -> list[Share]:
        if not self._open_shares:
            raise ClosedError("This simulation is closed. Build a new env with tenonlab.make.")
        return self._open_shares

    def _shares_in(self, mask: Tensor) -> Iterator[tuple[Share, np.ndarray]]:
        """Each share that has envs in `mask`, with the ids of those envs within the share."""
        for share in self._shares:
            ids = np.flatnonzero(mask.numpy()[share.rows])
            if len(ids):
                yield share, ids

    def _allocate_state_fields(self) -> None:
        """The fields are columns of one array, laid out as the engine's, so one copy moves all."""
        batch = self._shares[0].batch
        self._default_state = batch.state[0].astype(np.float32)
        self._state = np.tile(self._default_state, (self.num_envs, 1))
        for name in STATE_FIELDS:
            field = batch.bind(name)
            start = _first_column(field, batch.state)
            columns = torch.from_numpy(self._state)[:, start : start + field[0].size]
            setattr(self, name, columns.view(self.num_envs, *field.shape[1:]))

    def _allocate_derived_fields(self) -> dict[str, np.ndarray]:
        """Returns the memory of the fields, in the engine's shapes."""
        template = mujoco.MjData(self.model)
        arrays = {}
        for name in DERIVED_FIELDS:
            array = np.zeros((self.num_envs, *getattr(template, name).shape), np.float32)
            arrays[name] = array
            if name.endswith("xmat"):  # The engine keeps a matrix as nine numbers in a row.
                array = array.reshape(*array.shape[:2], 3, 3)
            setattr(self, name, torch.from_numpy(array))
        return arrays

    def _expand(self, name: str) -> Tensor:
        by_share = [share.batch.expand(name) for share in self._shares]
        values = np.concatenate(by_share).astype(np.float32)
        # The float32 values are those of record, so the engine gets the rounded ones too.
        for share in self._shares:
            share.batch.expand(name)[:] = values[share.rows]
        self._bind_kernels()
        return torch.from_numpy(values)

    def _bind_kernels(self) -> None:
        for share in self._shares:
            share.bind_kernels()


def _divide_envs(
    model: mujoco.MjModel, num_envs: int, threads: int, hooks: Sequence[SubstepHook]
) -> list[Share]:
    """One share for all threads, or with hooks, one share for each.

    Hooks and engine take turns at every substep. A thread with a share of its own takes both
    turns, and so no thread has to be woken between them.
    """
    count = threads if hooks else 1
    shares = []
    for index in range(count):
        envs = range(num_envs * index // count, num_envs * (index + 1) // count)
        own_hooks = list(hooks) if index == 0 else [copy.copy(hook) for hook in hooks]
        shares.append(Share(model, envs, num_envs, threads // count, own_hooks))
    return shares


def _first_column(field: np.ndarray, state: np.ndarray) -> int:
    """The column of `state` at which its view `field` begins."""
    if not field.size:
        return 0
    return (field.ctypes.data - state.ctypes.data) // field.itemsize


def _stop_timers() -> None:
    """Every new MjData starts MuJoCo's profiler, process-wide. It costs 3% of a step."""
    if mujoco.get_mjcb_time() is None:  # Or the user has given it a clock.
        mujoco.set_mjcb_time(None)


def _silence_engine() -> None:
    """Stop MuJoCo's console lines and MUJOCO_LOG.TXT, process-wide. The guard reports instead."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = False
    config.logto_file = False
    config.set()
