"""What an env needs of a physics engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.state import restore, snapshot
from tenonlab.sim.cfg import SimCfg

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
DERIVED_FIELDS = (
    *("xpos", "xquat", "xmat", "cvel", "subtree_com", "site_xpos", "site_xmat"),
    *("qacc", "qfrc_actuator", "sensordata"),
)
DIVERGENCES = ("ctrl", "qpos", "qvel", "qacc", "engine")
"""The columns of `Backend.diverged`: a field that was not finite or was huge, or an error of the engine."""
INERTIAL_FIELDS = frozenset(
    {"body_mass", "body_inertia", "body_ipos", "body_iquat", "dof_armature"}
)


class SubstepHook(Protocol):
    """Kernels that run before every substep, on the engine's own arrays. Part contact is one.

    The CPU backend deals the envs out to its threads, and binds a shallow copy of the hook to each further share.
    """

    @property
    def model_fields(self) -> tuple[str, ...]:
        """The model fields that it writes, which must be per-env."""

    def bind(self, engine: Any) -> None:
        """Record launches. `engine` has `model`, `device`, `num_envs`, `envs` (a range) and `array(name)` of those."""

    def update(self, mask: Any = None, continued: bool = False) -> None:
        """Launch, for all its envs or for those in a Warp array of booleans.

        Only a launch that is `continued`, within one step, may use what the one before found: no checkpoint holds it.
        """


class Backend(ABC):
    """`num_envs` copies of one model.

    Fields have MuJoCo's names and are float32 tensors of shape (num_envs, ...), allocated once. State fields are
    live: a write is the state at the next call. Derived fields follow at the next `step` or `forward`.
    """

    qpos: Tensor
    qvel: Tensor
    act: Tensor
    qacc_warmstart: Tensor
    ctrl: Tensor
    xfrc_applied: Tensor
    mocap_pos: Tensor
    mocap_quat: Tensor

    xpos: Tensor
    xquat: Tensor
    xmat: Tensor
    cvel: Tensor
    subtree_com: Tensor
    site_xpos: Tensor
    site_xmat: Tensor
    qacc: Tensor
    qfrc_actuator: Tensor
    sensordata: Tensor

    def __init__(
        self, model: mujoco.MjModel, num_envs: int, device: torch.device, threads: int
    ) -> None:
        self.model, self.num_envs, self.device, self.threads = model, num_envs, device, threads
        self.model_fields: dict[str, Tensor] = {}
        """The model fields that are per-env so far."""
        self.diverged = torch.zeros(num_envs, len(DIVERGENCES), dtype=torch.bool, device=device)
        """What went bad first in each env, in any substep. The guard clears it; `reset` does not.

        An engine whose bad values stay in its fields need not set it, since the guard reads those too.
        """
        self.overflow = torch.zeros(num_envs, dtype=torch.int32, device=device)
        """The engine's own bits for the capacities that each env exceeded, in any substep or `forward`.

        The guard clears it at a poll; `reset` does not.
        """

    @abstractmethod
    def step(self, substeps: int = 1) -> None:
        """Advance every env. Positions and velocities are then current; forces are those of the last substep."""

    @abstractmethod
    def forward(self, mask: Tensor) -> None:
        """Bring the derived fields of these envs up to date with their state."""

    @abstractmethod
    def reset(self, mask: Tensor) -> None:
        """Put the state of these envs, warm start included, back to the model's defaults."""

    @abstractmethod
    def may_be_any(self, mask: Tensor) -> bool:
        """False only if `mask` is empty and that can be known without a host sync: a licence to skip masked work."""

    def may_exceed(self, values: Tensor, limit: float) -> bool:
        """The same licence: False only if no value is NaN or beyond ±`limit`, and that can be known without a sync."""
        return True

    @abstractmethod
    def update_model(self, mask: Tensor) -> None:
        """Make these envs' writes to `model_field` tensors take effect, with the constants derived from masses."""

    @abstractmethod
    def give_priority(self, geoms: Sequence[int]) -> None:
        """Let these geoms alone decide the friction of their contacts, in every env and in `model`. For build time."""

    @abstractmethod
    def explain_overflow(self) -> str:
        """What `overflow` means: what was dropped, the `sim.*` key, and a value that suffices. It may sync."""

    @abstractmethod
    def close(self) -> None:
        """Free threads and memory."""

    @abstractmethod
    def _expand(self, name: str) -> Tensor:
        """Give each env its own copy of a model field."""

    def model_field(self, name: str) -> Tensor:
        """Per-env values of a model field. Ask for it when a term is built, write to it, then `update_model`."""
        if name not in self.model_fields:
            self.model_default(name)
            with torch.inference_mode(False):
                self.model_fields[name] = self._expand(name)
        return self.model_fields[name]

    def model_default(self, name: str) -> Tensor:
        """A model field as it was compiled."""
        known = [
            field
            for field in dir(self.model)
            if getattr(getattr(self.model, field), "dtype", None) == "f8"
        ]
        if name not in known:
            raise ConfigError(
                f"the model has no real-valued field '{name}'. {suggest(name, known)}"
            )
        return torch.tensor(getattr(self.model, name), dtype=torch.float32, device=self.device)

    def state_dict(self) -> dict[str, Tensor]:
        return snapshot(self.tensors())

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        restore(self.tensors(), saved)
        self.update_model(torch.ones(self.num_envs, dtype=torch.bool, device=self.device))

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors of all state, derived and per-env model fields."""
        return {
            name: getattr(self, name) for name in STATE_FIELDS + DERIVED_FIELDS
        } | self.model_fields


def create_backend(
    model: mujoco.MjModel, num_envs: int, cfg: SimCfg, hooks: Sequence[SubstepHook] = ()
) -> Backend:
    if cfg.backend == "warp":
        from tenonlab.sim.warp import WarpBackend

        return WarpBackend(model, num_envs, cfg, hooks)
    from tenonlab.sim.cpu import CpuBackend

    return CpuBackend(model, num_envs, cfg, hooks)
