"""The limits of position, speed and torque that some joints have, in each env."""

import math

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, spread
from tenonlab.math.masks import as_index
from tenonlab.sim.actuators import BACK_EMF_SUFFIX, SERVO_SUFFIX
from tenonlab.sim.backend import Backend
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

_FIELDS = ("actuator_biasprm", "actuator_forcerange", "jnt_actfrcrange")
_DAMPING = 2  # The column of `actuator_biasprm` that holds it, negated.


def selected_joints(asset: Entity, asset_cfg: SceneEntityCfg) -> list[int]:
    """The entity's own ids of the selected joints, on the host."""
    if not asset.joint_names:
        raise ConfigError(f"'{asset.name}' has no hinge or slide. Name another entity.")
    return asset.find("joint", asset_cfg.joint_names or ".*", asset_cfg.preserve_order)


def soft_position_limits(asset: Entity, joints: list[int]) -> Tensor:
    """(2, joints) the lower and the upper ones, rad. A joint without any is refused."""
    limits = asset.data.soft_joint_pos_limits[0, joints].T
    cure = "Give each a `range` in the model file"
    _require(asset, joints, limits.isfinite().all(0).tolist(), "position limits", cure)
    return limits


class Drives:
    """The servos of some joints. Their limits follow `randomize_motor_limits`.

    Args:
        sim: The simulation.
        asset: The entity.
        joints: Its own ids of the joints. One without a servo is refused.
    """

    def __init__(self, sim: Backend, asset: Entity, joints: list[int]) -> None:
        has_servo = [joint in asset.servo_joints for joint in joints]
        cure = "Name each in a group under the robot's `actuators`"
        _require(asset, joints, has_servo, "servo", cure)
        self._sim = sim
        self._asset = asset
        self._joints = joints
        self._defaults = {name: sim.model_default(name).unsqueeze(0) for name in _FIELDS}

        model = sim.model
        device = sim.device
        is_motor = [joint in asset.motor_joints for joint in joints]
        servos = []
        back_emfs = []  # A joint with no DC motor has its servo here, and is masked out.
        for joint, motor in zip(joints, is_motor, strict=True):
            name = f"{asset.name}/{asset.joint_names[joint]}"
            servos.append(model.actuator(name + SERVO_SUFFIX).id)
            back_emfs.append(model.actuator(name + BACK_EMF_SUFFIX).id if motor else servos[-1])
        model_joints = [asset.ids["joint"][joint] for joint in joints]
        self._own_ids = as_index(joints, device)
        self._servos = as_index(servos, device)
        self._back_emfs = as_index(back_emfs, device)
        self._model_joints = as_index(model_joints, device)

        self._is_motor = torch.tensor(is_motor, device=device)
        servo_limited = model.actuator_forcelimited[servos].astype(bool).tolist()
        joint_limited = model.jnt_actfrclimited[model_joints].astype(bool).tolist()
        self._is_servo_limited = torch.tensor(servo_limited, device=device)
        self._is_joint_limited = torch.tensor(joint_limited, device=device)
        brakes = _brake_speeds(asset)
        self._brake_speeds = torch.tensor([brakes[joint] for joint in joints], device=device)

    def require_speed_limits(self) -> None:
        is_limited = self._is_motor | self._brake_speeds.isfinite()
        cure = (
            "Under the robot's `actuators`, give each a velocity_limit_sim, "
            "or a velocity_limit with a saturation_effort"
        )
        _require(self._asset, self._joints, is_limited.tolist(), "speed limit", cure)

    def require_torque_limits(self) -> None:
        is_limited = self._is_servo_limited | self._is_joint_limited
        cure = "Give each an effort_limit under the robot's `actuators`"
        _require(self._asset, self._joints, is_limited.tolist(), "effort limit", cure)

    @property
    def speed(self) -> Tensor:
        """(N, joints) the size of each joint's velocity, rad/s."""
        return self._asset.data.joint_vel[:, self._own_ids].abs()

    @property
    def speed_limit(self) -> Tensor:
        """(N or 1, joints) the lower of `velocity_limit` and `velocity_limit_sim`, rad/s."""
        stall_torque = self._field("actuator_forcerange")[:, self._servos, 1]
        top_speed = torch.where(self._is_motor, stall_torque / self._back_emf, math.inf)
        return torch.minimum(top_speed, self._brake_speeds)

    @property
    def torque_excess(self) -> Tensor:
        """(N, joints) by how much the limits cut what each servo asks for now, N m."""
        data = self._asset.data
        asked = data.computed_torque[:, self._own_ids]
        # The engine limits in this order: see `tenonlab.sim.actuators`.
        lost_to_speed = self._back_emf * data.joint_vel[:, self._own_ids]
        servo_range = self._field("actuator_forcerange")[:, self._servos]
        cut_at_servo = _beyond(asked + lost_to_speed, servo_range) * self._is_servo_limited
        joint_range = self._field("jnt_actfrcrange")[:, self._model_joints]
        cut_at_joint = _beyond(asked - cut_at_servo, joint_range) * self._is_joint_limited
        return (cut_at_servo + cut_at_joint).abs()

    @property
    def _back_emf(self) -> Tensor:
        """The torque that a DC motor loses per unit of speed, N m s/rad. Zero for another servo."""
        return -self._field("actuator_biasprm")[:, self._back_emfs, _DAMPING] * self._is_motor

    def _field(self, name: str) -> Tensor:
        """A row for each env if an event has made them differ, and else one row for all."""
        return self._sim.model_fields.get(name, self._defaults[name])


def _beyond(values: Tensor, limits: Tensor) -> Tensor:
    """What lies outside [low, high], with its sign. It is exactly zero within."""
    low, high = limits.unbind(-1)
    return values - values.clamp(low, high)


def _brake_speeds(asset: Entity) -> dict[int, float]:
    """The `velocity_limit_sim` of each servo's joint, or infinity."""
    names = [asset.joint_names[joint] for joint in asset.servo_joints]
    speeds = dict.fromkeys(asset.servo_joints, math.inf)
    for group in asset.cfg.actuators.values():
        if group.velocity_limit_sim is None:
            continue
        members = match(group.joint_names, names, "joint")
        member_names = [names[index] for index in members]
        limits = spread(group.velocity_limit_sim, member_names, "joint", math.inf)
        for index, limit in zip(members, limits, strict=True):
            speeds[asset.servo_joints[index]] = limit
    return speeds


def _require(asset: Entity, joints: list[int], has: list[bool], what: str, cure: str) -> None:
    lacking = [asset.joint_names[joint] for joint, ok in zip(joints, has, strict=True) if not ok]
    if lacking:
        raise ConfigError(
            f"'{asset.name}' has no {what} at {', '.join(lacking)}. "
            f"{cure}, or select other joints with joint_names."
        )
