"""MuJoCo Warp as a `Backend`.

The tensors that terms see are views of the engine's own arrays. Each call replays one graph on
Torch's stream, and none waits for the device. Warp's CPU device runs the very same launches, so
that it tests what a GPU would do.
"""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from operator import attrgetter

import mujoco
import mujoco_warp as mjw
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ClosedError, ConfigError
from tenonlab.base.kernels import wp
from tenonlab.sim.backend import DERIVED_FIELDS, GRAVITY, INERTIAL_FIELDS, STATE_FIELDS, Backend
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.substep_hook import AfterSubstepHook, SubstepHook
from tenonlab.sim.touching import add_friction
from tenonlab.sim.warp.arrays import Stash, WarpEngine, latch, tensor_of, to_matrices
from tenonlab.sim.warp.capacity import WATCHED_BITS, choose_capacity, explain
from tenonlab.sim.warp.device import choose_device
from tenonlab.sim.warp.graphs import Graphs, outside_graphs

_QUATERNION_OF = {"xmat": "xquat", "site_xmat": "site_xquat"}
"""The engine keeps no rotation matrices, so the backend computes each from these quaternions."""

_HIDDEN_STATE = ("time", "history", "plastic")
"""State that terms do not see, and that a reset must clear as well."""

_MAY_BE_PER_ENV = {
    field.name
    for field in dataclasses.fields(mjw.Model)
    if getattr(field.type, "shape", ())[:1] == ("*",)  # The engine's mark for "1 or num_envs".
}


