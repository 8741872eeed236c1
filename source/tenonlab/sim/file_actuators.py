"""What becomes of the actuators that a model file declares.

The robot's `file_actuators` are used as they are. Any other is replaced by the servo of its joint,
or is switched off if it would fight our own actuators, or else is left idle.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match
from tenonlab.sim.actuators import IMPEDANCE_PREFIX, OFF_GROUP, SERVO_SUFFIX, is_limited
from tenonlab.sim.default_state import DEFAULT_STATE, activation_ids, control_ids
from tenonlab.sim.model_file import ModelFile, listed

_Trn = mujoco.mjtTrn
_Dyn = mujoco.mjtDyn
_ON_A_JOINT = (_Trn.mjTRN_JOINT, _Trn.mjTRN_JOINTINPARENT)
_FILTERS = (int(_Dyn.mjDYN_FILTER), int(_Dyn.mjDYN_FILTEREXACT))


class Control(NamedTuple):
    """One input of an actuator, in the unit that its file gives it."""

    name: str
    """The actuator's name, or `ACTUATOR:INPUT` if it has several inputs."""
    column: int
    """Its column of `ctrl`."""
    default: float
    """Its value after a reset."""
    limits: tuple[float, float] | None
    """Its `ctrlrange`, if that holds."""


def controls_of(model: mujoco.MjModel, entity: str, name: str) -> list[Control]:
    """The inputs of one actuator of an entity in the compiled scene."""
    actuator = model.actuator(f"{entity}/{name}").id
    columns = control_ids(model, actuator)
    is_clamped = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
    controls = []
    for place, column in enumerate(columns):
        input_name = mujoco.mj_actuatorInputName(model, actuator, place) or place
        low, high = model.actuator_ctrlrange[column].tolist()
        controls.append(
            Control(
                name=name if len(columns) == 1 else f"{name}:{input_name}",
                column=column,
                default=float(model.key(DEFAULT_STATE).ctrl[column]),
                limits=(low, high) if is_clamped and model.actuator_ctrllimited[column] else None,
            )
        )
    return controls


def choose_file_actuators(file: ModelFile) -> list[str]:
    """The names of the actuators that the robot's `file_actuators` asks for."""
    names = [actuator.name for actuator in file.spec.actuators]
    patterns = file.cfg.file_actuators
    if patterns is False:
        return []
    if not names:
        raise ConfigError(
            f"{file.cfg.model} declares no actuator. Leave this key out, and add servos under "
            "the robot's `actuators`."
        )
    if patterns is True:
        return names
    return [names[index] for index in match(patterns, names, "actuator")]


def settle_file_actuators(file: ModelFile, declared: list[str], chosen: list[str]) -> list[str]:
    """Deal with the file's actuators, once ours have been added.

    Args:
        file: The entity's model.
        declared: The names of all the actuators of the file.
        chosen: Those of `choose_file_actuators`.

    Returns:
        The names of those that are left idle.
    """
    spec = file.spec
    servos = {servo.target: servo for servo in spec.actuators if servo.name.endswith(SERVO_SUFFIX)}
    driven = set(servos) | _impedance_joints(file)
    disabled_groups = [
        bit for bit in range(OFF_GROUP + 1) if spec.option.disableactuator >> bit & 1
    ]
    replaced = []
    fighting: list[str] = []
    idle: list[str] = []
    for actuator in [spec.actuator(name) for name in declared]:
        has_servo = actuator.trntype in _ON_A_JOINT and actuator.target in servos
        if has_servo and actuator.name in chosen:
            raise ConfigError(
                f"joint '{actuator.target}' has a servo and the file's actuator "
                f"'{actuator.name}'. Leave it out of `actuators`, or that out of `file_actuators`."
            )
        is_off = actuator.group in disabled_groups
        if has_servo and actuator.trntype == _Trn.mjTRN_JOINT:
            replaced.append(actuator)
        elif actuator.name not in chosen and not is_off:
            joints = _joints_moved_by(actuator, file)
            is_off = bool(joints) and joints <= driven
            (fighting if is_off else idle).append(actuator.name)
        # A group is disabled for the whole scene, so all entities share one for that. An actuator
        # that is off keeps its column of `ctrl`, which stored runs have.
        if is_off:
            actuator.group = OFF_GROUP
        elif actuator.group == OFF_GROUP:
            actuator.group = 0

    unlimited = [old for old in replaced if not _has_effort_limit(servos[old.target], spec)]
    _report_lost_limits(file, unlimited)
    for actuator in replaced:
        _leave_rotor_to_joint(actuator, file)
        spec.delete(actuator)
    if fighting:
        file.warn(
            f"its actuators {listed(fighting)} are switched off, since the robot's `actuators` or "
            "`impedance` drive the same joints. To use them, name them in `file_actuators`."
        )
    if idle:
        file.warn(
            f"no stock action reaches its actuators {listed(idle)}, whose controls stay at their "
            "defaults. To drive them, name them in the robot's `file_actuators`, and add a "
            "tenonlab.mdp.ActuatorAction."
        )
    return idle


