"""The numbers and names in a URDF's attributes, as CAD exporters write them.

Each `repair_*` edits the elements in place, and returns a sentence on what it changed, if anything.
"""

import math
import re
import warnings
from xml.etree.ElementTree import Element

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.origin import refuse_unless_stored

_GEOMETRY = {"xyz", "rpy", "quat_xyzw", "size", "radius", "length", "scale", "rgba"}
_INERTIA = {"value", "ixx", "ixy", "ixz", "iyy", "iyz", "izz"}
_JOINT = {"lower", "upper", "effort", "velocity", "damping", "friction", "multiplier", "offset"}
_NUMERIC_ATTRIBUTES = _GEOMETRY | _INERTIA | _JOINT

_NUMBERS_WITH_DECIMAL_COMMAS = re.compile(r"\s*([-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s+|$))+")
_NOT_FINITE = re.compile(r"\b(nan|inf|infinity)\b", re.IGNORECASE)
_MAX_LISTED = 3


def listed(names: list[str]) -> str:
    """The first few names and a count of the rest, so that a large robot's warning stays short."""
    first = ", ".join(f"'{name}'" for name in names[:_MAX_LISTED])
    if len(names) <= _MAX_LISTED:
        return first
    return f"{first} and {len(names) - _MAX_LISTED} more"


def to_number(text: str) -> float:
    """The number that a text holds, or else NaN."""
    try:
        return float(with_decimal_points(text))
    except ValueError:
        return math.nan


def with_decimal_points(text: str) -> str:
    """Read decimal commas, which an exporter takes from its user's locale, as points.

    Spaces separate the entries of a vector, so `0,1 0 2,5` is not in doubt.
    """
    if "," in text and _NUMBERS_WITH_DECIMAL_COMMAS.fullmatch(text):
        return text.replace(",", ".")
    return text


def repair_numbers(robot: Element) -> list[str]:
    count = 0
    for element in robot.iter():
        for name, value in element.items():
            if name in _NUMERIC_ATTRIBUTES and with_decimal_points(value) != value:
                element.set(name, with_decimal_points(value))
                count += 1
    if not count:
        return []
    return [f"read decimal commas as points in {count} attributes"]


def refuse_geometry_that_is_not_finite(robot: Element) -> None:
    """MuJoCo takes NaN for a value that was left out, and would put a default in its place."""
    for owner in robot.findall("link") + robot.findall("joint"):
        for element in owner.iter():
            for name, value in element.items():
                if name in _GEOMETRY and _NOT_FINITE.search(value):
                    refuse_unless_stored(
                        FileError(
                            f"{owner.tag} '{owner.get('name')}' has <{element.tag} "
                            f'{name}="{value}">. Give it finite numbers.'
                        )
                    )


def convert_quaternions(robot: Element) -> None:
    """Write the `quat_xyzw` of URDF 1.1 as `rpy`, which is all that MuJoCo reads."""
    for owner in robot.findall("link") + robot.findall("joint"):
        for origin in owner.iterfind(".//origin[@quat_xyzw]"):
            place = f"{owner.tag} '{owner.get('name')}' has an <origin>"
            if "rpy" in origin.attrib:
                problem = f"{place} with both rpy and quat_xyzw. Remove one."
                refuse_unless_stored(FileError(problem))
                continue
            xyzw = np.array([to_number(entry) for entry in origin.attrib.pop("quat_xyzw").split()])
            if len(xyzw) != 4 or not 0 < np.linalg.norm(xyzw) < math.inf:
                problem = f"{place} whose quat_xyzw is no rotation. Give it 4 numbers, not all 0."
                refuse_unless_stored(FileError(problem))
                continue
            origin.set("rpy", " ".join(map(repr, _roll_pitch_yaw(xyzw))))


def drop_repeated_names(robot: Element) -> None:
    """URDF lets shapes share a name, and MuJoCo does not. The first collision shape keeps it."""
    taken = set()
    for shape in robot.findall("link/collision") + robot.findall("link/visual"):
        name = shape.get("name")
        if name in taken:
            shape.attrib.pop("name", None)
        taken.add(name)


def _roll_pitch_yaw(xyzw: np.ndarray) -> list[float]:
    from scipy.spatial.transform import Rotation  # Slow to import, and few files need it.

    # At a pitch of 90 degrees SciPy warns that the angles are not unique. Any of them will do.
    with warnings.catch_warnings(action="ignore"):
        return Rotation.from_quat(xyzw).as_euler("xyz").tolist()
