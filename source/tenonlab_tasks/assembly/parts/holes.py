"""Lids for the small holes in a surface."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts.edges import Edges
from tenonlab_tasks.assembly.parts.ragged import spread
from tenonlab_tasks.assembly.parts.polygons import triangulate, vector_areas

_SMALL_HOLE = 0.02  # of the surface around it
_ONE_FACE = 0.25  # The same for a hole of three or four edges, which is a face that went missing.
_CRACK = 0.1  # of a rim's width. A rim with another this near all round borders a crack, and may ring a real bore.
_MOST_DOTS = 63  # along an edge


@dataclass(frozen=True, eq=False)
class Lids:
    faces: np.ndarray
    patch: np.ndarray  # of each face
    count: int
    open_area: float  # of the holes too large to close


def lids(vertices: np.ndarray, faces: np.ndarray, patch: np.ndarray) -> Lids:
    """Close the small holes of a surface whose patches are each wound one way."""
    edges = Edges.of(faces)
    rim = np.flatnonzero(edges.uses == 1)
    patch_area = np.bincount(patch, np.linalg.norm(vector_areas(vertices[faces]), axis=1))
    loops = [
        rim[loop] for loop in _loops(edges.ends[rim], edges.starts[rim])
    ]  # A lid runs against its rim.
    outlines = [vertices[edges.ends[loop]] for loop in loops]
    normals = [
        np.cross(ring[:-1] - ring[0], ring[1:] - ring[0]).sum(axis=0) / 2 for ring in outlines
    ]
    areas = np.linalg.norm(np.reshape(normals, (-1, 3)), axis=1)

    new, owners, open_area, cracks = [np.zeros((0, 3), int)], [np.zeros(0, int)], 0.0, np.zeros(3)
    for loop, normal, area, is_crack in zip(
        loops, normals, areas, _cracks(outlines, areas), strict=True
    ):
        owner = patch[loop // 3]
        if is_crack:
            cracks += normal  # The two sides of a true crack cancel.
        elif area > (_ONE_FACE if len(loop) <= 4 else _SMALL_HOLE) * patch_area[owner].min():
            open_area += area
        elif len(loop) >= 3:
            new.append(triangulate(vertices, edges.ends[loop], np.array([len(loop)])))
            owners.append(np.full(len(new[-1]), owner[0]))
    return Lids(
        np.vstack(new),
        np.concatenate(owners),
        len(new) - 1,
        float(open_area + np.linalg.norm(cracks)),
    )


def _cracks(outlines: list[np.ndarray], areas: np.ndarray) -> list[bool]:
    """For each outline, whether others run beside it all the way round. They need not share its vertices."""
    if not outlines:
        return []
    starts, ends = (
        np.vstack(outlines),
        np.vstack([np.roll(points, -1, axis=0) for points in outlines]),
    )
    outline = np.repeat(np.arange(len(outlines)), [len(points) for points in outlines])
    reach = _CRACK * np.sqrt(areas)[outline]
    counts = (
        np.minimum(2 * np.linalg.norm(ends - starts, axis=1) / (reach + 1e-9), _MOST_DOTS).astype(
            int
        )
        | 1
    )
    edge, step = spread(counts)
    tree = KDTree(starts[edge] + (ends - starts)[edge] * ((step + 0.5) / counts[edge])[:, None])
    cracks, owner = [True] * len(outlines), outline[edge]
    for middle, radius, own in zip((starts + ends) / 2, reach, outline, strict=True):
        cracks[own] = cracks[own] and bool(
            (owner[tree.query_ball_point(middle, radius)] != own).any()
        )
    return cracks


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
