"""Triangles from polygons, concave ones included."""

import numpy as np
from manifold3d import triangulate as _triangulate_flat

from tenonlab_tasks.assembly.parts.heights import spread


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Triangles (F, 3), wound like their polygons, of which the i-th takes the next `sizes[i]` of `corners`."""
    starts = np.cumsum(sizes) - sizes
    polygon, step = spread(sizes - 2)
    first = starts[polygon]
    fans = corners[np.column_stack([first, first + step + 1, first + step + 2])]

    # A fan is right when all of its triangles face the way that their polygon does.
    areas = vector_areas(vertices[fans])
    normals = np.zeros((len(sizes), 3))
    np.add.at(normals, polygon, areas)
    folded = (np.einsum("ij,ij->i", areas, normals[polygon]) <= 0) & normals[polygon].any(axis=1)
    concave = np.unique(polygon[folded])
    pieces = [
        _concave(vertices, corners[starts[i] : starts[i] + sizes[i]], normals[i]) for i in concave
    ]
    return np.vstack([fans[~np.isin(polygon, concave)], *pieces])


def vector_areas(triangles: np.ndarray) -> np.ndarray:
    """Each triangle's normal, scaled by its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def _concave(vertices: np.ndarray, corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    axis = int(np.abs(normal).argmax())
    plane = [(axis + 1) % 3, (axis + 2) % 3][
        :: 1 if normal[axis] > 0 else -1
    ]  # Seen so, it runs anticlockwise.
    return corners[
        _triangulate_flat([np.ascontiguousarray(vertices[corners][:, plane])], allow_convex=False)
    ]