class WarpBackend(Backend):
    """`sim=warp`. As in MuJoCo's own code, `_m` is the engine's model and `_d` its data."""

    def __init__(
        self, model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()
    ) -> None:
        if model.opt.solver == mujoco.mjtSolver.mjSOL_PGS:
            raise BadKeyError("sim.solver", "MuJoCo Warp has no pgs. Use newton or cg, or sim=cpu.")
        super().__init__(model, num_envs, choose_device(cfg.device), threads=1)

        roomy_model = _with_room_for_friction(model)
        self.capacity = choose_capacity(roomy_model, num_envs, cfg)
        """The sizes of the engine's buffers."""
        self.demand = torch.zeros(num_envs, 2, dtype=torch.int32, device=self.device)
        """(N, 2) the peak need so far: of `njmax` by each env, and of `naconmax` by all envs."""

        self._hooks = hooks
        self._device = str(self.device)
        self._open_graphs: Graphs | None = Graphs(self._device)
        self._mask_tensor = torch.ones(num_envs, dtype=torch.bool, device=self.device)
        self._constants: dict[str, wp.array] = {}  # Those that follow from a per-env model field.
        with outside_graphs(self._device):
            self._upload(roomy_model, cfg)
            self._upload_condims()
            self._bind_fields()
            self._bind_hooks()
            # Not captured, so that what the engine sets up at its first use belongs to no graph.
            self._forward()
        # That pass was in the model's default pose, which no env need ever be in.
        self.overflow.zero_()
        self.demand.zero_()

    def step(self, substeps: int = 1, continued: bool = False) -> None:
        self._graphs.run(self._step, substeps, continued)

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

    def give_friction(self, geoms: Sequence[int]) -> None:
        add_friction(self.model, geoms)
        with outside_graphs(self._device):
            self._upload_condims()

    def host_reader(self, values: Tensor) -> Callable[[], np.ndarray]:
        with outside_graphs(self._device):
            source = wp.from_torch(values)
            # A copy to pinned memory is queued like a kernel, and the host goes on.
            on_host = wp.zeros_like(source, device="cpu", pinned=self.device.type == "cuda")
        latest = on_host.numpy()

        def read() -> np.ndarray:
            with outside_graphs(self._device):
                wp.copy(on_host, source)
            return latest

        return read

    def explain_overflow(self) -> str:
        overflow = self.overflow.cpu().numpy()
        demand = self.demand.cpu().numpy()
        return explain(self.model, self.capacity, overflow, demand)

    def close(self) -> None:
        if self._open_graphs is None:
            return
        self._open_graphs.forget()
        self._open_graphs = None
        self._hooks = ()
        del self._m, self._d, self._defaults, self._derived

    @property
    def _graphs(self) -> Graphs:
        if self._open_graphs is None:
            raise ClosedError("This simulation is closed. Build a new env with tenonlab.make.")
        return self._open_graphs

    def _run_masked(self, launches: Callable[[], None], mask: Tensor) -> None:
        self._mask_tensor.copy_(mask)  # A graph reads its mask from one fixed address.
        self._graphs.run(launches)

    # The launches that the graphs hold.

    def _step(self, substeps: int, continued: bool) -> None:
        for substep in range(substeps):
            for hook in self._hooks:
                hook.update(continued=continued or substep > 0)
            mjw.step(self._m, self._d)
            self._latch()
            for hook in self._hooks:
                if isinstance(hook, AfterSubstepHook):
                    hook.after_substep()
        self._update_positions_and_velocities()
        self._fill_matrices()

    def _update_positions_and_velocities(self) -> None:
        """A step leaves the derived fields as they were before it integrated."""
        sensed_before_forces = self.model.sensor_needstage < int(mujoco.mjtStage.mjSTAGE_ACC)
        if sensed_before_forces.any():
            mjw.fwd_position(self._m, self._d, factorize=False)
            mjw.sensor_pos(self._m, self._d)
            mjw.fwd_velocity(self._m, self._d)
            mjw.sensor_vel(self._m, self._d)
            self._latch()
        else:  # Without such sensors, no field needs the collisions or the inertia.
            mjw.kinematics(self._m, self._d)
            mjw.com_pos(self._m, self._d)
            mjw.com_vel(self._m, self._d)

    def _forward(self) -> None:
        self._derived.save()
        for hook in self._hooks:
            hook.update(self._mask)
        mjw.forward(self._m, self._d)
        self._latch()
        self._fill_matrices()
        self._derived.restore(self._mask, where=False)

    def _reset(self) -> None:
        self._defaults.restore(self._mask)

    def _set_constants(self) -> None:
        self._derived.save()
        self._old_constants.save()
        groups = mjw.SetConstGroup.FIXED | mjw.SetConstGroup.INERT0
        mjw.set_const(self._m, self._d, groups, restore=False)
        self._old_constants.restore(self._mask, where=False)
        self._derived.restore()

    def _latch(self) -> None:
        inputs = [WATCHED_BITS, self._d.nefc, self._d.nacon, self._d.ncollision, self._d.overflow]
        wp.launch(latch, self.num_envs, inputs + self._latch_outputs)

    def _fill_matrices(self) -> None:
        for name, matrices in self._matrices.items():
            quaternions = getattr(self._d, _QUATERNION_OF[name])
            wp.launch(to_matrices, matrices.shape, [quaternions, matrices])

    # Building.

    def _upload(self, model: mujoco.MjModel, cfg: SimCfg) -> None:
        try:
            self._m = mjw.put_model(model)
            self._d = mjw.make_data(
                model,
                self.num_envs,
                naconmax=self.capacity.naconmax,
                naccdmax=self.capacity.naccdmax,
                njmax=self.capacity.njmax,
                njmax_nnz=self.capacity.njmax_nnz,
            )
        except (NotImplementedError, ValueError) as error:
            raise ConfigError(
                f"MuJoCo Warp cannot run this scene. Change it, or use sim=cpu: {error}"
            ) from None
        options = self._m.opt
        options.warn_overflow = 0  # The guard reports in its place.
        options.contact_sensor_maxmatch = self.capacity.contact_sensor_maxmatch
        options.deterministic = cfg.deterministic
        options.graph_conditional = self._graphs.has_loops

    def _upload_condims(self) -> None:
        self._m.geom_condim.assign(self.model.geom_condim)
        if self.model.npair:
            self._m.pair_dim.assign(self.model.pair_dim)

    def _bind_fields(self) -> None:
        self._matrices: dict[str, wp.array] = {}
        for name, quaternions in _QUATERNION_OF.items():
            self._matrices[name] = wp.zeros(getattr(self._d, quaternions).shape, dtype=wp.mat33)
        for name in STATE_FIELDS + DERIVED_FIELDS:
            setattr(self, name, tensor_of(self._field(name), self.device))

        self._defaults = Stash(self._field(name) for name in STATE_FIELDS + _HIDDEN_STATE)
        self._derived = Stash(self._field(name) for name in DERIVED_FIELDS)
        self._mask = wp.from_torch(self._mask_tensor)
        self._latch_outputs = [
            wp.from_torch(self.overflow),
            wp.from_torch(self.diverged),
            wp.from_torch(self.demand),
        ]

    def _field(self, name: str) -> wp.array:
        if name in self._matrices:
            return self._matrices[name]
        return getattr(self._d, name)

    def _expand(self, name: str) -> Tensor:
        self._graphs.forget()  # They hold the addresses of the arrays that are replaced here.
        with outside_graphs(self._device):
            values = self._make_per_env(name)
            for constant in _constants_derived_from(name):
                self._constants[constant] = self._make_per_env(constant)
            self._old_constants = Stash(self._constants.values())
            self._bind_hooks()
            shape = attrgetter(name)(self.model).shape
            return tensor_of(values, self.device).view(self.num_envs, *shape)

    def _make_per_env(self, name: str) -> wp.array:
        if name not in _MAY_BE_PER_ENV and name != GRAVITY:
            raise ConfigError(
                f"MuJoCo Warp keeps one '{name}' for all envs. Leave it as it is, or use sim=cpu."
            )
        owner = self._m.opt if name == GRAVITY else self._m
        field = name.removeprefix("opt.")
        values = getattr(owner, field)
        if values.size and len(values) != self.num_envs:
            repeated = np.repeat(values.numpy(), self.num_envs, axis=0)
            setattr(owner, field, wp.array(repeated, dtype=values.dtype))
        return getattr(owner, field)

    def _bind_hooks(self) -> None:
        engine = WarpEngine(self.model, self._device, self.num_envs, self._m, self._d)
        for hook in self._hooks:
            for name in hook.model_fields:
                self._make_per_env(name)
            hook.bind(engine)


def _with_room_for_friction(model: mujoco.MjModel) -> mujoco.MjModel:
    """The model as `give_friction` could leave it. The engine's buffers cannot grow later."""
    of_entities = [geom for geom in range(model.ngeom) if "/" in model.geom(geom).name]
    roomy = copy.copy(model)
    add_friction(roomy, of_entities)
    return roomy


def _constants_derived_from(name: str) -> tuple[str, ...]:
    """The model fields that the engine computes from this one, which must be per-env with it."""
    if name in INERTIAL_FIELDS:
        return (
            "body_subtreemass",
            "body_invweight0",
            "dof_invweight0",
            "tendon_invweight0",
            "actuator_acc0",
        )
    if name == "geom_size":
        return ("geom_aabb", "geom_rbound")
    return ()
