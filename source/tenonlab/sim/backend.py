"""What an env needs of a physics engine. `cpu/` and `warp/` each provide it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

import mujoco
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.state import restore, snapshot
from tenonlab.base.state_migrations import unsaved_sim_fields, with_collada_geoms
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.substep_hook import SubstepHook

STATE_FIELDS = (
    "qpos",
    "qvel",
    "act",
    "qacc_warmstart",
    "ctrl",
    "xfrc_applied",
    "mocap_pos",
    "mocap_quat",
)
"""What the next step starts from. Terms may write to these."""

DERIVED_FIELDS = (
    "xpos",
    "xquat",
    "xmat",
    "cvel",
    "subtree_com",
    "site_xpos",
    "site_xmat",
    "qacc",
    "qfrc_actuator",
    "sensordata",
)
"""What the engine computes from the state. Terms only read these."""

DIVERGENCES = ("ctrl", "qpos", "qvel", "qacc", "engine")
"""The columns of `Backend.diverged`: a field that was huge or not finite, or an engine's error."""

INERTIAL_FIELDS = frozenset(
    {"body_mass", "body_inertia", "body_ipos", "body_iquat", "dof_armature"}
)
"""The model fields from which MuJoCo derives constants, such as the mass of each subtree."""

GRAVITY = "opt.gravity"
"""The name as a model field of the one option that each env may have its own value of."""


