"""COLLADA files, as RViz reads them: with their unit and their nodes, and without their `up_axis`.

Most of a robot's files say `Y_UP` only because that is their exporter's default.
"""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

from tenonlab.base.errors import FileError
from tenonlab.sim.models.urdf.attributes import to_number, with_decimal_points
from tenonlab.sim.models.xml_file import read_xml

_SHAPE_SECTIONS = ("library_geometries", "library_nodes", "library_visual_scenes", "scene")
_LOOKS = ("bind_material", "instance_light", "instance_camera", "extra")
_NUMBER_LISTS = ("float_array", "matrix", "translate", "rotate", "scale")


def parse_collada(path: Path) -> Element:
    try:
        return fromstring(read_xml(path))
    except (ParseError, FileError):
        raise FileError("is damaged") from None


def unit_length(document: Element) -> float:
    """The length of the file's unit, m. trimesh only notes it, and takes a bad one for 1."""
    unit = document.find("{*}asset/{*}unit")
    written = "1" if unit is None else unit.get("meter", "1")
    length = to_number(written)
    if not 0 < length < math.inf:
        raise FileError(f'has the unit meter="{written}", which is no length')
    return length


def shapes_only(document: Element) -> bytes:
    """The file without materials, lights and cameras. The document is edited in place.

    Those are where most files have a broken reference. Without them the rest can be read strictly,
    so that a damaged part is an error and not a hole in the shape.
    """
    if document.find(".//{*}instance_controller") is not None:  # trimesh would skip it in silence.
        raise FileError("holds a skinned mesh, which cannot be read")
    document[:] = [section for section in document if _tag(section) in _SHAPE_SECTIONS]
    for element in document.iter():
        element[:] = [child for child in element if _tag(child) not in _LOOKS]
        if _tag(element) in _NUMBER_LISTS and element.text and "," in element.text:
            element.text = " ".join(map(with_decimal_points, element.text.split()))
    return tostring(document)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
