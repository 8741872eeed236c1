"""From a file's triangles to a surface that is welded, closed where it can be, and wound outwards.

The result is in a canonical order, so that one shape gives one pair of arrays however it was saved.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from trimesh.graph import connected_component_labels

from tenonlab_tasks.assembly.parts import holes, winding
from tenonlab_tasks.assembly.parts.edges import Edges
from tenonlab_tasks.assembly.parts.polygons import Mesh, surface_area, vector_areas

# Vertices are kept to 0.1 µm, which hides the difference between text and 32-bit numbers.
DECIMALS = 7

_SEAM_WIDTH = 5e-6  # m. Open edges whose ends are this near belong together.
_NOTABLE_OPEN_SHARE = 1e-3  # Less than this is cracks, not missing surface.


@dataclass(frozen=True, eq=False)
class Surface:
    """A repaired mesh.

    Attributes:
        vertices: (V, 3) in metres.
        faces: (F, 3) indices of vertices, anticlockwise when seen from outside.
        open_share: The area of the holes that remain, as a share of the surface's.
        had_holes: Whether some of the surface was missing, filled since or not.
        notes: The defects found, and what was done about each.
    """

    vertices: np.ndarray
    faces: np.ndarray
    open_share: float
    had_holes: bool
    notes: tuple[str, ...]

    @cached_property
    def triangles(self) -> np.ndarray:
        """(F, 3, 3) the corners of each face."""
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
    """Weld a mesh, drop its useless faces, close its small holes and wind it outwards.

    Args:
        vertices: (V, 3) in metres.
        faces: (F, 3) indices of vertices.
        fill: Whether to close the small holes.

    Returns:
        The surface. It has no faces if the mesh had no area.
    """
    num_given_faces = len(faces)
    num_given_vertices = len(np.unique(faces))
    vertices, faces = _weld(vertices, faces)
    num_merged = num_given_vertices - len(np.unique(faces))
    if num_given_vertices == 3 * num_given_faces:
        num_merged = 0  # An STL shares no vertex. That is its format, and no defect.

    has_three_corners = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    faces = _without_repeats(faces[has_three_corners])
    num_kept = len(faces)
    if not num_kept:
        return Surface(vertices, faces, open_share=0.0, had_holes=False, notes=())

    patch, against_patch = winding.patches(faces)
    faces = winding.flip(faces, against_patch)
    lids = holes.make_lids(vertices, faces, patch)
    if fill:
        faces = np.vstack([faces, lids.faces])
        patch = np.append(patch, lids.patch)
    inwards, num_cavities = winding.inside_out(vertices, faces, patch)
    faces = winding.flip(faces, inwards)

    edges = Edges.of(faces)
    shell = connected_component_labels(edges.vertices, len(vertices))
    num_bodies = len(np.unique(shell[faces])) - num_cavities
    defects = {
        "repeated vertices merged": num_merged,
        "empty, repeated or inner faces removed": num_given_faces - num_kept,
        "faces turned to point outwards": int((against_patch ^ inwards[:num_kept]).sum()),
        "small holes filled": lids.count if fill else 0,
        "separate bodies, kept as one rigid part": num_bodies if num_bodies > 1 else 0,
        "closed cavities kept": num_cavities,
        "open edges left": int((edges.uses == 1).sum()),
        "edges of more than two faces left": len(np.unique(edges.ids[edges.uses > 2])),
    }
    open_share = lids.open_area / max(surface_area(vertices[faces]), 1e-30)
    vertices, faces = _canonical(vertices, faces)
    return Surface(
        vertices,
        faces,
        open_share=open_share,
        had_holes=lids.count > 0 or open_share > _NOTABLE_OPEN_SHARE,
        notes=tuple(f"{defect}: {count:,}" for defect, count in defects.items() if count),
    )


def is_cut_short(vertices: np.ndarray, faces: np.ndarray) -> bool:
    """Whether some of the surface is missing, and the last face borders on a gap."""
    last_edge_uses = Edges.of(_weld(vertices, faces).faces).uses[-3:]
    return bool((last_edge_uses == 1).any()) and repair(vertices, faces).had_holes


def _weld(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    """Merge equal vertices, and then the near ones of open edges."""
    rounded = vertices.round(DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
    vertices, new_index = _sorted_unique_rows(rounded)
    faces = new_index[faces]

    edges = Edges.of(faces)
    loose = np.unique(edges.vertices[edges.uses == 1])
    if len(loose) < 2:
        return Mesh(vertices, faces)
    # Only the nearest few, so that a dense clump does not cost the square of its size.
    points = vertices[loose]
    distances, nearest = KDTree(points).query(points, k=8, distance_upper_bound=_SEAM_WIDTH)
    point, rank = np.nonzero(np.isfinite(distances))
    links = np.column_stack([loose[point], loose[nearest[point, rank]]])
    group = connected_component_labels(links, len(vertices))
    _, first_of_group = np.unique(group, return_index=True)
    return Mesh(vertices, first_of_group[group[faces]])


def _without_repeats(faces: np.ndarray) -> np.ndarray:
    """One copy of each face, or none where the copies are the wall between bodies that touch."""
    _, face_ids = _sorted_unique_rows(np.sort(faces, axis=1))
    _, first_copy, num_copies = np.unique(face_ids, return_index=True, return_counts=True)
    if (num_copies == 1).all():
        return faces
    each_once = faces[first_copy]
    without_pairs = faces[first_copy[num_copies % 2 == 1]]
    if len(without_pairs) and _num_unpaired_edges(without_pairs) < _num_unpaired_edges(each_once):
        return without_pairs
    return each_once


def _num_unpaired_edges(faces: np.ndarray) -> int:
    return int((Edges.of(faces).uses % 2).sum())


def _canonical(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    """Without unused vertices, each face starting at its lowest index, and the faces in order."""
    used, new_index = np.unique(faces, return_inverse=True)
    faces = new_index.reshape(-1, 3)
    from_lowest = (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3
    faces = np.take_along_axis(faces, from_lowest, axis=1)
    return Mesh(vertices[used], faces[np.lexsort(faces.T[::-1])])


def _sorted_unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(rows, axis=0, return_inverse=True)`, and several times faster.

    The canonical order rests on the sorting, which trimesh's `unique_rows` does not promise.
    """
    order = np.lexsort(rows.T[::-1])
    in_order = rows[order]
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (in_order[1:] != in_order[:-1]).any(axis=1)
    inverse = np.empty(len(rows), int)
    inverse[order] = np.cumsum(is_new) - 1
    return in_order[is_new], inverse
