"""From triangles as a file holds them to a surface that is welded, closed where it can be, and wound outwards.

The result is in a canonical order, so that one shape gives one pair of arrays however it was saved.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts import holes, winding
from tenonlab_tasks.assembly.parts.edges import Edges, components
from tenonlab_tasks.assembly.parts.polygons import vector_areas

DECIMALS = (
    7  # Vertices are kept to 0.1 µm, which hides the difference between text and 32-bit numbers.
)

_SEAM = 5e-6  # Open edges whose ends are this near belong together.


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: np.ndarray
    faces: np.ndarray
    open_share: float  # The area of the holes that remain, as a share of the surface's.
    had_holes: bool  # Whether some of the surface was missing, filled or not.
    notes: tuple[str, ...]  # Defects found, and what was done about each.

    @cached_property
    def triangles(self) -> np.ndarray:
        return self.vertices[self.faces]

    @cached_property
    def volume(self) -> float:
        """In m³, by the divergence theorem."""
        if not len(self.faces):
            return 0.0
        areas = vector_areas(self.triangles)
        centres = self.triangles.mean(axis=1)
        # Taken about the surface's own centre, the error from any holes stays small.
        centre = np.average(centres, axis=0, weights=np.linalg.norm(areas, axis=1) + 1e-30)
        return float(np.einsum("ij,ij->", centres - centre, areas) / 3)


def repair(vertices: np.ndarray, faces: np.ndarray, fill: bool = True) -> Surface:
    """Repair a mesh given in metres, closing small holes if `fill`. A mesh without any area ends with no faces."""
    used, given = len(np.unique(faces)), len(faces)
    vertices, faces = _weld(vertices, faces)
    merged = (
        used - len(np.unique(faces)) if used < 3 * given else 0
    )  # An STL shares no vertex, by its format.
    faces = _without_repeats(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])
    if not len(faces):
        return Surface(vertices, faces, 0.0, False, ())

    patch, against = winding.patches(faces)
    faces = winding.flip(faces, against)
    lids = holes.lids(vertices, faces, patch)
    whole, patch = (
        (np.vstack([faces, lids.faces]), np.append(patch, lids.patch)) if fill else (faces, patch)
    )
    inwards, cavities = winding.inside_out(vertices, whole, patch)
    whole = winding.flip(whole, inwards)

    edges = Edges.of(whole)
    bodies = len(np.unique(components(len(vertices), edges.starts, edges.ends)[whole])) - cavities
    counts = {
        "repeated vertices merged": merged,
        "empty, repeated or inner faces removed": given - len(faces),
        "faces turned to point outwards": int((against ^ inwards[: len(faces)]).sum()),
        "small holes filled": lids.count if fill else 0,
        "separate bodies, kept as one rigid part": bodies if bodies > 1 else 0,
        "closed cavities kept": cavities,
        "open edges left": int((edges.uses == 1).sum()),
        "edges of more than two faces left": len(np.unique(edges.ids[edges.uses > 2])),
    }
    area = np.linalg.norm(vector_areas(vertices[whole]), axis=1).sum()
    notes = tuple(f"{what}: {count:,}" for what, count in counts.items() if count)
    opening = float(lids.open_area / max(area, 1e-30))
    return Surface(*_canonical(vertices, whole), opening, lids.count > 0 or opening > 1e-3, notes)


def is_cut_short(vertices: np.ndarray, faces: np.ndarray) -> bool:
    """Whether some of the surface is missing, and the last face borders on a gap."""
    return (
        bool((Edges.of(_weld(vertices, faces)[1]).uses[-3:] == 1).any())
        and repair(vertices, faces).had_holes
    )


def _weld(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vertices, index = _unique_rows(
        vertices.round(DECIMALS) + 0.0
    )  # Adding zero turns -0.0 into 0.0.
    faces = index[faces]
    edges = Edges.of(faces)
    loose = np.unique([edges.starts[edges.uses == 1], edges.ends[edges.uses == 1]])
    if len(loose) > 1:
        distances, nearest = KDTree(vertices[loose]).query(
            vertices[loose], k=8, distance_upper_bound=_SEAM
        )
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
