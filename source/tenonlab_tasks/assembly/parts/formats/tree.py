"""The product structure that STEP, 3MF and glTF share: named nodes that place meshes and nodes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab_tasks.assembly.parts.formats.common import (
    DamagedError,
    Names,
    Polygons,
    Solid,
    check_face_count,
    tidy_names,
)

_UNNAMED = "solid"
_MAX_DEPTH = 100
_MAX_NODES = 50_000


@dataclass(frozen=True, eq=False)
class Node:
    """A part or a subassembly. One node may be the child of several, each of which places it.

    Attributes:
        names: What the file calls it, the best first. One that has none only places its children.
        transform: (4, 4) from its own frame to its parent's, in metres.
        triangles: (F, 3, 3) its own mesh in its own frame, in metres; None if it has none.
        children: Their keys.
    """

    names: Names = ()
    transform: np.ndarray = field(default_factory=lambda: np.eye(4))
    triangles: np.ndarray | None = None
    children: Sequence[str] = ()


def flatten(
    path: Path, roots: Sequence[str], node_of: Callable[[str], Node], unit: str
) -> Polygons:
    """Each instance of each mesh as a solid, where the tree places it.

    Args:
        path: The file, for messages.
        roots: The keys of the topmost nodes.
        node_of: Gives the node of a key.
        unit: The one that the file states.
    """
    meshes = []
    solids = []
    num_faces = 0
    for trail, triangles in _Walk(path, node_of).instances(roots, np.eye(4), (), depth=0):
        solids.append(Solid(trail, num_faces, num_faces + len(triangles)))
        meshes.append(triangles)
        num_faces += len(triangles)
        check_face_count(num_faces, path)
    points = np.concatenate([np.empty((0, 3, 3)), *meshes]).reshape(-1, 3)
    sizes = np.full(num_faces, 3)
    return Polygons(points, np.arange(len(points)), sizes, solids=tuple(solids), unit=unit)


def numbered(siblings: Iterable[Names]) -> list[Names]:
    """The names, with a first that tells them apart: `pin@1` and `pin@2` of two called `pin`."""
    named = [names or (_UNNAMED,) for names in siblings]
    totals = Counter(names[0].casefold() for names in named)
    seen: Counter[str] = Counter()
    result = []
    for names in named:
        key = names[0].casefold()
        seen[key] += 1
        result.append(names if totals[key] == 1 else (f"{names[0]}@{seen[key]}", *names))
    return result


def runs(starts: Sequence[tuple[str, int]], num_polygons: int) -> tuple[Solid, ...]:
    """The solids of a flat file, from each name and the polygon at which it comes into force.

    A name that comes again continues its solid. What has no name is one more.
    """
    marks = [("", 0), *starts, ("", num_polygons)]
    return tuple(
        Solid((tidy_names([name]) or (_UNNAMED,),), start, stop)
        for (name, start), (_, stop) in pairwise(marks)
        if start < stop
    )


class _Walk:
    def __init__(self, path: Path, node_of: Callable[[str], Node]) -> None:
        self._path = path
        self._node_of = node_of
        self._num_nodes = 0

    def instances(
        self, keys: Sequence[str], parent: np.ndarray, trail: tuple[Names, ...], depth: int
    ) -> Iterator[tuple[tuple[Names, ...], np.ndarray]]:
        """The trail and the placed triangles of each mesh in and below the nodes."""
        siblings = list(self._named(keys, parent, depth))
        labels = numbered(tidy_names(node.names) for node, _ in siblings)
        for names, (node, transform) in zip(labels, siblings, strict=True):
            if node.triangles is not None and len(node.triangles):
                yield (*trail, names), _placed(node.triangles, transform)
            yield from self.instances(node.children, transform, (*trail, names), depth + 1)

    def _named(
        self, keys: Sequence[str], parent: np.ndarray, depth: int
    ) -> Iterator[tuple[Node, np.ndarray]]:
        """The nodes and their poses. Those that only place others give way to these."""
        if depth > _MAX_DEPTH:
            raise DamagedError("an assembly in it contains itself")
        self._num_nodes += len(keys)
        if self._num_nodes > _MAX_NODES:
            raise FileError(
                f"{self._path} has over {_MAX_NODES:,} components. "
                "Export only the plug and the parts round it."
            )
        for key in keys:
            node = self._node_of(key)
            transform = parent @ node.transform
            if tidy_names(node.names) or node.triangles is not None:
                yield node, transform
            else:
                yield from self._named(node.children, transform, depth + 1)


def _placed(triangles: np.ndarray, transform: np.ndarray) -> np.ndarray:
    moved = triangles @ transform[:3, :3].T + transform[:3, 3]
    is_mirrored = np.linalg.det(transform[:3, :3]) < 0
    return moved[:, ::-1] if is_mirrored else moved
