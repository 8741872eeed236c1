"""Joint servos and impedance control as MuJoCo actuators, so that substeps need no Python."""

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, spread
from tenonlab.sim.cfg import ActuatorCfg, ImpedanceCfg
from tenonlab.sim.model_file import ModelFile, listed

SERVO_SUFFIX = ":servo"
"""A servo is named after its joint, with this at the end."""
IMPEDANCE_PREFIX = "impedance:"
"""An impedance spring is named after its axis, from 0 to 5, with this in front."""
IMPEDANCE_TARGET = "impedance_target"
"""The name of the mocap body, and of its site, that holds an impedance controller's target."""
OFF_GROUP = 30
"""The group of the actuators that are switched off. It is the last that MuJoCo can disable."""
STICKING_SOLIMP = (0.9999, 0.9999, 0.001, 0.5, 2.0)
"""With `sticking_solref`, it makes a joint's dry friction hold. MuJoCo's default lets it creep."""

_HINGE_OR_SLIDE = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_ON_JOINT = mujoco.mjtTrn.mjTRN_JOINT
_ON_SITE = mujoco.mjtTrn.mjTRN_SITE
_LIMITED = mujoco.mjtLimited.mjLIMITED_TRUE
_UNLIMITED = mujoco.mjtLimited.mjLIMITED_FALSE
_HIDDEN_GROUP = 5
_NO_FORCE = 1e-9  # N or N m. MuJoCo refuses an empty range.


def add_servos(file: ModelFile, cfg: ActuatorCfg) -> dict[str, float]:
    """Give each joint of a group one PD servo.

    The servo's torque is `ctrl - stiffness * position - damping * velocity`, so `ctrl` carries the
    position, velocity and effort targets at once.

    Returns:
        The armatures that the group gives, by joint, for `set_armatures`.
    """
    spec = file.spec
    candidates = [joint.name for joint in spec.joints if joint.type in _HINGE_OR_SLIDE]
    names = [candidates[index] for index in match(cfg.joint_names, candidates, "joint")]
    stiffness = spread(cfg.stiffness, names, "joint", 0.0)
    damping = spread(cfg.damping, names, "joint", 0.0)
    effort_limits: list[float | None] = spread(cfg.effort_limit, names, "joint", None)
    armatures: list[float | None] = spread(cfg.armature, names, "joint", None)

    exceeded = []
    for index, name in enumerate(names):
        if spec.actuator(name + SERVO_SUFFIX) is not None:
            raise ConfigError(f"joint '{name}' is in two actuator groups. Leave it in one.")
        servo = spec.add_actuator(name=name + SERVO_SUFFIX, trntype=_ON_JOINT, target=name)
        _set_to_spring(servo, stiffness[index], damping[index])
        limit = effort_limits[index]
        if limit is None:
            continue
        joint = spec.joint(name)
        low, high = joint.actfrcrange
        if is_limited(joint.actfrclimited, joint.actfrcrange) and limit > min(-low, high):
            exceeded.append(f"{name}: [{low:g}, {high:g}]")
        servo.forcelimited = _LIMITED
        servo.forcerange = [-limit, limit]
        # Gravity compensation bypasses the servo, and so has to be limited at the joint.
        joint.actfrclimited = _LIMITED if joint.actgravcomp else _UNLIMITED
        joint.actfrcrange = [-limit, limit]
    if exceeded:
        file.warn(
            f"`effort_limit` allows more than the file's own torque limits ({listed(exceeded)}). "
            "To keep those, leave it out of the robot's `actuators`."
        )
    given = zip(names, armatures, strict=True)
    return {name: armature for name, armature in given if armature is not None}


def set_armatures(file: ModelFile, armatures: dict[str, float]) -> None:
    """Replace the armatures of some joints, kg m^2."""
    overruled = []
    for name, armature in armatures.items():
        joint = file.spec.joint(name)
        if joint.armature not in (0, armature):
            overruled.append(f"{name}: {joint.armature:g}")
        joint.armature = armature
    if overruled:
        file.warn(
            f"`armature` replaces the file's own ({listed(overruled)}). "
            "To keep those, leave it out of the robot's `actuators`."
        )


