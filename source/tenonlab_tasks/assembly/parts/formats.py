"""OBJ, STL and PLY files as vertices and polygons. Materials, normals and colours are never read.

General loaders fan concave polygons, which covers a socket's hole, and return what they could read of a file that was
cut short. These readers keep each polygon whole and refuse such a file.
"""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text

MOST_BYTES = 200_000_000
MOST_FACES = 500_000

_CUT_SHORT = "it ends early"
_STL_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_PLY_TYPES = {
    "char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16",
    "int": "int32", "uint": "uint32", "float": "float32", "double": "float64",
}  # fmt: skip


class _DamagedError(ValueError):
    """What is wrong with the file, as a clause."""


@dataclass(frozen=True, eq=False)
class Polygons:
    vertices: np.ndarray  # (V, 3)
    corners: np.ndarray  # indices of vertices, one polygon after another
    sizes: np.ndarray  # corners of each polygon
    ends_abruptly: bool = False  # The text stops within a line, or lists many vertices that no face uses.


def read(path: Path) -> Polygons:
    """Read a mesh file, or raise a FileError that says what is wrong with it."""
    try:
        if path.suffix.lower() not in _READERS:
            raise FileError(
                f"{path} is not an OBJ, STL or PLY file. Export the part as one of these."
            )
        if path.stat().st_size > MOST_BYTES:
            raise FileError(
                f"{path} is over the limit of {MOST_BYTES // 10**6} MB. Export it with coarser triangles."
            )
        with path.open("rb") as file:
            start = file.read(40)
        if start.startswith(b"version https://git-lfs"):
            raise FileError(
                f"{path} is a Git LFS pointer, not a mesh. Run `git lfs pull` in its repository."
            )
        if not start:
            raise _DamagedError("it is empty")
        with np.errstate(all="ignore"):  # What is not finite is refused below.
            return _checked(_READERS[path.suffix.lower()](path), path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except _DamagedError as error:
        raise FileError(f"{path} is not a whole mesh: {error}. Export or copy it again.") from None


def _checked(mesh: Polygons, path: Path) -> Polygons:
    _check_count(int((mesh.sizes - 2).sum()), path)
    if not len(mesh.sizes):
        raise _DamagedError("it has no faces")
    if mesh.sizes.min() < 3:
        raise _DamagedError(f"face {mesh.sizes.argmin() + 1} has fewer than three corners")
    if mesh.corners.min() < 0 or mesh.corners.max() >= len(mesh.vertices):
        raise _DamagedError(f"a face uses a vertex that is not among its {len(mesh.vertices)}")
    if not np.isfinite(mesh.vertices).all():
        raise _DamagedError(
            f"vertex {np.isfinite(mesh.vertices).all(axis=1).argmin() + 1} is not finite"
        )
    return mesh


def _check_count(faces: int, path: Path) -> None:
    if faces > MOST_FACES:
        raise FileError(
            f"{path} has {faces:,} faces, over the limit of {MOST_FACES:,}. "
            "Export it with coarser triangles: a deviation of 0.02 mm is fine enough."
        )


def _numbers(words: list[str], dtype: type) -> np.ndarray:
    try:
        return np.array(words, dtype=dtype)
    except (ValueError, OverflowError) as error:
        raise _DamagedError(f"a number cannot be read ({str(error)[:80]})") from None


def _points(rows: list[str]) -> np.ndarray:
    """The first three numbers of each row."""
    # Exporters that follow the system's locale write a decimal comma. No format here separates numbers by commas.
    words = [word for row in rows for word in row.replace(",", ".").split()[:3]]
    if len(words) != 3 * len(rows):
        short = next(row for row in rows if len(row.split()) < 3)
        raise _DamagedError(f"the vertex '{short.strip()[:60]}' does not have three numbers")
    return _numbers(words, float).reshape(-1, 3)


def _text(path: Path) -> str:
    """The file's text in lower case, with plain line ends and blanks."""
    text = read_text(path).lower().replace("\r\n", "\n")
    for odd, plain in (("\r", "\n"), ("\t", " "), ("\xa0", " "), ("\ufeff", ""), ("\x1a", "")):
        text = text.replace(odd, plain)
    return text


def _obj(path: Path) -> Polygons:
    text = re.sub(r"\\ *\n+", " ", re.sub(r"#.*", "", _text(path)))
    _check_count(text.count("\nf "), path)
    points: list[str] = []
    words: list[str] = []
    sizes, known = [], []
    for kind, rest in re.findall(r"^ *([vf])(?: (.*)|$)", text, re.MULTILINE):
        if kind == "v":
            points.append(rest)
        else:
            words += (face := rest.split())
            sizes.append(len(face))
            known.append(len(points))
    indices = _numbers([word.partition("/")[0] for word in words], np.int64)
    # An index counts from 1, or back from the latest vertex.
    corners = np.where(indices < 0, indices + np.repeat(np.array(known, int), sizes), indices - 1)
    abrupt = bool(re.match(r" *[fv]", text.rpartition("\n")[2])) or len(
        np.unique(corners)
    ) < 0.95 * len(points)
    return Polygons(_points(points), corners, np.array(sizes, int), abrupt)


def _stl(path: Path) -> Polygons:
    data = path.read_bytes()
    count = int.from_bytes(data[80:84], "little")
    spare = len(data) - 84 - count * _STL_RECORD.itemsize
    # The word "solid" proves nothing: binary files start with it too. Text in place of the count is a huge number.
    if spare < 0 and (b"\0" not in data[:1000] or data[:2] in (b"\xff\xfe", b"\xfe\xff")):
        points = _text_stl(path)
    else:
        if (
            count == 0 and spare % _STL_RECORD.itemsize == 0
        ):  # Streaming writers never go back to fill it in.
            count = spare // _STL_RECORD.itemsize
        if spare < 0:
            raise _DamagedError(f"{_CUT_SHORT}, with {len(data):,} of {len(data) - spare:,} bytes")
        _check_count(count, path)
        points = np.frombuffer(data, _STL_RECORD, count, 84)["corners"].reshape(-1, 3).astype(float)
    return Polygons(points, np.arange(len(points)), np.full(len(points) // 3, 3))


def _text_stl(path: Path) -> np.ndarray:
    text = _text(path)
    _check_count(text.count("endfacet"), path)
    rows = re.findall(r"^ *vertex (.*)", text, re.MULTILINE)
    if rows and not re.search(r"end ?solid", text[text.rfind("endloop") :]):
        raise _DamagedError(f"{_CUT_SHORT}, before 'endsolid'")
    if len(rows) != 3 * len(re.findall(r"^ *endloop", text, re.MULTILINE)):
        raise _DamagedError("a facet does not have three vertices")
    return _points(rows)


def _ply(path: Path) -> Polygons:
    data = path.read_bytes()
    binary = re.search(rb"^format +binary_(little|big)_endian", data[:10_000], re.MULTILINE)
    if binary:
        parts = re.split(rb"end_header *(?:\r\n|\n|\r)", data, maxsplit=1)
        header = parts[0].decode("latin-1").lower()
    else:
        parts = [part.encode() for part in _text(path).split("end_header", 1)]
        header = parts[0].decode()
    if len(parts) < 2 or not header.lstrip().startswith("ply"):
        raise _DamagedError("it has no PLY header")
    try:
        # Text is turned into binary doubles, so that one reader serves both.
        body = io.BytesIO(
            parts[1]
            if binary
            else _numbers(parts[1].decode().replace(",", ".").split(), float).tobytes()
        )
        order = {b"little": "<", b"big": ">"}[binary[1]] if binary else None
        found = {}
        for name, count, lines in re.findall(
            r"^ *element +(\S+) +(\d+)((?:.*\n(?! *element))*.*)", header, re.M
        ):
            _check_count(int(count) if name == "face" else 0, path)
            properties = [
                line.split() for line in re.findall(r"^ *property +(.*)", lines, re.MULTILINE)
            ]
            found[name] = _ply_element(body, int(count), properties, order)
        faces = found.get("face") or {"vertex_index": []}
        polygons = faces["vertex_indices"] if "vertex_indices" in faces else faces["vertex_index"]
        corners = np.concatenate([[], *polygons]).astype(np.int64)
        vertices = np.column_stack([found["vertex"][axis] for axis in "xyz"]).astype(float)
    except (KeyError, TypeError, IndexError) as error:
        raise _DamagedError(
            f"its PLY header does not describe vertices and faces ({error})"
        ) from None
    abrupt = not binary and not parts[1][-1:].isspace()
    return Polygons(
        vertices, corners, np.array([len(polygon) for polygon in polygons], int), abrupt
    )


def _ply_element(
    body: io.BytesIO, count: int, properties: list[list[str]], order: str | None
) -> dict:
    """The values of each property of an element, by name."""

    def kind(word: str) -> np.dtype:
        return (
            np.dtype(_PLY_TYPES.get(word, word)).newbyteorder(order) if order else np.dtype(float)
        )  # type: ignore[arg-type]

    def take(dtype: np.dtype, number: float) -> np.ndarray:
        if (
            not 0 <= number <= MOST_BYTES
            or len(data := body.read(int(number) * dtype.itemsize)) < number * dtype.itemsize
        ):
            raise _DamagedError(_CUT_SHORT)
        return np.frombuffer(data, dtype)

    kinds = {
        words[-1]: [kind(word) for word in words[:-1] if word != "list"] for words in properties
    }
    if kinds and all(len(pair) == 1 for pair in kinds.values()):
        table = take(np.dtype([(name, pair[0]) for name, pair in kinds.items()]), count)
        return {name: table[name] for name in kinds}
    values: dict[str, list] = {name: [] for name in kinds}
    for _ in range(count if kinds else 0):
        for name, pair in kinds.items():
            first = take(pair[0], 1).item()
            values[name].append(take(pair[1], first) if len(pair) > 1 else first)
    return values


_READERS = {".obj": _obj, ".stl": _stl, ".ply": _ply}
