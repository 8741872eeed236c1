"""Long thin triangles, as CAD tools export cylinders and holes, and what they do to Warp's queries.

No built-in part and none of AutoMate's counts as slender by these limits. Lower ones would change
how those are baked, and so the results of stored runs.
"""

import numpy as np
import trimesh

_MAX_SLENDERNESS = 256.0
_MAX_MEAN_ROUNDING = 0.02e-3  # m


def slenderness(mesh: trimesh.Trimesh) -> float:
    """How many times the squares of the triangles' longest edges would cover the surface.

    That is 2.3 if they are equilateral. Warp's winding number visits a few times as many.
    """
    return float((_longest_edges(mesh) ** 2).sum() / mesh.area)


def is_slender(mesh: trimesh.Trimesh) -> bool:
    """Whether Warp's own distances would be slow on this mesh, or inexact."""
    mean_rounding = np.average(rounding_errors(mesh), weights=mesh.area_faces)
    return bool(slenderness(mesh) > _MAX_SLENDERNESS or mean_rounding > _MAX_MEAN_ROUNDING)


def rounding_errors(mesh: trimesh.Trimesh) -> np.ndarray:
    """(F,) m by which float32's barycentric coordinates may overstate the distance to each face."""
    lengths = _longest_edges(mesh)
    widths = 2 * mesh.area_faces / lengths
    along_face = np.finfo(np.float32).eps / 4 * lengths**3 / widths**2
    return np.minimum(along_face, widths / 2)  # Beyond that, a neighbour is nearer.


def _longest_edges(mesh: trimesh.Trimesh) -> np.ndarray:
    return np.linalg.norm(mesh.triangles - np.roll(mesh.triangles, 1, axis=1), axis=2).max(axis=1)
