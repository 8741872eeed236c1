"""From triangles as a file holds them to a surface that is welded, closed where it can be, and wound outwards.

The result is in a canonical order, so that one shape gives one pair of arrays however it was saved.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts import winding
from tenonlab_tasks.assembly.parts.edges import Edges, components
from tenonlab_tasks.assembly.parts.polygons import triangulate, vector_areas

DECIMALS = 7  # Vertices are kept to 0.1 µm, which hides the difference between text and 32-bit numbers.

_CRACK = 5e-6  # Open edges whose ends are this near belong together.
_SMALL_HOLE = 0.02  # of the surface around it
_ONE_FACE = 0.25  # The same for a hole of three or four edges, which is a face that went missing.


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: np.ndarray
    faces: np.ndarray
    opening: float  # The area of the holes that remain, as a share of the surface's.
    notes: tuple[str, ...]  # Defects found, and what was done about each.


def repair(vertices: np.ndarray, faces: np.ndarray) -> Surface:
    """Repair a mesh given in metres. If nothing in it has any area, the result has no faces."""
    used, given = len(np.unique(faces)), len(faces)
    vertices, faces = _weld(vertices, faces)
    merged = used - len(np.unique(faces))
    faces = _without_repeats(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])
    if not len(faces):
        return Surface(vertices, faces, 0.0, ())

    patch, against = winding.patches(faces)
    patches, holes, open_area = _fill_holes(vertices, winding.flip(faces, against), patch)
    whole = np.vstack([winding.flip(faces, against), patches[:, :3]])
    inwards, cavities = winding.inside_out(vertices, whole, np.concatenate([patch, patches[:, 3]]))
    whole = winding.flip(whole, inwards)

    edges = Edges.of(whole)
    bodies = len(np.unique(components(len(vertices), edges.starts, edges.ends)[whole])) - cavities
    counts = {
        "repeated vertices merged": merged,
        "empty, repeated or inner faces removed": given - len(faces),
        "faces turned to point outwards": int((against ^ inwards[: len(faces)]).sum()),
        "small holes filled": holes,
        "separate bodies, kept as one rigid part": bodies if bodies > 1 else 0,
        "closed cavities kept": cavities,
        "open edges left": int((edges.uses == 1).sum()),
        "edges of more than two faces left": len(np.unique(edges.ids[edges.uses > 2])),
    }
    area = np.linalg.norm(vector_areas(vertices[whole]), axis=1).sum()
    notes = tuple(f"{what}: {count:,}" for what, count in counts.items() if count)
    return Surface(*_canonical(vertices, whole), float(open_area / max(area, 1e-30)), notes)


def _weld(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vertices, index = _unique_rows(vertices.round(DECIMALS) + 0.0)  # Adding zero turns -0.0 into 0.0.
    faces = index[faces]
    edges = Edges.of(faces)
    loose = np.unique([edges.starts[edges.uses == 1], edges.ends[edges.uses == 1]])
    if len(loose) > 1:
        distances, nearest = KDTree(vertices[loose]).query(vertices[loose], k=8, distance_upper_bound=_CRACK)
        near = np.isfinite(distances)
        group = components(len(vertices), loose[near.nonzero()[0]], loose[nearest[near]])
        faces = np.unique(group, return_index=True)[1][group][faces]
    return vertices, faces


def _without_repeats(faces: np.ndarray) -> np.ndarray:
    """One copy of each face, or none where the copies are the wall between two bodies that touch."""
    _, index = _unique_rows(np.sort(faces, axis=1))
    _, first, copies = np.unique(index, return_index=True, return_counts=True)
    if (copies == 1).all():
        return faces
    once, never = faces[first], faces[first[copies % 2 == 1]]
    is_wall = len(never) and (Edges.of(never).uses % 2).sum() < (Edges.of(once).uses % 2).sum()
    return never if is_wall else once


def _fill_holes(vertices: np.ndarray, faces: np.ndarray, patch: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Triangles that close the small holes, each with its patch (N, 4); the holes' number; the area left open."""
    edges = Edges.of(faces)
    rim = np.flatnonzero(edges.uses == 1)
    patch_area = np.bincount(patch, np.linalg.norm(vector_areas(vertices[faces]), axis=1))
    corners, sizes, owners, opening = [], [], [], np.zeros(3)
    for loop in _loops(edges.ends[rim], edges.starts[rim]):  # A lid runs against the rim.
        ring, owner = edges.ends[rim[loop]], patch[rim[loop] // 3]
        points = vertices[ring] - vertices[ring[0]]
        area = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0) / 2
        limit = (_ONE_FACE if len(loop) <= 4 else _SMALL_HOLE) * patch_area[owner].min()
        if len(loop) >= 3 and np.linalg.norm(area) <= limit:
            corners.append(ring)
            sizes.append(len(ring))
            owners.append(owner[0])
        else:
            opening += area  # The two sides of a crack cancel.
    lids = [triangulate(vertices, ring, np.array([size])) for ring, size in zip(corners, sizes, strict=True)]
    rows = [np.column_stack([lid, np.full(len(lid), owner)]) for lid, owner in zip(lids, owners, strict=True)]
    return np.vstack([np.zeros((0, 4), int), *rows]), len(lids), float(np.linalg.norm(opening))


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


def _canonical(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without unused vertices, each face starting at its lowest index, and the faces in order."""
    used, index = np.unique(faces, return_inverse=True)
    faces = index.reshape(-1, 3)
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return vertices[used], faces[np.lexsort(faces.T[::-1])]


def _unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(rows, axis=0, return_inverse=True)`, and several times faster."""
    order = np.lexsort(rows.T[::-1])
    new = np.ones(len(rows), bool)
    new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    index = np.empty(len(rows), int)
    index[order] = np.cumsum(new) - 1
    return rows[order[new]], index
