"""Joint servos and impedance control as MuJoCo actuators, so that substeps need no Python."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, spread
from tenonlab.sim.cfg import ActuatorCfg, ImpedanceCfg
from tenonlab.sim.hidden import HIDDEN_GROUP
from tenonlab.sim.model_file import ModelFile, listed

SERVO_SUFFIX = ":servo"
"""A servo is named after its joint, with this at the end."""
BACK_EMF_SUFFIX = ":back_emf" + SERVO_SUFFIX
"""So is the second actuator of a DC motor, with this."""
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
_NO_FORCE = 1e-9  # N or N m. MuJoCo refuses an empty range.


def add_servos(file: ModelFile, cfg: ActuatorCfg, timestep: float) -> dict[str, float]:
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
    _make_dc_motors(spec, cfg, names)
    _set_friction(spec, cfg, names, timestep)
    if exceeded:
        file.warn(
            f"`effort_limit` allows more than the file's own torque limits ({listed(exceeded)}). "
            "To keep those, leave it out of the robot's `actuators`."
        )
    given = zip(names, armatures, strict=True)
    return {name: armature for name, armature in given if armature is not None}


def _make_dc_motors(spec: mujoco.MjSpec, cfg: ActuatorCfg, names: list[str]) -> None:
    """Keep each servo's torque between S (-1 - v/V) and S (1 - v/V), and within its effort limit.

    That is `clip(torque + k v, ±S) - k v` with k = S/V. So the servo gets k v more and the limit S,
    a second actuator takes k v away as a motor's back EMF does, and the joint limits their sum.
    """
    stall_torques: list[float | None] = spread(cfg.saturation_effort, names, "joint", None)
    top_speeds: list[float | None] = spread(cfg.velocity_limit, names, "joint", None)
    for name, stall_torque, top_speed in zip(names, stall_torques, top_speeds, strict=True):
        if stall_torque is None and top_speed is None:
            continue
        if stall_torque is None or top_speed is None:
            raise ConfigError(
                f"the DC motor of '{name}' needs both saturation_effort and velocity_limit. "
                "For a limit of speed alone, give velocity_limit_sim."
            )
        back_emf = spec.add_actuator(name=name + BACK_EMF_SUFFIX, trntype=_ON_JOINT, target=name)
        _set_to_spring(back_emf, 0.0, stall_torque / top_speed)
        servo = spec.actuator(name + SERVO_SUFFIX)
        joint = spec.joint(name)
        if np.any(servo.forcerange) and int(servo.forcelimited) == int(_LIMITED):
            joint.actfrcrange = servo.forcerange
        elif not is_limited(joint.actfrclimited, joint.actfrcrange):
            joint.actfrcrange = [-stall_torque, stall_torque]
        joint.actfrclimited = _LIMITED
        servo.biasprm[2] += stall_torque / top_speed
        servo.forcelimited = _LIMITED
        servo.forcerange = [-stall_torque, stall_torque]


def _set_friction(spec: mujoco.MjSpec, cfg: ActuatorCfg, names: list[str], timestep: float) -> None:
    dry: list[float | None] = spread(cfg.friction, names, "joint", None)
    viscous: list[float | None] = spread(cfg.viscous_friction, names, "joint", None)
    for name, torque, damping in zip(names, dry, viscous, strict=True):
        joint = spec.joint(name)
        if torque is not None:
            joint.frictionloss = torque
            joint.solimp_friction = STICKING_SOLIMP
            joint.solref_friction = sticking_solref(timestep)
        if damping is not None:
            joint.damping[0] = damping


def servo_gains(model: mujoco.MjModel, joint: str) -> tuple[float, float]:
    """The stiffness and the damping of a joint's servo, as compiled. `joint` is its full name."""
    bias = model.actuator(joint + SERVO_SUFFIX).biasprm
    return abs(float(bias[1])), abs(float(bias[2]) - _back_emf(model, joint))


def dc_motor(model: mujoco.MjModel, joint: str) -> tuple[float, float] | None:
    """The `saturation_effort` and the `velocity_limit` of a joint's motor, if it has them."""
    if not _back_emf(model, joint):
        return None
    stall_torque = float(model.actuator(joint + SERVO_SUFFIX).forcerange[1])
    return stall_torque, stall_torque / _back_emf(model, joint)


def warn_of_chatter(model: mujoco.MjModel, file: ModelFile) -> None:
    """In one substep at full torque, a light joint can pass all the slope of its motor's curve."""
    lacking = {}
    for joint in map(model.joint, range(model.njnt)):
        if joint.name.startswith(file.prefix) and (slope := _back_emf(model, joint.name)):
            inertia = 1 / model.dof_invweight0[joint.dofadr[0]]
            lacking[joint.name.removeprefix(file.prefix)] = slope * model.opt.timestep / 2 - inertia
    light = [name for name, inertia in lacking.items() if inertia > 0]
    if light:
        file.warn(
            f"the DC motors of {listed(light)} may chatter, since their curves are too steep for "
            f"this time step. Raise their `armature` by {max(lacking.values()):.2g} or more, or "
            "shorten task.physics.timestep."
        )


def _back_emf(model: mujoco.MjModel, joint: str) -> float:
    actuator = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, joint + BACK_EMF_SUFFIX)
    return 0.0 if actuator < 0 else -float(model.actuator_biasprm[actuator, 2])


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
    target.add_site(name=IMPEDANCE_TARGET, group=HIDDEN_GROUP)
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
    spec.worldbody.add_body(name=body, mocap=True).add_site(name=body, group=HIDDEN_GROUP)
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
    joint = _add_plain_joint(body, name, axis, armature, pivot)
    # It bears what hangs on it. Gravity compensation must come through its motor, which has none.
    joint.actgravcomp = True
    joint.actfrclimited = _LIMITED
    joint.actfrcrange = [-_NO_FORCE, _NO_FORCE]
    joint.solimp_friction = STICKING_SOLIMP
    joint.solref_friction = sticking_solref(timestep)


def add_damped_joint(
    body: mujoco.MjsBody,
    name: str,
    axis: np.ndarray,
    armature: float,
    damping: float,
    pivot: np.ndarray | None = None,
) -> None:
    """Add a slide, or a hinge through `pivot`, that nothing holds but its armature and damping."""
    joint = _add_plain_joint(body, name, axis, armature, pivot)
    joint.frictionloss = 0.0
    joint.damping[0] = damping


def _add_plain_joint(
    body: mujoco.MjsBody, name: str, axis: ArrayLike, armature: float, pivot: np.ndarray | None
) -> mujoco.MjsJoint:
    """It has no limit, spring or damper, whatever the body's default class says."""
    joint = body.add_joint(name=name, axis=axis, armature=armature)
    joint.type = mujoco.mjtJoint.mjJNT_SLIDE if pivot is None else mujoco.mjtJoint.mjJNT_HINGE
    joint.pos = np.zeros(3) if pivot is None else pivot
    joint.limited = _UNLIMITED
    joint.ref = 0
    joint.stiffness = np.zeros_like(joint.stiffness)
    joint.damping = np.zeros_like(joint.damping)
    return joint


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
