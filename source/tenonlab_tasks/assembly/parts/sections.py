"""Plane cuts through parts, and the clearance that they show."""

from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts.polygons import vector_areas
from tenonlab_tasks.assembly.parts.ragged import points_along

_NUM_LEVELS = 100
_POINT_SPACING = 0.05e-3  # m, along an outline


class Clearance(NamedTuple):
    """Where two seated parts are closest, sideways."""

    distance: float  # m; inf if no level cuts both
    height: float  # m


def clearance(plug: trimesh.Trimesh, socket: trimesh.Trimesh) -> Clearance:
    """The least horizontal distance between two meshes in metres, over level cuts through both."""
    low = max(plug.bounds[0, 2], socket.bounds[0, 2])
    high = min(plug.bounds[1, 2], socket.bounds[1, 2])
    least = Clearance(np.inf, float((low + high) / 2))
    for z in low + (high - low) * (np.arange(_NUM_LEVELS) + 0.5) / _NUM_LEVELS:
        plug_points = _outline_points(plug, z)
        socket_points = _outline_points(socket, z)
        if not len(plug_points) or not len(socket_points):
            continue
        distances, _ = KDTree(socket_points).query(plug_points, distance_upper_bound=least.distance)
        if distances.min() < least.distance:
            least = Clearance(float(distances.min()), float(z))
    return least


def cut(mesh: trimesh.Trimesh, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Cut a mesh with a plane. The mesh need not be closed.

    Args:
        mesh: A mesh whose faces point outwards.
        origin: (3,) a point of the plane, in the mesh's frame.
        axes: (3, 3) as rows: the plane's x, its y, and their cross product.

    Returns:
        (N, 2, 2) the start and the end of each segment of the outline, in the plane's x and y and
        in no order. Each has the material on its left.
    """
    normal = axes[2]
    segments, faces = trimesh.intersections.mesh_plane(mesh, normal, origin, return_faces=True)
    # trimesh gives a segment either way round.
    outwards = vector_areas(mesh.vertices[mesh.faces[faces]])
    forwards = np.cross(normal, outwards)
    is_backwards = np.einsum("ij,ij->i", segments[:, 1] - segments[:, 0], forwards) < 0
    segments[is_backwards] = segments[is_backwards, ::-1]
    return (segments - origin) @ axes[:2].T


def _outline_points(mesh: trimesh.Trimesh, z: float) -> np.ndarray:
    segments = cut(mesh, np.array([0, 0, z]), np.eye(3))
    return points_along(segments[:, 0], segments[:, 1], _POINT_SPACING)
