"""A convex geom as points and the bones between them, all thickened by one radius.

It only has to tell where the geom comes near the ground. MuJoCo then measures the true shape.
"""

import itertools
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull, QhullError

_Geom = mujoco.mjtGeom
_ROUNDING = 0.01  # m. A point that has sunk in by less is still outside, where normals are exact.
_SHORTEST_BONE = 0.03  # m. The ends of a shorter one stand for it.
_AROUND = 32  # points on a cylinder's rim
_DIRECTIONS = 96  # in which a mesh or an ellipsoid gets a point


class Skeleton(NamedTuple):
    """In the geom's frame."""

    points: np.ndarray
    """(P, 3) m."""
    bones: np.ndarray
    """(B, 2) indices of points."""
    radius: float
    """m."""
    contacts: int
    """How many it may need at once."""


def skeleton(model: mujoco.MjModel, geom: int) -> Skeleton | None:
    """None for a shape that is not convex, such as a height field."""
    kind = _Geom(model.geom_type[geom])
    size = model.geom_size[geom]
    if kind == _Geom.mjGEOM_SPHERE:
        return Skeleton(np.zeros((1, 3)), np.zeros((0, 2), int), size[0], contacts=3)
    if kind == _Geom.mjGEOM_CAPSULE:
        ends = np.outer([-1, 1], [0, 0, size[1]])
        return Skeleton(ends, np.array([[0, 1]]), size[0], contacts=3)

    radius = min(_ROUNDING, model.geom_aabb[geom, 3:].min() / 2)
    if kind == _Geom.mjGEOM_BOX:
        points = np.array(list(itertools.product((-1, 1), repeat=3))) * (size - radius)
    elif kind == _Geom.mjGEOM_CYLINDER:
        angles = np.linspace(0, 2 * np.pi, _AROUND, endpoint=False)
        rims = [(np.cos(angle), np.sin(angle), end) for end in (-1, 1) for angle in angles]
        points = np.array(rims) * (size[[0, 0, 1]] - radius)
    elif kind == _Geom.mjGEOM_ELLIPSOID:
        points = _directions() * (size - radius)
    elif kind == _Geom.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[geom])
        points = _outermost(model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]], radius)
    else:
        return None
    return Skeleton(points, _bones(points), radius, contacts=6)


def _directions() -> np.ndarray:
    """Unit vectors, spread evenly along a Fibonacci spiral."""
    steps = np.arange(_DIRECTIONS) + 0.5
    z = 1 - 2 * steps / _DIRECTIONS
    angles = np.pi * (1 + np.sqrt(5)) * steps
    across = np.sqrt(1 - z**2)
    return np.column_stack([across * np.cos(angles), across * np.sin(angles), z])


def _outermost(vertices: np.ndarray, radius: float) -> np.ndarray:
    """The vertices that reach farthest in some direction, drawn in by about `radius`."""
    chosen = vertices[np.unique((vertices @ _directions().T).argmax(axis=0))]
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    half_size = np.ptp(vertices, axis=0) / 2
    return middle + (chosen - middle) * (1 - radius / half_size.clip(min=2 * radius + 1e-9))


def _bones(points: np.ndarray) -> np.ndarray:
    try:
        triangles = ConvexHull(points).simplices
    except QhullError:  # They lie in one plane.
        return np.zeros((0, 2), int)
    edges = np.concatenate([triangles[:, pair] for pair in ([0, 1], [1, 2], [2, 0])])
    edges = np.unique(np.sort(edges, axis=1), axis=0)
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    return edges[lengths > _SHORTEST_BONE]
