"""Lids for the small holes in a surface."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts.edges import Edges
from tenonlab_tasks.assembly.parts.polygons import triangulate, vector_areas

_SMALL_HOLE = 0.02  # of the surface around it
_ONE_FACE = 0.25  # The same for a hole of three or four edges, which is a face that went missing.
_CRACK = 0.1  # of a rim's width. A rim with another this near all round borders a crack, and may ring a real bore.


@dataclass(frozen=True, eq=False)
class Lids:
    faces: np.ndarray
    patch: np.ndarray  # of each face
    count: int
    open_area: float  # of the holes too large to close, summed as vectors so that the two sides of a seam cancel


def lids(vertices: np.ndarray, faces: np.ndarray, patch: np.ndarray) -> Lids:
    """Close the small holes of a surface whose patches are each wound one way."""
    edges = Edges.of(faces)
    rim = np.flatnonzero(edges.uses == 1)
    patch_area = np.bincount(patch, np.linalg.norm(vector_areas(vertices[faces]), axis=1))
    loose = np.unique(edges.ends[rim])
    tree = KDTree(vertices[loose])
    new, owners, open_area = [np.zeros((0, 3), int)], [np.zeros(0, int)], np.zeros(3)
    for loop in _loops(edges.ends[rim], edges.starts[rim]):  # A lid runs against its rim.
        ring, owner = edges.ends[rim[loop]], patch[rim[loop] // 3]
        points = vertices[ring] - vertices[ring[0]]
        normal = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0) / 2
        area = np.linalg.norm(normal)
        own = set(np.searchsorted(loose, ring).tolist())
        is_crack = all(set(tree.query_ball_point(point, _CRACK * area**0.5)) - own for point in vertices[ring])
        if is_crack or area > (_ONE_FACE if len(ring) <= 4 else _SMALL_HOLE) * patch_area[owner].min():
            open_area += normal
        elif len(ring) >= 3:
            new.append(triangulate(vertices, ring, np.array([len(ring)])))
            owners.append(np.full(len(new[-1]), owner[0]))
    return Lids(np.vstack(new), np.concatenate(owners), len(new) - 1, float(np.linalg.norm(open_area)))


def _loops(starts: np.ndarray, ends: np.ndarray) -> list[list[int]]:
    """Closed chains of directed edges that pass through no vertex twice. Edges that close no chain are left out."""
    leaving: dict[int, list[int]] = {}
    for edge, start in enumerate(starts.tolist()):
        leaving.setdefault(start, []).append(edge)
    loops = []
    for vertex in starts.tolist():
        chain: list[int] = []
        place: dict[int, int] = {}
        while leaving.get(vertex):
            place[vertex] = len(chain)
            chain.append(leaving[vertex].pop())
            vertex = int(ends[chain[-1]])
            if vertex in place:
                loops.append(chain[place[vertex] :])
                del chain[place[vertex] :]
                for edge in loops[-1]:
                    del place[int(starts[edge])]
    return loops
