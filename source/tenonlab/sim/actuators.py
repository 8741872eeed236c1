"""Servos as MuJoCo actuators, so that substeps need no Python."""

from typing import Any

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, spread
from tenonlab.sim.cfg import ActuatorCfg, ImpedanceCfg

SERVO_SUFFIX = ":servo"
TARGET = "impedance_target"
ONE_DOF = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)


def add_servos(spec: mujoco.MjSpec, cfg: ActuatorCfg) -> None:
    """One actuator per joint, in place of any that the file has for it.

    Its force is `ctrl - stiffness * q - damping * v`, so `ctrl` carries position, velocity and effort targets at once.
    """
    every = [joint for joint in spec.joints if joint.type in ONE_DOF]
    joints = [
        every[index] for index in match(cfg.joint_names, [joint.name for joint in every], "joint")
    ]
    names = [joint.name for joint in joints]
    for actuator in list(spec.actuators):
        if actuator.trntype == mujoco.mjtTrn.mjTRN_JOINT and actuator.target in names:
            if actuator.name.endswith(SERVO_SUFFIX):
                raise ConfigError(
                    f"joint '{actuator.target}' is in two actuator groups. Leave it in one."
                )
            spec.delete(actuator)
    stiffness, damping = (
        spread(gain, names, "joint", 0.0) for gain in (cfg.stiffness, cfg.damping)
    )
    limits: list[Any] = spread(cfg.effort_limit, names, "joint", None)
    armatures: list[Any] = spread(cfg.armature, names, "joint", None)
    for joint, kp, kd, limit, armature in zip(
        joints, stiffness, damping, limits, armatures, strict=True
    ):
        servo = _add_spring(
            spec, joint.name + SERVO_SUFFIX, mujoco.mjtTrn.mjTRN_JOINT, joint.name, kp, kd
        )
        if limit is not None:
            servo.forcelimited, servo.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, [-limit, limit]
            joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if armature is not None:
            joint.armature = armature


def add_impedance(spec: mujoco.MjSpec, cfg: ImpedanceCfg) -> None:
    """Six springs from a site to a mocap body, which is the target pose. The joints' own torque limits hold."""
    sites = [site.name for site in spec.sites]
    site = sites[match(cfg.site, sites, "site")[0]]
    spec.worldbody.add_body(name=TARGET, mocap=True).add_site(name=TARGET, group=5)
    for axis, gear in enumerate(np.eye(6)):
        gains = cfg.stiffness[axis // 3], cfg.damping[axis // 3]
        spring = _add_spring(spec, f"impedance:{axis}", mujoco.mjtTrn.mjTRN_SITE, site, *gains)
        spring.refsite, spring.gear = TARGET, gear


def _add_spring(
    spec: mujoco.MjSpec, name: str, kind: Any, target: str, stiffness: float, damping: float
) -> Any:
    actuator = spec.add_actuator(name=name, trntype=kind, target=target)
    # Everything is set, because the file's default class may say otherwise.
    actuator.set_to_motor()
    actuator.gear = [1, 0, 0, 0, 0, 0]
    actuator.ctrllimited = actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.biasprm[:3] = [0.0, -stiffness, -damping]
    return actuator
