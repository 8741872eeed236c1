"""Reading a model from an MJCF or URDF file. The content tells which it is, whatever the file is called."""

import re
from codecs import BOM_UTF8
from itertools import combinations
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate, read_text
from tenonlab.base.notices import warn_once
from tenonlab.sim.models.urdf import read_urdf

_DECLARATION = re.compile(r"<\?xml\s.*?\?>", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


def read_model(name: str, self_collisions: bool | None = None) -> mujoco.MjSpec:
    """Unless told, a URDF's links pass through each other, because it has no way to exempt those that overlap."""
    path = locate(name).absolute()
    if not path.is_file():
        raise FileError(f"There is no model file {path}. Name an MJCF or URDF file.")
    root = _parse(path)
    try:
        if root.tag == "robot":
            spec, repairs = read_urdf(root, path.parent)
            if repairs:
                warn_once(
                    f"Repaired {path} in memory, leaving the file as it is:"
                    + "".join(f"\n- {r}" for r in repairs)
                )
        elif root.tag == "mujoco":
            spec = _read_mjcf(root, path)
        else:
            raise FileError(
                f"it begins with <{root.tag}>. Name an MJCF (<mujoco>) or a URDF (<robot>) file."
            )
    except ValueError as error:
        raise FileError(f"{path} cannot be used: {str(error).strip()}") from None
    spec.compiler.fusestatic = False  # Terms select bodies such as feet by name.
    if not (root.tag == "mujoco" if self_collisions is None else self_collisions):
        _exclude_self_collisions(spec)
    return spec


def _exclude_self_collisions(spec: mujoco.MjSpec) -> None:
    solid = []
    for index, body in enumerate(spec.bodies):
        if index and any(geom.contype or geom.conaffinity for geom in body.geoms):
            body.name = body.name or f"body{index}"
            solid.append(body.name)
    for first, second in combinations(solid, 2):
        spec.add_exclude(bodyname1=first, bodyname2=second)


def _plain_xml(text: str) -> str:
    """Without the declaration and the comments, where files often break XML's rules. Lines keep their numbers."""
    for pattern in (_COMMENT, _DECLARATION):
        text = pattern.sub(lambda found: "\n" * found[0].count("\n"), text)
    return text.rstrip("\0\x1a")


def _parse(path: Path) -> Element:
    """Parse without namespaces, since many a URDF has Gazebo tags with a prefix that it never declares."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(_plain_xml(read_text(path)), True)
    except expat.ExpatError as error:
        raise FileError(
            f"{path} is not valid XML: {error}. Name an MJCF or URDF file, or mend this one."
        ) from None
    return builder.close()


def _read_mjcf(root: Element, path: Path) -> mujoco.MjSpec:
    if path.suffix == ".xml" and read_text(path).encode() == path.read_bytes().removeprefix(
        BOM_UTF8
    ):
        return mujoco.MjSpec.from_file(str(path))
    # MuJoCo opens only UTF-8, under that suffix. Given text instead, it would not find the file's companions.
    _inline_includes(root, [path])
    for model in root.iterfind("asset/model[@file]"):
        model.set("file", str(path.parent / model.attrib["file"]))
    spec = mujoco.MjSpec.from_string(tostring(root, encoding="unicode"))
    spec.modelfiledir = f"{path.parent.as_posix()}/"
    return spec


def _inline_includes(parent: Element, files: list[Path]) -> None:
    """`files` leads from the main file to the one that holds `parent`. A name counts from the first, else the last."""
    children = []
    for child in parent:
        if child.tag != "include":
            _inline_includes(child, files)
            children.append(child)
            continue
        near, far = (
            (file.parent / child.get("file", "")).resolve() for file in (files[0], files[-1])
        )
        if (path := near if near.is_file() else far) in files:
            raise FileError(f"{path} includes itself. Remove that <include>.")
        _inline_includes(included := _parse(path), [*files, path])
        children += included
    parent[:] = children
