"""STL, as text or binary."""

import re
from pathlib import Path

import numpy as np

from tenonlab_tasks.assembly.parts.formats.common import (
    DamagedError,
    Polygons,
    check_face_count,
    parse_points,
    plain_text,
)
from tenonlab_tasks.assembly.parts.formats.tree import runs

_TITLE_BYTES = 80
_HEADER_BYTES = 84  # the title, then the number of facets
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path) -> Polygons:
    """The file's triangles, each with three vertices of its own."""
    data = path.read_bytes()
    num_facets = int.from_bytes(data[_TITLE_BYTES:_HEADER_BYTES], "little")
    promised_bytes = _HEADER_BYTES + num_facets * _FACET.itemsize
    # The word "solid" proves nothing, since binary files start with it too. But text in the place
    # of the count reads as a huge number.
    starts = []
    if len(data) >= promised_bytes:
        points = _binary_points(data, num_facets, path)
    else:
        text = plain_text(path)
        is_binary = "\0" in text[:1000] and "endloop" not in text
        if is_binary:
            raise DamagedError(f"it ends early, with {len(data):,} of {promised_bytes:,} bytes")
        points = _text_points(text, path)
        starts = _starts_of_solids(text)
    sizes = np.full(len(points) // 3, 3)
    return Polygons(points, np.arange(len(points)), sizes, solids=runs(starts, len(sizes)))


def _binary_points(data: bytes, num_facets: int, path: Path) -> np.ndarray:
    num_present, spare_bytes = divmod(len(data) - _HEADER_BYTES, _FACET.itemsize)
    if num_facets == 0 and spare_bytes == 0:
        num_facets = num_present  # Streaming writers never go back to fill the count in.
    check_face_count(num_facets, path)
    facets = np.frombuffer(data, _FACET, num_facets, offset=_HEADER_BYTES)
    return facets["corners"].reshape(-1, 3).astype(float)


def _text_points(text: str, path: Path) -> np.ndarray:
    check_face_count(text.count("endfacet"), path)
    rows = re.findall(r"^ *vertex (.*)", text, re.MULTILINE)
    after_last_facet = text[text.rfind("endloop") :]
    if rows and not re.search(r"end ?solid", after_last_facet):
        raise DamagedError("it ends early, before 'endsolid'")
    num_facets = len(re.findall(r"^ *endloop", text, re.MULTILINE))
    if len(rows) != 3 * num_facets:
        raise DamagedError("a facet does not have three vertices")
    return parse_points(rows)


def _starts_of_solids(text: str) -> list[tuple[str, int]]:
    """The name of each solid, and how many facets come before it."""
    before, *rest = re.split(r"^ *solid\b(.*)", text, flags=re.MULTILINE)
    starts = []
    num_facets = before.count("endloop")
    for name, body in zip(rest[::2], rest[1::2], strict=True):
        starts.append((name, num_facets))
        num_facets += body.count("endloop")
    return starts
