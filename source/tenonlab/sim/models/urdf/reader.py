"""From a URDF's elements to an `MjSpec`."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.sim.models.urdf.inertia import repair_inertias
from tenonlab.sim.models.urdf.meshes import load_meshes

_NUMERIC = frozenset(
    (
        "xyz",
        "rpy",
        "value",
        "size",
        "radius",
        "length",
        "scale",
        "rgba",
        "ixx",
        "ixy",
        "ixz",
        "iyy",
        "iyz",
        "izz",
    )
) | {"lower", "upper", "effort", "velocity", "damping", "friction", "multiplier", "offset"}
_DECIMAL_COMMAS = re.compile(r"\s*([-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s+|$))+")
_READ = ("link", "joint", "material", "mujoco")


def read_urdf(robot: Element, folder: Path) -> tuple[mujoco.MjSpec, list[str]]:
    """The model, and a sentence on each repair. `folder` holds the file."""
    _refuse_xacro(robot)
    robot[:] = [child for child in robot if child.tag in _READ]
    if robot.find("link") is None:
        raise FileError("it has no <link>. Name the URDF of a robot.")
    robot.attrib.setdefault("name", "robot")
    compiler = _child(_child(robot, "mujoco"), "compiler")
    compiler.attrib.update(fusestatic="false", strippath="false")
    if compiler.attrib.setdefault("discardvisual", "false") == "true":
        for link in robot.findall("link"):
            link[:] = [child for child in link if child.tag != "visual"]

    repairs = _repair_numbers(robot)
    meshes, mesh_repairs = load_meshes(robot, folder, compiler.attrib.pop("meshdir", ""))
    repairs += mesh_repairs + repair_inertias(robot) + _repair_limits(robot)
    _drop_repeated_names(robot)
    try:
        spec = mujoco.MjSpec.from_string(tostring(robot, encoding="unicode"))
    except ValueError as error:  # Its line is one of the repaired text, not of the file.
        raise FileError(re.sub(r", line \d+", "", " ".join(str(error).split()))) from None
    for mesh in spec.meshes:
        vertices, faces = meshes[mesh.file]
        mesh.file, mesh.uservert, mesh.userface = "", vertices.ravel(), faces.ravel()
    return spec, repairs


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def _refuse_xacro(robot: Element) -> None:
    macros = any(element.tag.startswith("xacro:") for element in robot.iter())
    if macros or any(
        "${" in value for link in robot.iterfind("link//") for value in link.attrib.values()
    ):
        raise FileError(
            "it is a xacro template. Expand it first: xacro robot.urdf.xacro > robot.urdf"
        )


def _repair_numbers(robot: Element) -> list[str]:
    """CAD exporters follow the user's locale. Spaces part a vector's entries, so `0,1 0 2,5` is not in doubt."""
    count = 0
    for element in robot.iter():
        for name, value in element.items():
            if name in _NUMERIC and "," in value and _DECIMAL_COMMAS.fullmatch(value):
                element.set(name, value.replace(",", "."))
                count += 1
    return [f"read decimal commas as points in {count} attributes"] if count else []


def _repair_limits(robot: Element) -> list[str]:
    """Exporters write 0 and 0 for limits that nobody filled in."""
    freed = []
    for joint in robot.findall("joint"):
        limit = joint.find("limit[@lower][@upper]")
        if limit is not None and float(limit.attrib["lower"]) == float(limit.attrib["upper"]):
            del limit.attrib["lower"], limit.attrib["upper"]
            if joint.get("type") in ("revolute", "prismatic"):
                freed.append(f"'{joint.get('name')}'")
    return [f"left {', '.join(freed)} without limits: the lower equals the upper"] if freed else []


def _drop_repeated_names(robot: Element) -> None:
    """URDF lets shapes share a name, and MuJoCo does not. The first collision shape keeps it."""
    taken = set()
    for shape in (*robot.iterfind("link/collision"), *robot.iterfind("link/visual")):
        if shape.get("name") in taken:
            shape.attrib.pop("name", None)
        taken.add(shape.get("name"))
