"""Repairing the numbers, limits and names that CAD exporters write into a URDF.

Each `repair_*` edits the elements in place, and returns a sentence on what it changed, if anything.
"""

import re
from xml.etree.ElementTree import Element

_GEOMETRY = {"xyz", "rpy", "size", "radius", "length", "scale", "rgba"}
_INERTIA = {"value", "ixx", "ixy", "ixz", "iyy", "iyz", "izz"}
_JOINT = {"lower", "upper", "effort", "velocity", "damping", "friction", "multiplier", "offset"}
_NUMERIC_ATTRIBUTES = _GEOMETRY | _INERTIA | _JOINT

_NUMBERS_WITH_DECIMAL_COMMAS = re.compile(r"\s*([-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s+|$))+")


def repair_numbers(robot: Element) -> list[str]:
    """Read decimal commas, which an exporter takes from its user's locale, as points.

    Spaces separate the entries of a vector, so `0,1 0 2,5` is not in doubt.
    """
    count = 0
    for element in robot.iter():
        for name, value in element.items():
            if name not in _NUMERIC_ATTRIBUTES or "," not in value:
                continue
            if _NUMBERS_WITH_DECIMAL_COMMAS.fullmatch(value):
                element.set(name, value.replace(",", "."))
                count += 1
    if not count:
        return []
    return [f"read decimal commas as points in {count} attributes"]


def repair_limits(robot: Element) -> list[str]:
    """Remove limits that leave no range. Exporters write 0 and 0 where nobody filled them in."""
    freed = []
    for joint in robot.findall("joint"):
        limit = joint.find("limit[@lower][@upper]")
        if limit is None or float(limit.attrib["lower"]) != float(limit.attrib["upper"]):
            continue
        del limit.attrib["lower"]
        del limit.attrib["upper"]
        if joint.get("type") in ("revolute", "prismatic"):
            freed.append(f"'{joint.get('name')}'")
    if not freed:
        return []
    return [f"left {', '.join(freed)} without limits: the lower equals the upper"]


def drop_repeated_names(robot: Element) -> None:
    """URDF lets shapes share a name, and MuJoCo does not. The first collision shape keeps it."""
    taken = set()
    for shape in robot.findall("link/collision") + robot.findall("link/visual"):
        name = shape.get("name")
        if name in taken:
            shape.attrib.pop("name", None)
        taken.add(name)
