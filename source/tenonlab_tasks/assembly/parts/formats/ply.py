"""PLY, as text or binary.

The header declares elements, such as `vertex` and `face`, each with a count and some properties. A
property is one number, or a list that starts with its length. The body holds their values in turn.
"""

import io
import re
from pathlib import Path
from typing import Literal

import numpy as np

from tenonlab_tasks.assembly.parts.formats.common import (
    MAX_BYTES,
    DamagedError,
    Polygons,
    check_face_count,
    parse_numbers,
    plain_text,
    split_numbers,
)

_BINARY_FORMAT = re.compile(rb"^format +binary_(little|big)_endian", re.MULTILINE)
_END_OF_BINARY_HEADER = re.compile(rb"end_header *(?:\r\n|\n|\r)")
# An element's name, its count, and all that follows up to the next element.
_ELEMENT = re.compile(r"^ *element +(\S+) +(\d+)((?:.*\n(?! *element))*.*)", re.MULTILINE)
_PROPERTY = re.compile(r"^ *property +(.*)", re.MULTILINE)
_NUMPY_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}

_Element = dict[str, np.ndarray | list[np.ndarray]]  # each property's values, one for each item


class _Body:
    """The numbers after the header. Text is turned into doubles, so that one reader serves both."""

    def __init__(self, data: bytes, byte_order: Literal["<", ">"] | None) -> None:
        self._stream = io.BytesIO(data)
        self._byte_order = byte_order  # None for text

    def dtype(self, declared_type: str) -> np.dtype:
        if self._byte_order is None:
            return np.dtype(float)
        numpy_type = _NUMPY_TYPES.get(declared_type, declared_type)
        return np.dtype(numpy_type).newbyteorder(self._byte_order)

    def take(self, dtype: np.dtype, count: float) -> np.ndarray:
        """The next values. A damaged list may give any count, even NaN."""
        if 0 <= count <= MAX_BYTES:
            data = self._stream.read(int(count) * dtype.itemsize)
            if len(data) >= count * dtype.itemsize:
                return np.frombuffer(data, dtype)
        raise DamagedError("it ends early")


def read(path: Path) -> Polygons:
    """The file's `vertex` and `face` elements."""
    data = path.read_bytes()
    binary_format = _BINARY_FORMAT.search(data[:10_000])
    if binary_format:
        raw_header, *rest = _END_OF_BINARY_HEADER.split(data, maxsplit=1)
        header = raw_header.decode("latin-1").lower()
        _check_header(header, has_end=bool(rest))
        body = _Body(rest[0], "<" if binary_format[1] == b"little" else ">")
        ends_abruptly = False
    else:
        header, end, text = plain_text(path).partition("end_header")
        _check_header(header, has_end=bool(end))
        body = _Body(parse_numbers(split_numbers(text), float).tobytes(), byte_order=None)
        ends_abruptly = not text[-1:].isspace()

    try:
        elements = _read_elements(header, body, path)
        faces = _faces(elements)
        corners = np.concatenate([[], *faces]).astype(np.int64)
        sizes = np.array([len(face) for face in faces], int)
        vertices = np.column_stack([elements["vertex"][axis] for axis in "xyz"]).astype(float)
    except (KeyError, TypeError, IndexError) as error:
        raise DamagedError(
            f"its PLY header does not describe vertices and faces ({error})"
        ) from None
    return Polygons(vertices, corners, sizes, ends_abruptly)


def _check_header(header: str, has_end: bool) -> None:
    if not has_end or not header.lstrip().startswith("ply"):
        raise DamagedError("it has no PLY header")


def _faces(elements: dict[str, _Element]) -> np.ndarray | list[np.ndarray]:
    face = elements.get("face")
    if not face:
        return []
    if "vertex_indices" in face:
        return face["vertex_indices"]
    return face["vertex_index"]


def _read_elements(header: str, body: _Body, path: Path) -> dict[str, _Element]:
    elements = {}
    for name, count, declarations in _ELEMENT.findall(header):
        if name == "face":
            check_face_count(int(count), path)
        # "float x" has one type. "list uchar int vertex_indices" has the length's and the items'.
        properties = {}
        for declaration in _PROPERTY.findall(declarations):
            words = declaration.split()
            properties[words[-1]] = [body.dtype(word) for word in words[:-1] if word != "list"]
        elements[name] = _read_element(body, int(count), properties)
    return elements


def _read_element(body: _Body, count: int, properties: dict[str, list[np.dtype]]) -> _Element:
    if not properties:
        return {}
    if all(len(types) == 1 for types in properties.values()):
        # Without lists, every item has one size, and all are read at once.
        item = np.dtype([(name, types[0]) for name, types in properties.items()])
        table = body.take(item, count)
        return {name: table[name] for name in properties}

    values: dict[str, list[np.ndarray]] = {name: [] for name in properties}
    for _ in range(count):
        for name, types in properties.items():
            first = body.take(types[0], 1)
            is_list = len(types) > 1
            values[name].append(body.take(types[1], first.item()) if is_list else first[0])
    return dict(values)
