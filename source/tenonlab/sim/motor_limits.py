"""The speed, torque and torque-rate limits of a robot's joints, held at every substep."""

# mypy: disable-error-code="no-untyped-def"

import math
from typing import Any

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.base.names import in_order
from tenonlab.math.masks import assign
from tenonlab.sim.actuators import is_limited
from tenonlab.sim.arm_cfg import JointValues
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.kernel_hook import Call, KernelHook
from tenonlab.sim.motors import brake
from tenonlab.sim.scene import Scene
from tenonlab.sim.substep_hook import Engine

_HINGE_OR_SLIDE = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_UNLIMITED = 1e30  # finite in float32


class MotorLimits(Component):
    """Limits on each joint of an entity. Units are a hinge's: a slide has m for rad, N for N m.

    The torque is all that the actuators give, gravity compensation included. Before each substep
    its range is narrowed to what the rate allows from the last substep's torque. Torque alone
    cannot hold a speed, since the other joints and contacts drive a joint too. So a joint that
    ends a substep too fast is put back to its limit, as by an ideal brake.

    Args:
        speed: rad/s. None: no limit.
        torque: N m. It can only lower the model's own limit. None: the model's.
        torque_rate: N m/s. None: no limit.
        asset_name: The entity.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        speed: JointValues | None = None,
        torque: JointValues | None = None,
        torque_rate: JointValues | None = None,
        asset_name: str = "robot",
    ) -> None:
        prefix = f"{asset_name}/"
        joints = [
            joint
            for joint in blueprint.spec.joints
            if joint.name.startswith(prefix) and joint.type in _HINGE_OR_SLIDE
        ]
        if not joints:
            raise ConfigError(f"the scene has no entity '{asset_name}' with joints. Name another.")
        names = [joint.name.removeprefix(prefix) for joint in joints]
        for joint, most in zip(joints, _limits("torque", torque, names), strict=True):
            low = -most
            high = most
            if is_limited(joint.actfrclimited, joint.actfrcrange):
                low = max(low, joint.actfrcrange[0])
                high = min(high, joint.actfrcrange[1])
            joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_TRUE
            joint.actfrcrange = [low, high]
        self._limiter = _Limiter(
            [joint.name for joint in joints],
            _limits("speed", speed, names),
            _limits("torque_rate", torque_rate, names),
        )
        blueprint.hooks.append(self._limiter)

    def bind(self, scene: Scene) -> None:
        self._limiter.register(scene.state)
        self._last_torque = self._limiter.tensors["last_torque"]
        self._fresh = self._limiter.tensors["fresh"]
        self._torque = scene.sim.qfrc_actuator

    def reset(self, mask: Tensor) -> None:
        self._fresh.logical_or_(mask)

    def refresh(self, mask: Tensor) -> None:
        """An episode begins with the torque that its first pose asks for."""
        assign(self._last_torque, self._fresh, self._torque)
        self._fresh.zero_()


def _limits(key: str, values: JointValues | None, joints: list[str]) -> list[float]:
    limits = in_order(key, values, joints, "joint", math.inf)
    if min(limits) <= 0:
        raise ConfigError(f"{key} must be above 0, and is {values}.")
    return [min(limit, _UNLIMITED) for limit in limits]


@wp.struct
class _Motor:
    joint: int
    qpos_address: int
    dof_address: int
    speed: float
    least_torque: float
    most_torque: float
    torque_step: float  # the most change in a substep


class _Limiter(KernelHook):
    model_fields = ("jnt_actfrcrange",)

    def __init__(self, joints: list[str], speeds: list[float], rates: list[float]) -> None:
        super().__init__()
        self._joints = list(zip(joints, speeds, rates, strict=True))

    def before(self, engine: Engine) -> Call:
        args = [
            self._motors(engine),
            self.rows(engine, "fresh", dtype=torch.bool),
            self.rows(engine, "last_torque", engine.model.nv),
            engine.array("jnt_actfrcrange"),
        ]
        return Call(_narrow_torque_range, args)

    def after(self, engine: Engine) -> Call:
        args = [
            self._motors(engine),
            engine.model.opt.timestep,
            self.rows(engine, "last_torque", engine.model.nv),
            *(engine.array(name) for name in ("qfrc_actuator", "qpos", "qvel")),
        ]
        return Call(_note_torque_and_brake, args)

    def _motors(self, engine: Engine) -> wp.array:
        model = engine.model
        motors = []
        for name, speed, rate in self._joints:
            joint = model.joint(name).id
            motor = _Motor()
            motor.joint = joint
            motor.qpos_address = int(model.jnt_qposadr[joint])
            motor.dof_address = int(model.jnt_dofadr[joint])
            motor.speed = speed
            motor.least_torque, motor.most_torque = model.jnt_actfrcrange[joint].tolist()
            motor.torque_step = rate * model.opt.timestep
            motors.append(motor)
        return wp.array(motors, dtype=_Motor, device=engine.device)


# The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _narrow_torque_range(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    motors: wp.array[_Motor],
    fresh: wp.array[wp.bool],
    last_torque: wp.array2d[float],
    ranges: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    for index in range(motors.shape[0]):
        motor = motors[index]
        low = motor.least_torque
        high = motor.most_torque
        if not fresh[world]:
            last = wp.clamp(last_torque[world, motor.dof_address], low, high)
            low = wp.max(low, last - motor.torque_step)
            high = wp.min(high, last + motor.torque_step)
        ranges[world, 2 * motor.joint] = ranges.dtype(low)
        ranges[world, 2 * motor.joint + 1] = ranges.dtype(high)


@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _note_torque_and_brake(
    first: int,
    stride: int,
    motors: wp.array[_Motor],
    timestep: float,
    last_torque: wp.array2d[float],
    torque: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    for index in range(motors.shape[0]):
        motor = motors[index]
        dof = motor.dof_address
        last_torque[world, dof] = float(torque[world, dof])
        brake(qpos, qvel, world, wp.vec2i(motor.qpos_address, dof), motor.speed, timestep)
