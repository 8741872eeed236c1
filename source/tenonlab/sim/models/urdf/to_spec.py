"""From a URDF's elements to an `MjSpec`, through MuJoCo's own reader."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.sim.models.urdf.attributes import (
    convert_quaternions,
    drop_repeated_names,
    refuse_geometry_that_is_not_finite,
    repair_numbers,
)
from tenonlab.sim.models.urdf.ignored import name_ignored
from tenonlab.sim.models.urdf.inertia import repair_inertias
from tenonlab.sim.models.urdf.joints import Joints
from tenonlab.sim.models.urdf.meshes import load_meshes
from tenonlab.sim.models.urdf.simulator_tags import SimulatorTags
from tenonlab.sim.models.urdf.tree import repair_tree

_TAGS_THAT_MUJOCO_READS = ("link", "joint", "material", "mujoco")


def read_urdf(
    robot: Element, folder: Path, collides: bool = True
) -> tuple[mujoco.MjSpec, list[str]]:
    """Repair a URDF and read it.

    Args:
        robot: The file's root element, which is edited in place.
        folder: The folder of the file, around which its meshes are sought.
        collides: Whether its collision meshes are needed.

    Returns:
        The model, and a sentence on each repair and on each kind of thing that it lacks.
    """
    _refuse_xacro(robot)
    if robot.find("link") is None:
        raise FileError("it has no <link>. Name the URDF of a robot.")
    robot.attrib.setdefault("name", "robot")

    compiler = _find_or_add(_find_or_add(robot, "mujoco"), "compiler")
    compiler.set("fusestatic", "false")
    compiler.set("strippath", "false")
    compiler.attrib.setdefault("discardvisual", "false")
    if compiler.get("discardvisual") == "true":
        for link in robot.findall("link"):
            link[:] = [child for child in link if child.tag != "visual"]
    mesh_folder = compiler.attrib.pop("meshdir", "")

    repairs = repair_numbers(robot)
    refuse_geometry_that_is_not_finite(robot)
    convert_quaternions(robot)
    repairs += repair_tree(robot)
    tags = SimulatorTags(robot)
    ignored = name_ignored(robot, tags.honoured)  # Before any repair removes an element.
    meshes, mesh_repairs = load_meshes(robot, folder, mesh_folder, collides)
    repairs += mesh_repairs
    repairs += repair_inertias(robot)
    joints = Joints(robot)
    drop_repeated_names(robot)

    spec = _read_with_mujoco(robot)
    joints.complete(spec)
    tags.complete(spec)
    colliding = {geom.meshname for geom in spec.geoms if geom.contype}
    for mesh in spec.meshes:
        if mesh.name not in colliding:  # It weighs nothing, so it need not enclose a volume.
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        loaded = meshes[mesh.file]
        mesh.file = ""
        mesh.uservert = loaded.vertices.ravel()
        mesh.userface = loaded.faces.ravel()
    return spec, repairs + tags.sentences() + joints.sentences() + ignored


def _read_with_mujoco(robot: Element) -> mujoco.MjSpec:
    robot[:] = [child for child in robot if child.tag in _TAGS_THAT_MUJOCO_READS]
    try:
        return mujoco.MjSpec.from_string(tostring(robot, encoding="unicode"))
    except ValueError as error:
        message = " ".join(str(error).split())
        # The line that MuJoCo names is one of the repaired text, not of the file.
        raise FileError(re.sub(r", line \d+", "", message)) from None


def _find_or_add(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def _refuse_xacro(robot: Element) -> None:
    has_macros = any(element.tag.startswith("xacro:") for element in robot.iter())
    has_variables = any(_holds_variable(element) for element in robot.iterfind("link//"))
    if has_macros or has_variables:
        raise FileError(
            "it is a xacro template. Expand it first: xacro robot.urdf.xacro > robot.urdf"
        )


def _holds_variable(element: Element) -> bool:
    return any("${" in value for value in element.attrib.values())
