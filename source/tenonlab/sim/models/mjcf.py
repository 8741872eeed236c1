"""From an MJCF file to an `MjSpec`.

MuJoCo opens only UTF-8 files whose names end in `.xml`. So it is given a copy in memory of the file
and of all that it includes. Each copy is named as if it lay beside its original, so that MuJoCo
finds meshes and textures as usual.
"""

import html
import re
from pathlib import Path
from xml.etree.ElementTree import tostring
from xml.sax.saxutils import quoteattr

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.inputs import note_input
from tenonlab.sim.models.xml_file import CDATA, parse_xml, read_xml

_INCLUDE = re.compile(
    CDATA + r"""|<include\b[^>]*?\sfile\s*=\s*(?P<quote>["'])(?P<file>.*?)(?P=quote)""",
    re.DOTALL,
)


def read_mjcf(path: Path) -> mujoco.MjSpec:
    """The model in the file at this absolute path."""
    copies: dict[str, bytes] = {}
    main_copy = _add_copy(copies, [path])
    spec = mujoco.MjSpec.from_file(main_copy, include=copies)
    for asset in (*spec.meshes, *spec.hfields):
        if asset.file:
            note_input(path.parent / spec.meshdir / asset.file)
    for model in parse_xml(path).iterfind("asset/model[@file]"):
        note_input(path.parent / model.attrib["file"])
    return spec


def _add_copy(copies: dict[str, bytes], trail: list[Path]) -> str:
    """Copy the last file of `trail`, with those that it includes, and return the copy's name.

    `trail` is the chain of includes that leads from the main file to this one.
    """

    def include_copy(include: re.Match[str]) -> str:
        if include["cdata"]:
            return include[0]
        included = _find_include(html.unescape(include["file"]), trail)
        copy = _add_copy(copies, [*trail, included])
        return f"<include file={quoteattr(copy)}"

    text = read_xml(trail[-1])
    if "<!ENTITY" in text:  # An XML parser expands these, and MuJoCo does not.
        text = tostring(parse_xml(trail[-1]), encoding="unicode")
    text = _INCLUDE.sub(include_copy, text)
    # Numbered, because MuJoCo confuses files in memory that differ only in their folder.
    name = f"{trail[-1].as_posix()}.{len(copies)}.xml"
    copies[name] = text.encode()
    return name


def _find_include(written: str, trail: list[Path]) -> Path:
    """As in MuJoCo, a name counts from the main file, or else from the file that holds it."""
    name = written.replace("\\", "/")
    path = trail[0].parent / name
    if not path.is_file():
        path = trail[-1].parent / name
    if path.resolve() in [file.resolve() for file in trail]:
        raise FileError(f"{path.resolve()} includes itself. Remove that <include>.")
    return path
