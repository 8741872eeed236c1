"""Binary glTF 2.0: a chunk of JSON that describes a scene, and a chunk of its arrays.

Lengths are in metres. The coordinates are kept as they are, so what was up in CAD is mostly +y.
"""

import json
import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.errors import FileError
from tenonlab_tasks.assembly.parts.formats.common import (
    DamagedError,
    Names,
    Polygons,
    check_face_count,
    indexed,
)
from tenonlab_tasks.assembly.parts.formats.tree import Node, flatten

_HEADER = struct.Struct("<4sII")  # "glTF", the version, the file's length
_CHUNK = struct.Struct("<I4s")  # its length, its kind
_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES = 4
_STRIP = 5
_FAN = 6
# Without these the shape would be wrong. Other extensions change only its looks.
_NOT_READ = {
    "KHR_draco_mesh_compression": "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
    "EXT_mesh_gpu_instancing": "GPU instancing",
}

_Json = dict[str, Any]


def read(path: Path) -> Polygons:
    """The meshes of the file's scene, each under its node's name and its own."""
    return parse(path.read_bytes(), path, unit="m")


def parse(
    data: bytes, path: Path, unit: str, rename: Callable[[Names], Names] = lambda names: names
) -> Polygons:
    """As `read`, of bytes that were made from `path`. `rename` translates a node's names."""
    try:
        scene = _Scene(*_chunks(data), path)
        return flatten(path, scene.roots(), lambda key: scene.node(key, rename), unit)
    except (DamagedError, FileError):
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise DamagedError(f"its scene does not follow glTF ({str(error)[:80]})") from None


def _chunks(data: bytes) -> tuple[_Json, bytes]:
    if len(data) < _HEADER.size or not data.startswith(b"glTF"):
        raise DamagedError("it has no GLB header")
    _, version, length = _HEADER.unpack_from(data)
    if version != 2:
        raise DamagedError(f"it is glTF {version}, and only glTF 2 is read")
    if len(data) < length:
        raise DamagedError(f"it ends early, with {len(data):,} of {length:,} bytes")
    chunks: dict[bytes, bytes] = {}
    start = _HEADER.size
    while start + _CHUNK.size <= length and len(chunks) < 2:
        size, kind = _CHUNK.unpack_from(data, start)
        start += _CHUNK.size + size
        chunks[kind] = data[start - size : start]
    tree = json.loads(chunks[b"JSON"].rstrip(b"\0"), parse_float=_number)
    return tree, chunks.get(b"BIN\0", b"")


def _number(text: str) -> float:
    """An index or a count may be written as 3.0."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


class _Scene:
    def __init__(self, tree: _Json, arrays: bytes, path: Path) -> None:
        self._tree = tree
        self._arrays = arrays
        self._path = path
        self._mesh = cache(self._read_mesh)  # Instances share one.
        for extension in tree.get("extensionsUsed", []):
            if extension in _NOT_READ:
                raise FileError(f"{path} uses {_NOT_READ[extension]}. Export it without that.")

    def roots(self) -> list[str]:
        scenes = self._tree.get("scenes") or [{}]
        return [str(index) for index in scenes[self._tree.get("scene", 0)].get("nodes", [])]

    def node(self, key: str, rename: Callable[[Names], Names]) -> Node:
        node = self._tree["nodes"][int(key)]
        names = [node.get("name")]
        triangles = None
        if "mesh" in node:
            names.append(self._tree["meshes"][node["mesh"]].get("name"))
            triangles = self._mesh(node["mesh"])
        return Node(
            names=rename(tuple(str(name) for name in names if name)),
            transform=_transform(node),
            triangles=triangles,
            children=[str(index) for index in node.get("children", [])],
        )

    def _read_mesh(self, index: int) -> np.ndarray:
        pieces = [np.empty((0, 3, 3))]
        num_faces = 0
        for primitive in self._tree["meshes"][index]["primitives"]:
            mode = primitive.get("mode", _TRIANGLES)
            if mode not in (_TRIANGLES, _STRIP, _FAN):  # Points and lines: CAD exports its edges.
                continue
            points = self._accessor(primitive["attributes"]["POSITION"], width=3)
            if "indices" in primitive:
                corners = self._accessor(primitive["indices"], width=1)[:, 0].astype(int)
            else:
                corners = np.arange(len(points))
            faces = _faces(corners, mode)
            num_faces += len(faces)
            check_face_count(num_faces, self._path)
            pieces.append(indexed(points, faces).astype(float))
        return np.concatenate(pieces)

    def _accessor(self, index: int, width: int) -> np.ndarray:
        """(count, width) its values. Their rows may lie apart, between those of other accessors."""
        accessor = self._tree["accessors"][index]
        if "sparse" in accessor:
            raise FileError(f"{self._path} uses sparse accessors. Export it without them.")
        view = self._tree["bufferViews"][accessor["bufferView"]]
        if "uri" in self._tree["buffers"][view["buffer"]]:
            raise FileError(
                f"{self._path} does not hold its own arrays. Export it as one self-contained GLB."
            )
        dtype = np.dtype(_DTYPES[accessor["componentType"]])
        values = np.ndarray(
            shape=(accessor["count"], width),
            dtype=dtype,
            buffer=self._arrays,
            offset=view.get("byteOffset", 0) + accessor.get("byteOffset", 0),
            strides=(view.get("byteStride") or width * dtype.itemsize, dtype.itemsize),
        )
        if accessor.get("normalized"):
            return np.maximum(values / np.iinfo(dtype).max, -1.0)
        return values


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    if mode == _TRIANGLES:
        return corners.reshape(-1, 3)
    step = np.arange(len(corners) - 2)
    if mode == _FAN:
        return corners[np.column_stack([0 * step, step + 1, step + 2])]
    is_odd = step % 2  # Every other triangle of a strip runs backwards.
    return corners[np.column_stack([step, step + 1 + is_odd, step + 2 - is_odd])]


def _transform(node: _Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T  # It is stored by columns.
    transform = np.eye(4)
    if "rotation" in node:
        transform[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix()  # Both take xyzw.
    transform[:3, :3] *= node.get("scale", 1.0)
    transform[:3, 3] = node.get("translation", 0.0)
    return transform
