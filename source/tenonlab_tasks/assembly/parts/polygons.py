"""Triangle meshes, and triangles from polygons, concave ones included."""

import hashlib
from typing import NamedTuple

import manifold3d
import numpy as np
import trimesh

from tenonlab_tasks.assembly.parts.ragged import spread


class Mesh(NamedTuple):
    """Triangles that need not be welded, closed or wound one way."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3) indices of vertices

    @classmethod
    def of(cls, solid: manifold3d.Manifold) -> "Mesh":
        mesh = solid.to_mesh64()
        return cls(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, np.int64))

    @property
    def triangles(self) -> np.ndarray:
        """(F, 3, 3) the corners of each face."""
        return self.vertices[self.faces]


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Split polygons into triangles.

    Args:
        vertices: (V, 3) positions.
        corners: Indices of vertices, one polygon after another.
        sizes: How many corners each polygon has.

    Returns:
        (F, 3) indices of vertices. Each triangle is wound like its polygon.
    """
    starts = np.cumsum(sizes) - sizes
    polygon, step = spread(sizes - 2)
    hub = starts[polygon]
    fans = corners[np.column_stack([hub, hub + step + 1, hub + step + 2])]

    # A fan is right when all of its triangles face the way that their polygon does.
    areas = vector_areas(vertices[fans])
    normals = np.zeros((len(sizes), 3))
    np.add.at(normals, polygon, areas)
    faces_backwards = np.einsum("ij,ij->i", areas, normals[polygon]) <= 0
    has_normal = normals[polygon].any(axis=1)
    concave = np.unique(polygon[faces_backwards & has_normal])

    faces = [fans[~np.isin(polygon, concave)]]
    for index in concave:
        outline = corners[starts[index] : starts[index] + sizes[index]]
        faces.append(_triangulate_concave(vertices, outline, normals[index]))
    return np.vstack(faces)


def vector_areas(triangles: np.ndarray) -> np.ndarray:
    """(F, 3) the normal of each triangle (F, 3, 3), scaled by its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def surface_area(triangles: np.ndarray) -> float:
    """The total area of triangles (F, 3, 3)."""
    return float(trimesh.triangles.area(triangles).sum())


def bounds_of(triangles: np.ndarray) -> np.ndarray:
    """(2, 3) the lowest and the highest corner of the box round triangles (F, 3, 3)."""
    return np.array([triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))])


def digest_of(*arrays: np.ndarray) -> str:
    """A short hash of the arrays' shapes and values, the same on every machine."""
    content = hashlib.sha256()
    for array in arrays:
        content.update(str(array.shape).encode())
        content.update(array.astype("<f8").tobytes())
    return content.hexdigest()[:16]


def _triangulate_concave(
    vertices: np.ndarray, outline: np.ndarray, normal: np.ndarray
) -> np.ndarray:
    # Drop the coordinate along the normal, and order the others so that it runs anticlockwise.
    axis = int(np.abs(normal).argmax())
    plane = [(axis + 1) % 3, (axis + 2) % 3]
    if normal[axis] <= 0:
        plane.reverse()
    flat = np.ascontiguousarray(vertices[outline][:, plane])
    return outline[manifold3d.triangulate([flat], allow_convex=False)]
