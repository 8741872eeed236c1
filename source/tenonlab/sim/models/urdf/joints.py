"""Making a URDF's joints mean to MuJoCo what they mean in URDF."""

import math
from collections import defaultdict
from xml.etree.ElementTree import Element

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.sim.models.urdf.attributes import listed, to_number

_ONE_AXIS = ("revolute", "continuous", "prismatic")
_LOCK_PLAY = 1e-4  # rad or m to each side, since MuJoCo takes no range of width 0
# MuJoCo's default, 0.9 to 0.95, lets a light finger give way by centimetres in a firm grasp.
_RIGID_IMPEDANCE = 0.999

_BLANK = "left {} without limits: lower and upper are both 0 or missing, as an exporter leaves them"
_HALF_STATED = "took 0 for the missing lower or upper limit of {}, as URDF 1.0 does"
_LOCKED = "locked {}: the lower limit equals the upper"
_ENDLESS = "ignored lower and upper of {}: a continuous or floating joint has no limits"
_PLANAR = "applied lower and upper to both slides of the planar {}, and not to the turn"
_CONE = "ignored the lower limit of the spherical {}: upper is the largest angle in any direction"
_NO_EFFORT = (
    "left {} without an effort limit: the effort is not positive. "
    "The robot's key `actuators.GROUP.effort_limit` sets one"
)
_VELOCITY = (
    "ignored the velocity limit of {}: a joint may move faster. To set one, add "
    "tenonlab.sim.motor_limits.MotorLimits with its `speed` to `task.scene.components`"
)
_NO_LEADER = (
    "ignored the <mimic> of {}: it needs two different revolute, continuous or prismatic joints"
)


class Joints:
    """Edits the `<joint>` elements for MuJoCo's reader, and adds what that reader leaves out."""

    def __init__(self, robot: Element) -> None:
        self._names_by_sentence: dict[str, list[str]] = defaultdict(list)
        self._locks: dict[str, float] = {}  # Positions, by joint.
        self._planar: list[str] = []
        self._types = {joint.get("name"): joint.get("type") for joint in robot.findall("joint")}
        for joint in robot.findall("joint"):
            self._repair_mimic(joint)
            _check_axis(joint)
            if joint.get("type") == "fixed":
                continue  # Exporters give these limits and dynamics too, which can have no effect.
            _check_dynamics(joint)
            self._repair_range(joint)
            self._repair_effort(joint)
            if 0 < to_number(_text(joint, "limit", "velocity")) < math.inf:
                self._note(_VELOCITY, joint)

    def sentences(self) -> list[str]:
        """One sentence on each kind of change, however many joints it concerns."""
        return [text.format(listed(names)) for text, names in self._names_by_sentence.items()]

    def complete(self, spec: mujoco.MjSpec) -> None:
        """Add the locks, and the limits that MuJoCo gives to only one axis of a planar joint."""
        for name in self._planar:
            first = spec.joint(f"{name}_TX")
            second = spec.joint(f"{name}_TY")
            second.limited = first.limited
            second.range = first.range
            second.actfrcrange = first.actfrcrange
            spec.joint(f"{name}_RZ").actfrcrange = first.actfrcrange
        for name, position in self._locks.items():
            lock = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=name)
            lock.objtype = mujoco.mjtObj.mjOBJ_JOINT
            lock.data[:5] = [position, 0, 0, 0, 0]
        for equality in spec.equalities:  # The locks, and one for each <mimic>.
            equality.solimp[:2] = _RIGID_IMPEDANCE

    def _note(self, sentence: str, joint: Element) -> None:
        self._names_by_sentence[sentence].append(joint.get("name", ""))

    def _repair_range(self, joint: Element) -> None:
        kind = joint.get("type")
        stated = [_number(joint, "limit", end) for end in ("lower", "upper")]
        lower = stated[0] or 0.0
        upper = stated[1] or 0.0
        _write_limit(joint, lower=None, upper=None)
        if kind == "planar":
            self._planar.append(joint.get("name", ""))

        if lower == -math.inf and upper == math.inf:
            return
        if lower == upper == 0:
            if kind in ("revolute", "prismatic"):
                self._note(_BLANK, joint)
            return
        if kind in ("continuous", "floating"):
            self._note(_ENDLESS, joint)
            return
        if lower > upper:
            cure = "State both, the smaller as lower, or remove both for a joint without limits."
            _refuse(joint, f"has the lower limit {lower:g} above its upper, {upper:g}. {cure}")
            return

        if kind == "spherical":
            if lower not in (0, -upper):
                self._note(_CONE, joint)
            lower = 0.0
        elif None in stated:
            self._note(_HALF_STATED, joint)
        if kind == "planar":
            self._note(_PLANAR, joint)
        if lower == upper and kind in _ONE_AXIS:
            self._note(_LOCKED, joint)
            self._locks[joint.get("name", "")] = lower
        if lower == upper:
            lower -= _LOCK_PLAY
            upper += _LOCK_PLAY
        _write_limit(joint, lower=lower, upper=upper)

    def _repair_effort(self, joint: Element) -> None:
        """MuJoCo drops the sign of the -1 by which SDF's exporters mean that there is no limit."""
        effort = _number(joint, "limit", "effort")
        if effort is not None and 0 < effort < math.inf:
            return
        _write_limit(joint, effort=None)
        if effort is not None and effort <= 0:
            self._note(_NO_EFFORT, joint)

    def _repair_mimic(self, joint: Element) -> None:
        for mimic in joint.findall("mimic"):
            leader = mimic.get("joint")
            can_follow = joint.get("type") in _ONE_AXIS and self._types.get(leader) in _ONE_AXIS
            if can_follow and leader != joint.get("name"):
                _number(joint, "mimic", "multiplier")
                _number(joint, "mimic", "offset")
            else:
                joint.remove(mimic)
                self._note(_NO_LEADER, joint)


def _check_axis(joint: Element) -> None:
    if joint.get("type") not in (*_ONE_AXIS, "planar"):
        joint[:] = [child for child in joint if child.tag != "axis"]  # It has no use, and may be 0.
    elif [to_number(entry) for entry in _text(joint, "axis", "xyz").split()] == [0, 0, 0]:
        raise FileError(
            f"joint '{joint.get('name')}' has the axis 0 0 0. "
            "Give it a direction, or make the joint fixed."
        )


def _check_dynamics(joint: Element) -> None:
    for attribute in ("damping", "friction"):
        value = _number(joint, "dynamics", attribute) or 0.0
        if not 0 <= value < math.inf:
            _refuse(joint, f"has the {attribute} {value:g}. Give it a finite one of 0 or more.")


def _text(joint: Element, tag: str, attribute: str) -> str:
    element = joint.find(tag)
    return "" if element is None else element.get(attribute, "").strip()


def _number(joint: Element, tag: str, attribute: str) -> float | None:
    """An attribute of one of the joint's elements, or None if it is missing or empty."""
    text = _text(joint, tag, attribute)
    value = to_number(text)
    if not math.isnan(value):
        return value
    if text:
        _refuse(joint, f'has <{tag} {attribute}="{text}">. Give it a number.')
    return None


def _write_limit(joint: Element, **values: float | None) -> None:
    """Set attributes of the joint's `<limit>`. None removes one."""
    for limit in joint.findall("limit"):
        for attribute, value in values.items():
            if value is None:
                limit.attrib.pop(attribute, None)
            else:
                limit.set(attribute, repr(value))


def _refuse(joint: Element, problem: str) -> None:
    refuse_unless_stored(FileError(f"joint '{joint.get('name')}' {problem}"))
