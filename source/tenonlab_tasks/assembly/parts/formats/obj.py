"""Wavefront OBJ: the `v` and `f` lines, and the names of objects and groups."""

import re
from pathlib import Path

import numpy as np

from tenonlab_tasks.assembly.parts.formats.common import (
    Polygons,
    check_face_count,
    parse_numbers,
    parse_points,
    plain_text,
)
from tenonlab_tasks.assembly.parts.formats.tree import runs

_COMMENT = re.compile(r"#.*")
_CONTINUATION = re.compile(r"\\ *\n+")
_LINE = re.compile(r"^ *([vfog])(?: (.*)|$)", re.MULTILINE)
_MIN_USED_SHARE = 0.95  # of the vertices. With fewer in use, faces seem to have been lost.


def read(path: Path) -> Polygons:
    """The vertices and the faces of all the file's objects and groups."""
    text = _COMMENT.sub("", plain_text(path))
    text = _CONTINUATION.sub(" ", text)
    check_face_count(text.count("\nf "), path)

    vertex_rows: list[str] = []
    corner_words: list[str] = []
    sizes: list[int] = []
    vertices_before_face = []
    starts: dict[str, list[tuple[str, int]]] = {"o": [], "g": []}
    for keyword, rest in _LINE.findall(text):
        if keyword == "v":
            vertex_rows.append(rest)
        elif keyword in starts:
            starts[keyword].append((rest, len(sizes)))
        else:
            words = rest.split()
            corner_words += words
            sizes.append(len(words))
            vertices_before_face.append(len(vertex_rows))

    # A corner is "vertex/texture/normal". Its index counts from 1, or back from the latest vertex.
    indices = parse_numbers([word.partition("/")[0] for word in corner_words], np.int64)
    vertices_before_corner = np.repeat(np.array(vertices_before_face, int), sizes)
    corners = np.where(indices < 0, indices + vertices_before_corner, indices - 1)

    unfinished_line = text.rpartition("\n")[2]
    stops_within_line = unfinished_line.lstrip(" ").startswith(("v", "f"))
    many_unused = len(np.unique(corners)) < _MIN_USED_SHARE * len(vertex_rows)
    return Polygons(
        vertices=parse_points(vertex_rows),
        corners=corners,
        sizes=np.array(sizes, int),
        ends_abruptly=stops_within_line or many_unused,
        # Some exporters write a body as an object, and others as a group.
        solids=runs(starts["o"] if len(starts["o"]) > 1 else starts["g"], len(sizes)),
    )