class Backend(ABC):
    """`num_envs` copies of one MuJoCo model. A term finds it as `env.sim`.

    Fields have MuJoCo's names and layout. Each is a float32 tensor on `device` that is allocated
    once, so a view of it stays valid. State fields are live: what is written there is the state
    at the next call. Derived fields follow at the next `step` or `forward`. `Entity` and
    `EntityData` offer the same numbers by robot and by name.

    Below, N is `num_envs`, the other sizes are the model's, and quaternions are wxyz. Where a unit
    is given for a hinge, a slide has m for rad and N for N m.

    Attributes:
        model: The compiled model. See `model_field` for values that differ between envs.
        num_envs: The number of envs.
        device: Where all tensors are.
        threads: How many CPU threads step the envs.
    """

    # State fields.
    qpos: Tensor
    """(N, nq) joint positions, rad. A free joint has a world position, m, and a quaternion."""
    qvel: Tensor
    """(N, nv) joint velocities, rad/s. A free joint has a linear velocity in the world frame,
    m/s, and then an angular velocity in the body's frame."""
    act: Tensor
    """(N, na) the internal states of actuators that have dynamics."""
    qacc_warmstart: Tensor
    """(N, nv) the accelerations from which the solver starts, rad/s^2."""
    ctrl: Tensor
    """(N, nu) the actuators' controls. An entity overwrites those of its servos at every step."""
    xfrc_applied: Tensor
    """(N, nbody, 6) a force, N, and a torque, N m, at each centre of mass, in the world's axes."""
    mocap_pos: Tensor
    """(N, nmocap, 3) the positions of the mocap bodies in the world frame, m."""
    mocap_quat: Tensor
    """(N, nmocap, 4) the orientations of the mocap bodies in the world frame."""

    # Derived fields.
    xpos: Tensor
    """(N, nbody, 3) the bodies' origins in the world frame, m."""
    xquat: Tensor
    """(N, nbody, 4) the bodies' orientations in the world frame."""
    xmat: Tensor
    """(N, nbody, 3, 3) the same as rotation matrices, from the body's frame to the world's."""
    cvel: Tensor
    """(N, nbody, 6) angular velocity, rad/s, and then linear velocity, m/s, in the world's axes.
    The linear part is taken at the centre of mass of the body's whole tree."""
    subtree_com: Tensor
    """(N, nbody, 3) the centre of mass of each body with its descendants, world frame, m."""
    site_xpos: Tensor
    """(N, nsite, 3) the sites' positions in the world frame, m."""
    site_xmat: Tensor
    """(N, nsite, 3, 3) rotation matrices from each site's frame to the world's."""
    qacc: Tensor
    """(N, nv) joint accelerations, rad/s^2."""
    qfrc_actuator: Tensor
    """(N, nv) the actuators' torques on the joints, N m."""
    sensordata: Tensor
    """(N, nsensordata) the readings of MuJoCo's own sensors, side by side."""

    def __init__(
        self, model: mujoco.MjModel, num_envs: int, device: torch.device, threads: int
    ) -> None:
        self.model = model
        self.num_envs = num_envs
        self.device = device
        self.threads = threads

        self.model_fields: dict[str, Tensor] = {}
        """The model fields that `model_field` has made per-env so far."""

        self._draws: dict[str, Tensor] = {}

        self.diverged = torch.zeros(num_envs, len(DIVERGENCES), dtype=torch.bool, device=device)
        """(N, len(DIVERGENCES)) what went bad first in each env, in any substep.

        The guard clears it; `reset` does not. An engine whose bad values stay in its fields need
        not set it, since the guard reads those too.
        """

        self.overflow = torch.zeros(num_envs, dtype=torch.int32, device=device)
        """(N,) the engine's own bits for the buffers that overflowed, in any substep or `forward`.

        The guard clears it at a poll; `reset` does not.
        """

    @abstractmethod
    def step(self, substeps: int = 1, continued: bool = False) -> None:
        """Advance every env.

        Afterwards positions and velocities are current. Forces are those of the last substep.

        Args:
            substeps: How many steps of `model.opt.timestep` seconds to take.
            continued: Go on from the last call, within one control step. The result is then exactly
                that of one longer call. Otherwise it depends on the state fields alone, which is
                what lets a checkpoint continue a run exactly.
        """

    @abstractmethod
    def forward(self, mask: Tensor) -> None:
        """Bring the derived fields up to date with the state. No time passes.

        Args:
            mask: (N,) booleans, the envs to update.
        """

    @abstractmethod
    def reset(self, mask: Tensor) -> None:
        """Put the state fields, warm start included, back to the model's defaults.

        Args:
            mask: (N,) booleans, the envs to reset.
        """

    @abstractmethod
    def may_be_any(self, mask: Tensor) -> bool:
        """Whether masked work has to be done. Unlike `mask.any()`, it never waits for a GPU.

        Args:
            mask: (N,) booleans.

        Returns:
            False only if no entry is set, and that can be known without a host sync.
        """

    def may_exceed(self, values: Tensor, limit: float) -> bool:
        """Whether values have to be searched for bad ones. It never waits for a GPU either.

        Args:
            values: (N, size) numbers.
            limit: The largest magnitude that is good.

        Returns:
            False only if no value is NaN or beyond ±`limit`, and that can be known without a sync.
        """
        return True

    def model_field(self, name: str) -> Tensor:
        """Give each env its own values of a model field, as domain randomisation needs.

        Ask for the field when a term is built. Later write to it, and call `update_model`.

        Args:
            name: MuJoCo's name for a real-valued field, such as `body_mass` or `geom_friction`.

        Returns:
            A live tensor of shape (N, *shape of the field), the same one at every call.
        """
        if name not in self.model_fields:
            self._check_model_field(name)
            with torch.inference_mode(False):
                self.model_fields[name] = self._expand(name)
        return self.model_fields[name]

    def model_default(self, name: str) -> Tensor:
        """A model field as it was compiled. It is copied to the device, so ask at build time.

        Args:
            name: MuJoCo's name for a real-valued field.

        Returns:
            A new tensor of the field's own shape, with no dimension for the env.
        """
        self._check_model_field(name)
        return torch.tensor(attrgetter(name)(self.model), dtype=torch.float32, device=self.device)

    @abstractmethod
    def update_model(self, mask: Tensor) -> None:
        """Make writes to `model_field` tensors take effect, and update what follows from masses.

        Args:
            mask: (N,) booleans, the envs that were written to.
        """

    @abstractmethod
    def give_priority(self, geoms: Sequence[int]) -> None:
        """Let some geoms alone decide the friction of their contacts. Call it at build time.

        Without priority, MuJoCo takes the larger friction of the two geoms. It holds for every
        env, and is written to `model` too.

        Args:
            geoms: The model's ids of the geoms.
        """

    @abstractmethod
    def give_friction(self, geoms: Sequence[int]) -> None:
        """Raise a `condim` of 1 to 3, in some geoms and their pairs. Call it at build time.

        It holds for every env, and is written to `model` too.

        Args:
            geoms: The model's ids of geoms that belong to entities.
        """

    def kept_draws(self, name: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """Room for a randomiser's draws, which are saved with the model fields that they make.

        Returns:
            A live tensor of shape (N, *shape): zeros at first, and the same one while it fits.
        """
        if name not in self._draws or self._draws[name].shape[1:] != tuple(shape):
            with torch.inference_mode(False):
                draws = torch.zeros(self.num_envs, *shape, dtype=dtype, device=self.device)
            self._draws[name] = draws
        return self._draws[name]

    def host_reader(self, values: Tensor) -> Callable[[], np.ndarray]:
        """A way to follow a small tensor from the host that never waits for a GPU.

        Args:
            values: A contiguous tensor on `device` that is written in place.

        Returns:
            A function that gives the values. On a GPU they may be those of an earlier call.
        """
        return values.numpy

    @abstractmethod
    def explain_overflow(self) -> str:
        """Tell a user what was dropped, and which `sim.*` key to set to what. It may sync."""

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors of all state, derived and per-env model fields, by name."""
        fields = {name: getattr(self, name) for name in STATE_FIELDS + DERIVED_FIELDS}
        return fields | self.model_fields | self._draws

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of `tensors()` on the CPU."""
        return snapshot(self.tensors())

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        """Continue from what `state_dict` returned."""
        tensors = self.tensors()
        for name in unsaved_sim_fields(saved, tensors, self._draws, self.model.npair > 0):
            del tensors[name]
        restore(tensors, with_collada_geoms(saved, tensors, self.model))
        self.update_model(torch.ones(self.num_envs, dtype=torch.bool, device=self.device))

    @abstractmethod
    def close(self) -> None:
        """Free threads and memory. The tensors stay readable."""

    @abstractmethod
    def _expand(self, name: str) -> Tensor:
        """Give each env its own copy of a model field."""

    def _check_model_field(self, name: str) -> None:
        real_valued = [
            field
            for field in dir(self.model)
            if getattr(getattr(self.model, field), "dtype", None) in ("f4", "f8")
        ]
        if name not in real_valued and name != GRAVITY:
            raise ConfigError(
                f"the model has no real-valued field '{name}'. {suggest(name, real_valued)}"
            )


def create_backend(
    model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()
) -> Backend:
    """Build the backend that `cfg.backend` names. The other one is never imported.

    Args:
        model: The compiled model of one env.
        num_envs: How many copies of it to simulate.
        cfg: The `sim.*` keys.
        hooks: Kernels to run before every substep.

    Returns:
        A backend with every env in the model's default state.
    """
    if cfg.backend == "warp":
        from tenonlab.sim.warp import WarpBackend

        return WarpBackend(model, num_envs, cfg, hooks)

    from tenonlab.sim.cpu import CpuBackend

    return CpuBackend(model, num_envs, cfg, hooks)
