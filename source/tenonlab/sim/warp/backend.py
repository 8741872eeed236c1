"""MuJoCo Warp behind the backend protocol.

The tensors that terms see are views of the engine's own arrays. Each call replays one graph on Torch's stream, and
none waits for the device. Warp's CPU device runs the very same launches, so that it tests what a GPU would do.
"""

import dataclasses
from collections.abc import Callable, Sequence
from types import SimpleNamespace

import mujoco
import mujoco_warp as mjw
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ClosedError, ConfigError
from tenonlab.base.kernels import wp
from tenonlab.sim.backend import DERIVED_FIELDS, INERTIAL_FIELDS, STATE_FIELDS, Backend, SubstepHook
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.warp.arrays import Stash, latch, rows_of, tensor_of, to_matrices
from tenonlab.sim.warp.capacity import WATCHED, choose_capacity, explain
from tenonlab.sim.warp.device import choose_device
from tenonlab.sim.warp.graphs import Graphs, outside_graphs

_QUATERNION_OF = {"xmat": "xquat", "site_xmat": "site_xquat"}  # The engine keeps no matrices.
_HIDDEN_STATE = ("time", "history", "plastic")
_FROM_INERTIA = (
    "body_subtreemass",
    "body_invweight0",
    "dof_invweight0",
    "tendon_invweight0",
    "actuator_acc0",
)
_DEPENDANTS = dict.fromkeys(INERTIAL_FIELDS, _FROM_INERTIA) | {
    "geom_size": ("geom_aabb", "geom_rbound")
}
_MAY_BE_PER_ENV = {
    f.name for f in dataclasses.fields(mjw.Model) if getattr(f.type, "shape", ())[:1] == ("*",)
}