def is_limited(limited: int, limits: np.ndarray) -> bool:
    """Whether a range of a spec holds, given the attribute that says so or leaves it open."""
    return int(limited) != int(_UNLIMITED) and bool(np.any(limits))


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
        spring = spec.add_actuator(name=f"{IMPEDANCE_PREFIX}{axis}", trntype=_ON_SITE, target=site)
        _set_to_spring(spring, cfg.stiffness[linear_or_angular], cfg.damping[linear_or_angular])
        spring.refsite = IMPEDANCE_TARGET
        spring.gear = gear


def redirect_impedance(spec: mujoco.MjSpec, entity: str, body: str) -> None:
    """Let an entity's springs pull towards a new mocap `body`, in place of their own target."""
    springs = [spec.actuator(f"{entity}/{IMPEDANCE_PREFIX}{axis}") for axis in range(6)]
    if springs[0] is None:
        raise no_impedance(entity)
    if spec.body(body) is not None:
        raise ConfigError(f"the target of '{entity}' is delayed twice. Remove one component.")
    spec.worldbody.add_body(name=body, mocap=True).add_site(name=body, group=_HIDDEN_GROUP)
    for spring in springs:
        spring.refsite = body


def no_impedance(entity: str) -> ConfigError:
    return ConfigError(
        f"'{entity}' has no impedance control. Give its robot file the key `impedance`."
    )


def sticking_solref(timestep: float) -> tuple[float, float]:
    """The quickest that a step of `timestep` seconds allows."""
    return 2 * timestep, 1.0


def add_sticking_joint(
    body: mujoco.MjsBody,
    name: str,
    axis: tuple[float, float, float],
    armature: float,
    timestep: float,
    pivot: np.ndarray | None = None,
) -> None:
    """Add a slide, or a hinge through `pivot`, that nothing holds but its `dof_frictionloss`."""
    joint = body.add_joint(name=name, axis=axis, armature=armature)
    # It bears what hangs on it. Gravity compensation must come through its motor, which has none.
    joint.actgravcomp = True
    joint.actfrclimited = _LIMITED
    joint.actfrcrange = [-_NO_FORCE, _NO_FORCE]
    joint.type = mujoco.mjtJoint.mjJNT_SLIDE if pivot is None else mujoco.mjtJoint.mjJNT_HINGE
    joint.pos = np.zeros(3) if pivot is None else pivot
    joint.solimp_friction = STICKING_SOLIMP
    joint.solref_friction = sticking_solref(timestep)
    # The body's default class may say otherwise.
    joint.limited = _UNLIMITED
    joint.ref = 0
    joint.damping = np.zeros_like(joint.damping)
    joint.stiffness = np.zeros_like(joint.stiffness)


def add_damped_joint(
    body: mujoco.MjsBody,
    name: str,
    axis: np.ndarray,
    armature: float,
    damping: float,
    pivot: np.ndarray | None = None,
) -> None:
    """Add a slide, or a hinge through `pivot`, that nothing holds but its armature and damping."""
    joint = body.add_joint(name=name, axis=axis, armature=armature, frictionloss=0.0)
    joint.type = mujoco.mjtJoint.mjJNT_SLIDE if pivot is None else mujoco.mjtJoint.mjJNT_HINGE
    joint.pos = np.zeros(3) if pivot is None else pivot
    joint.limited = _UNLIMITED
    joint.ref = 0
    joint.stiffness = np.zeros_like(joint.stiffness)
    joint.damping = np.zeros_like(joint.damping)
    joint.damping[0] = damping


def compensate_gravity(spec: mujoco.MjSpec) -> None:
    """Let the motors hold the weight of every body, within their torque limits."""
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.actgravcomp = joint.type in _HINGE_OR_SLIDE


def _set_to_spring(actuator: mujoco.MjsActuator, stiffness: float, damping: float) -> None:
    # Everything is set, because the file's default class may say otherwise.
    actuator.set_to_motor()
    actuator.gear = [1, 0, 0, 0, 0, 0]
    actuator.ctrllimited = _UNLIMITED
    actuator.forcelimited = _UNLIMITED
    actuator.actlimited = _UNLIMITED
    actuator.actdim = -1
    actuator.ctrlspec = 0
    actuator.inheritrange = 0
    actuator.nsample = 0
    actuator.delay = 0
    actuator.armature = 0
    actuator.damping = np.zeros_like(actuator.damping)
    actuator.group = 0
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.biasprm[:3] = [0.0, -stiffness, -damping]
