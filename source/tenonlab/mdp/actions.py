"""Actions that set the targets of joint servos."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import spread
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.masks import as_index, assign
from tenonlab.sim.cfg import PerJoint


class _Delay:
    """A line that each substep moves on by one place. Each env reads it at a place of its own."""

    def __init__(self, env: ManagerBasedRLEnv, substeps: tuple[int, int], size: int) -> None:
        if not 0 <= substeps[0] <= substeps[1]:
            raise ConfigError(
                f"delay_substeps must be [least, most] with 0 <= least <= most, and is {list(substeps)}."
            )
        self._rng, self._substeps = env.rng, substeps
        self._line = env.state.zeros("delay_line", substeps[1] + 1, size)
        self._lag = env.state.zeros("lag", 1, 1, dtype=torch.long)
        self.newest = self._line[:, 0]

    def advance(self) -> Tensor:
        due = self._line.take_along_dim(self._lag, dim=1)[:, 0]
        self._line[:, 1:] = self._line[:, :-1].clone()
        return due

    def restart(self, mask: Tensor, values: Tensor) -> None:
        assign(self._line, mask, values.unsqueeze(1))
        assign(self._lag, mask, self._rng.integers(*self._substeps, 1, 1))


class _JointAction(ActionTerm):
    """target = offset + scale × action, kept within `clip`.

    With `delay_substeps`, a target reaches its servo that many physics substeps late: from the least to the most,
    drawn for each env once an episode. The physics then returns to Python at every substep, which costs time.
    """

    target: ClassVar[str]

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset_name: str = "robot",
        joint_names: str | list[str] = ".*",
        preserve_order: bool = False,
        scale: PerJoint = 1.0,
        offset: PerJoint = 0.0,
        clip: tuple[float, float] | dict[str, tuple[float, float]] | None = None,
        use_default_offset: bool = True,
        delay_substeps: tuple[int, int] = (0, 0),
    ) -> None:
        asset = env.scene[asset_name]
        ids = asset.find("joint", joint_names, preserve_order)
        if passive := [asset.joint_names[i] for i in ids if i not in asset.servo_joints]:
            raise ConfigError(
                f"no actuator drives {', '.join(passive)}. Add one under the robot's `actuators`."
            )
        self._names = [asset.joint_names[i] for i in ids]
        self._ids, self.action_dim = as_index(ids, env.device), len(ids)
        self._targets = getattr(asset.data, f"joint_{self.target}_target")

        def per_joint(values: Any, default: Any) -> Tensor:
            return torch.tensor(spread(values, self._names, "joint", default), device=env.device)

        self._scale, self._offset = per_joint(scale, 1.0), per_joint(offset, 0.0)
        if use_default_offset and self.target == "pos":
            self._offset += asset.data.default_joint_pos[0, self._ids]
        self._clip = None if clip is None else per_joint(clip, (-torch.inf, torch.inf)).T
        if self._clip is not None and self._scale.all():
            low, high = ((self._clip - self._offset) / self._scale).sort(dim=0).values.cpu()
            self.bounds = low, high
        self._delay = (
            None if delay_substeps == (0, 0) else _Delay(env, delay_substeps, self.action_dim)
        )
        self.apply_every = None if self._delay is None else 1

    def process_actions(self, actions: Tensor) -> None:
        targets = torch.addcmul(self._offset, self._scale, actions)
        if self._clip is not None:
            targets.clamp_(*self._clip)
        if self._delay is None:
            self._targets[:, self._ids] = targets
        else:
            self._delay.newest.copy_(targets)

    def apply_actions(self) -> None:
        if self._delay is not None:
            self._targets[:, self._ids] = self._delay.advance()

    def reset(self, mask: Tensor) -> None:
        if self._delay is not None:
            self._delay.restart(mask, self._targets[:, self._ids])

    def describe(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "joint_names": self._names,
            "scale": self._scale.tolist(),
            "offset": self._offset.tolist(),
            "clip": None if self._clip is None else self._clip.T.tolist(),
        }


class JointPositionAction(_JointAction):
    """Position targets. With `use_default_offset`, they are measured from the default pose."""

    target = "pos"


class JointVelocityAction(_JointAction):
    """Velocity targets, which the servos' damping follows. Give those servos no stiffness."""

    target = "vel"


class JointEffortAction(_JointAction):
    """Torques or forces, added to whatever the servos' gains give."""

    target = "effort"
