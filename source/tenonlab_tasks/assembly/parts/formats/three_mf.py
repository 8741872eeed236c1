"""3MF: a zip archive of XML models. Its build places objects, each a mesh or a list of components.

With the production extension, which slicers use, an object may lie in another model of the archive.
"""

import zipfile
import zlib
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab_tasks.assembly.parts.formats.common import (
    MAX_BYTES,
    DamagedError,
    Polygons,
    check_face_count,
    indexed,
    parse_numbers,
    split_numbers,
)
from tenonlab_tasks.assembly.parts.formats.tree import Node, flatten

# The short name and the metres of each unit.
_UNITS = {
    "micron": ("µm", 1e-6),
    "millimeter": ("mm", 0.001),
    "centimeter": ("cm", 0.01),
    "inch": ("in", 0.0254),
    "foot": ("ft", 0.3048),
    "meter": ("m", 1.0),
}
_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_NO_PART = ("support", "solidsupport", "other")  # types of object that only serve a printer


def read(path: Path) -> Polygons:
    """The meshes that the file's build places, each under its object's name."""
    try:
        with zipfile.ZipFile(path) as archive:
            package = _Package(archive, path)
            root = package.root_model()
            unit, _ = _unit_of(package.model(root))
            return flatten(path, package.build(root), package.node, unit)
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, RuntimeError) as error:
        raise DamagedError(f"it cannot be unzipped, as a 3MF file must ({error})") from None


class _Package:
    """The key of an object is `MODEL#ID`, and that of an item or a component is its number."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive = archive
        self._path = path
        self._members = {_member(info.filename): info for info in archive.infolist()}
        self._num_bytes = 0
        self._models: dict[str, Element] = {}
        self._objects: dict[str, Element] = {}
        self._nodes: dict[str, Node] = {}

    def root_model(self) -> str:
        for relation in self._xml("_rels/.rels"):
            if relation.get("Type", "").endswith("/3dmodel"):
                return _member(relation.get("Target", ""))
        raise DamagedError("it holds no 3D model")

    def model(self, member: str) -> Element:
        if member not in self._models:
            self._models[member] = self._xml(member)
            for element in self._models[member].iterfind("{*}resources/{*}object"):
                self._objects[f"{member}#{element.get('id', '').strip()}"] = element
        return self._models[member]

    def build(self, member: str) -> list[str]:
        items = self.model(member).findall("{*}build/{*}item")
        return [self._add_placement(item, member) for item in items]

    def node(self, key: str) -> Node:
        if key not in self._nodes:
            self._nodes[key] = self._read_object(key)
        return self._nodes[key]

    def _add_placement(self, element: Element, member: str) -> str:
        """An item of the build, or a component of an object."""
        _, metres = _unit_of(self.model(member))
        target = f"{_member(element.get(_PATH, member))}#{element.get('objectid', '').strip()}"
        key = str(len(self._nodes))
        self._nodes[key] = Node(transform=_transform(element, metres), children=[target])
        return key

    def _read_object(self, key: str) -> Node:
        member, _, number = key.rpartition("#")
        _, metres = _unit_of(self.model(member))
        element = self._objects.get(key)
        if element is None:
            raise DamagedError(f"it places an object '{number[:20]}' that it does not hold")
        if element.get("type") in _NO_PART:
            return Node()
        mesh = element.find("{*}mesh")
        components = element.findall("{*}components/{*}component")
        if (mesh is None and not components) or element.find("*/{*}beamlattice") is not None:
            raise FileError(
                f"{self._path} holds a lattice, a Boolean operation or another object that is no "
                "mesh. Export it as plain triangles."
            )
        return Node(
            names=(element.get("name", ""), element.get("partnumber", "")),
            triangles=None if mesh is None else _triangles(mesh) * metres,
            children=[self._add_placement(component, member) for component in components],
        )

    def _xml(self, member: str) -> Element:
        if member not in self._members:
            raise DamagedError(f"it lacks {member[:60]}")
        self._num_bytes += self._members[member].file_size
        if self._num_bytes > MAX_BYTES:
            raise FileError(
                f"{self._path} unzips to over the limit of {MAX_BYTES // 10**6} MB. "
                "Export it with coarser triangles."
            )
        data = self._archive.read(self._members[member])
        check_face_count(data.count(b"<triangle "), self._path)
        try:
            return ElementTree.fromstring(data)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise DamagedError(f"{member[:60]} in it is not valid XML ({error})") from None


def _member(name: str) -> str:
    """One spelling for each file of the archive, whose names are URIs that ignore case."""
    return unquote(name).replace("\\", "/").lstrip("/").lower()


def _unit_of(model: Element) -> tuple[str, float]:
    unit = model.get("unit", "millimeter").strip().lower()
    if unit not in _UNITS:
        raise DamagedError(f"its unit '{unit[:20]}' is none of {', '.join(_UNITS)}")
    return _UNITS[unit]


def _triangles(mesh: Element) -> np.ndarray:
    points = _table(mesh.findall("{*}vertices/{*}vertex"), ("x", "y", "z"), float)
    faces = _table(mesh.findall("{*}triangles/{*}triangle"), ("v1", "v2", "v3"), np.int64)
    return indexed(points, faces)


def _table(rows: list[Element], columns: tuple[str, str, str], dtype: type) -> np.ndarray:
    words = [row.get(column, "").replace(",", ".") for row in rows for column in columns]
    return parse_numbers(words, dtype).reshape(-1, 3)


def _transform(element: Element, metres: float) -> np.ndarray:
    """3MF multiplies rows from the right, so its four rows are the columns here."""
    numbers = parse_numbers(split_numbers(element.get("transform", "")), float)
    transform = np.eye(4)
    if len(numbers) == 12:
        transform[:3] = numbers.reshape(4, 3).T
        transform[:3, 3] *= metres
    elif len(numbers):
        raise DamagedError("a transform does not have twelve numbers")
    return transform
