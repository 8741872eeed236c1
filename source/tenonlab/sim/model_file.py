"""Reading a model from an MJCF or URDF file. The content tells which it is, whatever the file is called."""

import logging
import re
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import quoteattr, unescape

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate, read_text
from tenonlab.sim.urdf import read_urdf

_DECLARATION = re.compile(r"<\?xml\s.*?\?>", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_INCLUDE = re.compile(r"""(<include\s+file\s*=\s*)(["'])(.*?)\2""")


def read_model(name: str) -> mujoco.MjSpec:
    path = locate(name).absolute()
    if not path.is_file():
        raise FileError(f"There is no model file {path}. Name an MJCF or URDF file.")
    text = _plain_xml(read_text(path))
    root = _parse(text, path)
    try:
        if root.tag == "robot":
            spec, repairs = read_urdf(root, path.parent)
            if repairs:
                notify(f"Repaired {path} in memory, leaving the file as it is:" + "".join(f"\n- {r}" for r in repairs))
        elif root.tag == "mujoco":
            spec = _read_mjcf(text, path)
        else:
            raise FileError(f"it begins with <{root.tag}>. Name an MJCF (<mujoco>) or a URDF (<robot>) file.")
    except ValueError as error:
        raise FileError(f"{path} cannot be used: {str(error).strip()}") from None
    spec.compiler.fusestatic = False  # Terms select bodies such as feet by name.
    return spec


@cache
def notify(message: str) -> None:
    """Tell the user of a change to a model once, though a run builds its env several times."""
    logging.getLogger("tenonlab").warning(message)


def _plain_xml(text: str) -> str:
    """Without the declaration and the comments, where robot files commonly break XML's rules. Lines keep their numbers."""
    for pattern in (_COMMENT, _DECLARATION):
        text = pattern.sub(lambda found: "\n" * found[0].count("\n"), text)
    return text.rstrip("\0\x1a")


def _parse(text: str, path: Path) -> Element:
    """Parse without namespaces, since many a URDF has Gazebo tags with a prefix that it never declares."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise FileError(f"{path} is not valid XML: {error}. Name an MJCF or URDF file, or mend this one.") from None
    return builder.close()


def _read_mjcf(text: str, path: Path) -> mujoco.MjSpec:
    if path.suffix == ".xml" and b"\0" not in path.read_bytes() and path.read_bytes().isascii():
        return mujoco.MjSpec.from_file(str(path))
    # MuJoCo opens only UTF-8, under that suffix. Given text, it must be told where the file's companions lie.
    text = _INCLUDE.sub(lambda found: found[1] + quoteattr(str(path.parent / unescape(found[3]))), text)
    spec = mujoco.MjSpec.from_string(text)
    spec.modelfiledir = f"{path.parent.as_posix()}/"
    return spec