class WarpBackend(Backend):
    def __init__(
        self, model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()
    ) -> None:
        if model.opt.solver == mujoco.mjtSolver.mjSOL_PGS:
            raise BadKeyError("sim.solver", "MuJoCo Warp has no pgs. Use newton or cg, or sim=cpu.")
        super().__init__(model, num_envs, choose_device(cfg.device), threads=1)
        self.capacity = choose_capacity(model, num_envs, cfg)
        self.demand = torch.zeros(num_envs, 2, dtype=torch.int32, device=self.device)
        """The most that each env has needed of `capacity.njmax`, and that all together have of `capacity.naconmax`."""
        self._hooks, self._device = hooks, str(self.device)
        self._open_graphs: Graphs | None = Graphs(self._device)
        self._mask_tensor = torch.ones(num_envs, dtype=torch.bool, device=self.device)
        with outside_graphs(self._device):
            self._upload(cfg)
            self._bind_fields()
            self._constants: dict[str, wp.array] = {}
            self._bind_hooks()
            self._forward()  # Uncaptured, so that what the engine sets up at its first use belongs to no graph.
        self.overflow.zero_()  # No env need ever be in the model's default pose.
        self.demand.zero_()

    def step(self, substeps: int = 1) -> None:
        self._graphs.run(self._step, substeps)

    def forward(self, mask: Tensor) -> None:
        self._run_masked(self._forward, mask)

    def reset(self, mask: Tensor) -> None:
        self._run_masked(self._reset, mask)

    def may_be_any(self, mask: Tensor) -> bool:
        return True

    def update_model(self, mask: Tensor) -> None:
        if self._constants:
            self._run_masked(self._set_constants, mask)

    def give_priority(self, geoms: Sequence[int]) -> None:
        self.model.geom_priority[geoms] = self.model.geom_priority.max() + 1
        with outside_graphs(self._device):
            self._m.geom_priority.assign(self.model.geom_priority)

    def explain_overflow(self) -> str:
        return explain(
            self.model, self.capacity, self.overflow.cpu().numpy(), self.demand.cpu().numpy()
        )

    def close(self) -> None:
        if self._open_graphs is not None:
            self._open_graphs.forget()
            self._hooks, self._open_graphs = (), None
            del self._m, self._d, self._defaults, self._derived

    @property
    def _graphs(self) -> Graphs:
        if self._open_graphs is None:
            raise ClosedError("This simulation is closed. Build a new env with tenonlab.make.")
        return self._open_graphs

    def _run_masked(self, launches: Callable[[], None], mask: Tensor) -> None:
        self._mask_tensor.copy_(mask)
        self._graphs.run(launches)

    # What the graphs hold.

    def _step(self, substeps: int) -> None:
        m, d = self._m, self._d
        for substep in range(substeps):
            for hook in self._hooks:
                hook.update(continued=substep > 0)
            mjw.step(m, d)
            self._latch()
        if (self.model.sensor_needstage < int(mujoco.mjtStage.mjSTAGE_ACC)).any():
            mjw.fwd_position(m, d, factorize=False)
            mjw.sensor_pos(m, d)
            mjw.fwd_velocity(m, d)
            mjw.sensor_vel(m, d)
            self._latch()
        else:  # Without such sensors, no field needs the collisions or the inertia.
            mjw.kinematics(m, d)
            mjw.com_pos(m, d)
            mjw.com_vel(m, d)
        self._fill_matrices()

    def _forward(self) -> None:
        self._derived.save()
        for hook in self._hooks:
            hook.update(self._mask)
        mjw.forward(self._m, self._d)
        self._latch()
        self._fill_matrices()
        self._derived.restore(self._mask, wanted=False)

    def _reset(self) -> None:
        self._defaults.restore(self._mask)

    def _set_constants(self) -> None:
        self._derived.save()
        self._old_constants.save()
        mjw.set_const(
            self._m, self._d, mjw.SetConstGroup.FIXED | mjw.SetConstGroup.INERT0, restore=False
        )
        self._old_constants.restore(self._mask, wanted=False)
        self._derived.restore()

    def _latch(self) -> None:
        d = self._d
        wp.launch(
            latch,
            self.num_envs,
            [WATCHED, d.nefc, d.nacon, d.ncollision, d.overflow, *self._latches],
        )

    def _fill_matrices(self) -> None:
        for name, matrices in self._matrices.items():
            wp.launch(
                to_matrices, matrices.shape, [getattr(self._d, _QUATERNION_OF[name]), matrices]
            )

    # Building.

    def _upload(self, cfg: SimCfg) -> None:
        sizes = dataclasses.asdict(self.capacity)
        matches = sizes.pop("contact_sensor_maxmatch")
        try:
            self._m = mjw.put_model(self.model)
            self._d = mjw.make_data(self.model, self.num_envs, **sizes)
        except (NotImplementedError, ValueError) as error:
            raise ConfigError(
                f"MuJoCo Warp cannot run this scene. Change it, or use sim=cpu: {error}"
            ) from None
        options = self._m.opt
        options.warn_overflow = 0  # The guard reports in its place.
        options.contact_sensor_maxmatch, options.deterministic = matches, cfg.deterministic
        options.graph_conditional = self._graphs.has_loops

    def _bind_fields(self) -> None:
        d = self._d
        self._matrices = {
            name: wp.zeros(getattr(d, q).shape, dtype=wp.mat33)
            for name, q in _QUATERNION_OF.items()
        }
        arrays = {
            name: self._matrices.get(name, getattr(d, name, None))
            for name in STATE_FIELDS + DERIVED_FIELDS
        }
        for name, array in arrays.items():
            setattr(self, name, tensor_of(array, self.device))
        self._defaults = Stash(getattr(d, name) for name in STATE_FIELDS + _HIDDEN_STATE)
        self._derived = Stash(arrays[name] for name in DERIVED_FIELDS)
        self._mask = wp.from_torch(self._mask_tensor)
        self._latches = [
            wp.from_torch(tensor) for tensor in (self.overflow, self.diverged, self.demand)
        ]

    def _expand(self, name: str) -> Tensor:
        self._graphs.forget()
        with outside_graphs(self._device):
            values = self._per_env(name)
            self._constants |= {
                constant: self._per_env(constant) for constant in _DEPENDANTS.get(name, ())
            }
            self._old_constants = Stash(self._constants.values())
            self._bind_hooks()
            return tensor_of(values, self.device).view(
                self.num_envs, *getattr(self.model, name).shape
            )

    def _per_env(self, name: str) -> wp.array:
        if name not in _MAY_BE_PER_ENV:
            raise ConfigError(
                f"MuJoCo Warp keeps one '{name}' for all envs. Leave it as it is, or use sim=cpu."
            )
        shared = getattr(self._m, name)
        if shared.size and len(shared) != self.num_envs:
            setattr(
                self._m,
                name,
                wp.array(np.repeat(shared.numpy(), self.num_envs, axis=0), dtype=shared.dtype),
            )
        return getattr(self._m, name)

    def _bind_hooks(self) -> None:
        def array(name: str) -> wp.array:
            return rows_of(getattr(self._m if hasattr(self.model, name) else self._d, name))

        envs = range(self.num_envs)
        engine = SimpleNamespace(
            model=self.model, device=self._device, num_envs=len(envs), envs=envs, array=array
        )
        for hook in self._hooks:
            for name in hook.model_fields:
                self._per_env(name)
            hook.bind(engine)
