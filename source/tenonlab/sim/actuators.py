"""Joint servos and impedance control as MuJoCo actuators, so that substeps need no Python."""

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, spread
from tenonlab.sim.cfg import ActuatorCfg, ImpedanceCfg

SERVO_SUFFIX = ":servo"
"""A servo is named after its joint, with this at the end."""
IMPEDANCE_TARGET = "impedance_target"
"""The name of the mocap body, and of its site, that holds an impedance controller's target."""

_HINGE_OR_SLIDE = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_ON_JOINT = mujoco.mjtTrn.mjTRN_JOINT
_ON_SITE = mujoco.mjtTrn.mjTRN_SITE
_HIDDEN_GROUP = 5


def add_servos(spec: mujoco.MjSpec, cfg: ActuatorCfg) -> None:
    """Give each joint of a group one PD servo, in place of any actuator that the file has for it.

    The servo's torque is `ctrl - stiffness * position - damping * velocity`, so `ctrl` carries the
    position, velocity and effort targets at once.
    """
    candidates = [joint.name for joint in spec.joints if joint.type in _HINGE_OR_SLIDE]
    names = [candidates[index] for index in match(cfg.joint_names, candidates, "joint")]
    _remove_actuators(spec, names)

    stiffness = spread(cfg.stiffness, names, "joint", 0.0)
    damping = spread(cfg.damping, names, "joint", 0.0)
    effort_limits: list[float | None] = spread(cfg.effort_limit, names, "joint", None)
    armatures: list[float | None] = spread(cfg.armature, names, "joint", None)
    joints = {joint.name: joint for joint in spec.joints}
    for index, name in enumerate(names):
        servo = spec.add_actuator(name=name + SERVO_SUFFIX, trntype=_ON_JOINT, target=name)
        _set_to_spring(servo, stiffness[index], damping[index])
        limit = effort_limits[index]
        if limit is not None:
            servo.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
            servo.forcerange = [-limit, limit]
            joints[name].actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE  # The file's own limit.
        if armatures[index] is not None:
            joints[name].armature = armatures[index]


def add_impedance(spec: mujoco.MjSpec, cfg: ImpedanceCfg) -> None:
    """Add six springs, three linear and three angular, from a site to a target pose.

    They act through the joints, whose own torque limits hold.
    """
    sites = [site.name for site in spec.sites]
    site = sites[match(cfg.site, sites, "site")[0]]
    target = spec.worldbody.add_body(name=IMPEDANCE_TARGET, mocap=True)
    target.add_site(name=IMPEDANCE_TARGET, group=_HIDDEN_GROUP)
    for axis, gear in enumerate(np.eye(6)):
        linear_or_angular = axis // 3
        spring = spec.add_actuator(name=f"impedance:{axis}", trntype=_ON_SITE, target=site)
        _set_to_spring(spring, cfg.stiffness[linear_or_angular], cfg.damping[linear_or_angular])
        spring.refsite = IMPEDANCE_TARGET
        spring.gear = gear


def compensate_gravity(spec: mujoco.MjSpec) -> None:
    """Let the motors hold the weight of every body, within their torque limits."""
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.actgravcomp = joint.type in _HINGE_OR_SLIDE


def _remove_actuators(spec: mujoco.MjSpec, joint_names: list[str]) -> None:
    for actuator in list(spec.actuators):
        if actuator.trntype != _ON_JOINT or actuator.target not in joint_names:
            continue
        if actuator.name.endswith(SERVO_SUFFIX):
            raise ConfigError(
                f"joint '{actuator.target}' is in two actuator groups. Leave it in one."
            )
        spec.delete(actuator)


def _set_to_spring(actuator: mujoco.MjsActuator, stiffness: float, damping: float) -> None:
    # Everything is set, because the file's default class may say otherwise.
    actuator.set_to_motor()
    actuator.gear = [1, 0, 0, 0, 0, 0]
    actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.biasprm[:3] = [0.0, -stiffness, -damping]
