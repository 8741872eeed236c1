"""Task-space control of an arm with joint servos, by differential inverse kinematics."""

from dataclasses import asdict, dataclass, field
from typing import Literal

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import ConfigData, require_positive
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.masks import as_index
from tenonlab.math.rotation import quat_inv, quat_mul, rotvec_from_quat, to_world
from tenonlab.mdp._servos import require_servos
from tenonlab.sim.differential_ik import DampedLeastSquares
from tenonlab.sim.entity import Entity
from tenonlab.sim.sensors.mount import MountPoses, OffsetCfg, find_mount


@dataclass(kw_only=True)
class IkParamsCfg:
    """The settings of damped least squares."""

    lambda_val: float = 0.01
    """The damping. More keeps the steps small near a singularity."""

    def __post_init__(self) -> None:
        require_positive(self, "lambda_val")


@dataclass(kw_only=True)
class DifferentialIKControllerCfg:
    """What an action of `DifferentialInverseKinematicsAction` means."""

    command_type: Literal["position", "pose"] = "pose"
    """With `position`, the frame turns as it may."""
    use_relative_mode: bool = False
    """An action is a step from where the frame is, and not a target."""
    ik_method: Literal["dls"] = "dls"
    """Damped least squares."""
    ik_params: IkParamsCfg = field(default_factory=IkParamsCfg)
    """That method's settings."""


class DifferentialInverseKinematicsAction(ActionTerm):
    """Moves a frame of an arm: its servos' targets become the joint positions plus one IK step.

    An action is in the axes of the robot's root. It has a position in m, and for a `pose` also a
    wxyz quaternion. In relative mode it has a shift and a rotation vector instead, each value
    clipped to ±1 before `scale`. The targets stay within the soft limits.

    The step counts from where the joints are, so without `gravity_compensation` the arm sags.

    Args:
        body_name: The body or the site that is steered.
        joint_names: Patterns that select the joints. Each must have a servo, and move the frame.
        controller: What an action means.
        scale: What an action is multiplied by: one number, or one for each of its values.
        body_offset: The frame's pose on that body or site.
        asset_name: The entity.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        body_name: str,
        joint_names: str | list[str],
        controller: DifferentialIKControllerCfg,
        scale: float | list[float] = 1.0,
        body_offset: OffsetCfg | None = None,
        asset_name: str = "robot",
    ) -> None:
        asset = env.scene.get(asset_name, Entity)
        ids = asset.find("joint", joint_names)
        require_servos(env.sim, asset, ids)
        self._data = asset.data
        self._joint_names = [asset.joint_names[index] for index in ids]
        self._joint_ids = as_index(ids, env.device)
        self._controller = controller

        rows = 6 if controller.command_type == "pose" else 3
        has_quaternion = rows == 6 and not controller.use_relative_mode
        self.action_dim = rows + has_quaternion
        if controller.use_relative_mode:
            self.bounds = (-1.0, 1.0)
        if isinstance(scale, list) and len(scale) != self.action_dim:
            raise ConfigError(f"scale has {len(scale)} values. Give one, or {self.action_dim}.")
        self._scale = torch.tensor(scale, device=env.device).expand(self.action_dim)

        self._mount = find_mount(env.sim.model, asset_name, body_name).moved_by(body_offset)
        self._pose = MountPoses(env.sim, [self._mount])
        joints = [asset.ids["joint"][index] for index in ids]
        damping = controller.ik_params.lambda_val
        self._solve = DampedLeastSquares(env.sim, self._mount.body, joints, rows, damping)

    def process_actions(self, actions: Tensor) -> None:
        pos, quat = (each[:, 0] for each in self._pose())
        command = self.processed_actions_of(actions)
        if self._controller.use_relative_mode:
            twist = [to_world(self._data.root_mat_w, step) for step in command.split(3, dim=1)]
        else:
            twist = self._twist_towards(command, pos, quat)
        change = self._solve(pos, torch.cat(twist, dim=1))
        low, high = self._data.soft_joint_pos_limits[:, self._joint_ids].unbind(2)
        targets = (self._data.joint_pos[:, self._joint_ids] + change).clamp_(low, high)
        self._data.joint_pos_target[:, self._joint_ids] = targets

    def processed_actions_of(self, actions: Tensor) -> Tensor:
        is_relative = self._controller.use_relative_mode
        return (actions.clamp(-1.0, 1.0) if is_relative else actions) * self._scale

    def describe(self) -> ConfigData:
        return {
            "target": "ik",
            "joint_names": self._joint_names,
            "frame": self._mount.name,
            "frame_pose": [*self._mount.pos.tolist(), *self._mount.quat.tolist()],
            "controller": asdict(self._controller),
            "scale": self._scale.tolist(),
        }

    def _twist_towards(self, goal: Tensor, pos: Tensor, quat: Tensor) -> list[Tensor]:
        """From the frame's pose in the world to a goal in the root's frame."""
        shift = self._data.root_pos_w + to_world(self._data.root_mat_w, goal[:, :3]) - pos
        if self._controller.command_type == "position":
            return [shift]
        goal_quat = quat_mul(self._data.root_quat_w, goal[:, 3:])
        return [shift, rotvec_from_quat(quat_mul(goal_quat, quat_inv(quat)))]