def hold_pose(model: mujoco.MjModel, data: mujoco.MjData, actuator: int) -> None:
    """If an actuator has a position for its target, make that the one which it has in `data`."""
    gain = model.actuator_gainprm[actuator, 0]
    bias, pull = model.actuator_biasprm[actuator, :2]
    is_affine = model.actuator_biastype[actuator] == int(mujoco.mjtBias.mjBIAS_AFFINE)
    has_fixed_gain = model.actuator_gaintype[actuator] == int(mujoco.mjtGain.mjGAIN_FIXED)
    if not (is_affine and has_fixed_gain and gain and pull):
        return
    target = -(bias + pull * data.actuator_length[model.actuator_outadr[actuator]]) / gain
    dynamics = model.actuator_dyntype[actuator]
    if dynamics in (int(_Dyn.mjDYN_NONE), *_FILTERS):
        data.ctrl[control_ids(model, actuator)] = target
    if dynamics in (int(_Dyn.mjDYN_INTEGRATOR), *_FILTERS):
        data.act[activation_ids(model, actuator)] = target


def _joints_between(first: mujoco.MjsBody, second: mujoco.MjsBody) -> set[str]:
    return _joints_above(first) ^ _joints_above(second)


def _joints_above(body: mujoco.MjsBody | None) -> set[str]:
    names = set()
    while body is not None:
        names |= {joint.name for joint in body.joints}
        body = body.parent
    return names


def _impedance_joints(file: ModelFile) -> set[str]:
    if file.cfg.impedance is None:
        return set()
    site = file.spec.actuator(f"{IMPEDANCE_PREFIX}0").target
    return _joints_above(file.spec.site(site).parent)


def _joints_moved_by(actuator: mujoco.MjsActuator, file: ModelFile) -> set[str]:
    """Empty for an actuator that works on contacts."""
    if actuator.trntype in _ON_A_JOINT:
        return {actuator.target}
    if actuator.trntype == _Trn.mjTRN_TENDON:
        return _joints_of_tendon(actuator.target, file)
    site = file.spec.site(actuator.target)
    if site is None or actuator.trntype == _Trn.mjTRN_BODY:
        return set()
    other = actuator.refsite or actuator.slidersite
    base = file.spec.site(other).parent if file.spec.site(other) else file.spec.worldbody
    return _joints_between(site.parent, base)


def _joints_of_tendon(name: str, file: ModelFile) -> set[str]:
    model = file.alone
    tendon = model.tendon(name).id
    start = model.tendon_adr[tendon]
    joints = set()
    bodies = []
    for wrap in range(start, start + model.tendon_num[tendon]):
        kind = model.wrap_type[wrap]
        target = model.wrap_objid[wrap]
        if kind == int(mujoco.mjtWrap.mjWRAP_JOINT):
            joints.add(model.joint(target).name)
        elif kind == int(mujoco.mjtWrap.mjWRAP_SITE):
            bodies.append(file.spec.site(model.site(target).name).parent)
    return joints.union(*(_joints_between(bodies[0], body) for body in bodies))


def _has_effort_limit(servo: mujoco.MjsActuator, spec: mujoco.MjSpec) -> bool:
    joint = spec.joint(servo.target)
    at_joint = is_limited(joint.actfrclimited, joint.actfrcrange)
    return at_joint or is_limited(servo.forcelimited, servo.forcerange)


def _largest_effort(actuator: mujoco.MjsActuator) -> float | None:
    """What an actuator can put on its joint, N m or N, if the file bounds that."""
    efforts = []
    if is_limited(actuator.forcelimited, actuator.forcerange):
        efforts.append(np.abs(actuator.forcerange).max())
    is_motor = (
        actuator.gaintype == mujoco.mjtGain.mjGAIN_FIXED
        and actuator.biastype == mujoco.mjtBias.mjBIAS_NONE
    )
    if is_motor and is_limited(actuator.ctrllimited, actuator.ctrlrange):
        efforts.append(np.abs(actuator.ctrlrange).max() * abs(actuator.gainprm[0]))
    return float(min(efforts) * abs(actuator.gear[0])) if efforts else None


def _report_lost_limits(file: ModelFile, replaced: list[mujoco.MjsActuator]) -> None:
    efforts = {actuator.target: _largest_effort(actuator) for actuator in replaced}
    lost = [f"{joint}: {effort:g}" for joint, effort in efforts.items() if effort is not None]
    if lost:
        file.warn(
            f"servos with no torque limit replace actuators that had one ({listed(lost)}). "
            "Give their group under the robot's `actuators` an `effort_limit`."
        )


def _leave_rotor_to_joint(actuator: mujoco.MjsActuator, file: ModelFile) -> None:
    """A servo replaces a motor's controller, and not its inertia or its friction."""
    joint = file.spec.joint(actuator.target)
    gear = abs(actuator.gear[0])
    powers = 2 + np.arange(len(joint.damping))  # The damping is a polynomial in the velocity.
    joint.damping = joint.damping + actuator.damping * gear**powers
    joint.armature += actuator.armature * gear**2
