"""Plane cuts through parts, and the clearance that they show."""

from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts import heights
from tenonlab_tasks.assembly.parts.fit import SEAT_OVERLAP
from tenonlab_tasks.assembly.parts.outlines import cross, nearest_on, outlines, shared_heights
from tenonlab_tasks.assembly.parts.polygons import vector_areas
from tenonlab_tasks.assembly.parts.ragged import sample_segments

_NUM_LEVELS = 100
_POINT_SPACING = 0.05e-3  # m, along an outline
_REACH = 3e-3  # m. No deeper interference is looked for, since such a plug is refused.
_TOUCH = 1e-6  # m. Repair rounds to this, so a shallower interference is none.
_INSET = 0.1e-3  # m: past the facets of a wall
_MAX_SUSPECTS = 16


class Clearance(NamedTuple):
    """Where two seated parts are tightest, sideways."""

    distance: float  # m; below zero for an interference, and inf if no level cuts both
    height: float  # m


def clearance(plug: trimesh.Trimesh, socket: trimesh.Trimesh) -> Clearance:
    """The least horizontal gap between two meshes in metres, over level cuts through both.

    Where the parts overlap, it is minus the greatest depth of either's outline in the other. A
    level at which the plug is merely sunk into its seat, by less than that, is left out.
    """
    levels = shared_heights(plug, socket, _NUM_LEVELS)
    middle = (plug.bounds[0, 2] + socket.bounds[1, 2]) / 2
    least = Clearance(np.inf, float(np.median(levels) if len(levels) else middle))
    cuts = zip(levels, outlines(plug, levels), outlines(socket, levels), strict=True)
    for z, plug_cut, socket_cut in cuts:
        if not len(plug_cut.segments) or not len(socket_cut.segments):
            continue
        reach = max(least.distance, _REACH)
        gap, where = min(
            _tightest(plug_cut.segments, socket_cut.segments, reach),
            _tightest(socket_cut.segments, plug_cut.segments, reach),
            key=lambda found: found[0],
        )
        if gap < least.distance - _TOUCH / 10 and not _is_sunk(plug, socket, where, -gap):
            least = Clearance(gap, float(z))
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


def _tightest(own: np.ndarray, other: np.ndarray, reach: float) -> tuple[float, np.ndarray]:
    """The least signed distance of one outline (N, 2, 2) from another's material, and where.

    That place (2,) is a little inside the first outline. Beyond `reach`, the distance is inf.
    """
    own = own[_are_near(own, other, reach)]
    facing = other[_are_near(other, own, reach)]
    if not len(own) or not len(facing):
        return np.inf, np.zeros(2)
    points, own_segment = sample_segments(own[:, 0], own[:, 1], _POINT_SPACING)
    marks, segment = sample_segments(facing[:, 0], facing[:, 1], _POINT_SPACING, first=0.5)
    distances, mark = KDTree(marks).query(points, distance_upper_bound=reach)
    is_near = np.isfinite(distances)
    if not is_near.any():
        return np.inf, np.zeros(2)

    points = points[is_near]
    own = own[own_segment[is_near]]
    nearest = facing[segment[mark[is_near]]]
    gaps = np.linalg.norm(points - nearest_on(nearest, points), axis=1)
    # The side and the distance of one segment can mislead at a corner, so a few points that seem
    # to be inside are held against all segments: the deepest, and some of the others.
    is_on_left = cross(nearest[:, 1] - nearest[:, 0], points - nearest[:, 0]) > 0
    suspects = np.flatnonzero(is_on_left & (gaps > _TOUCH))
    suspects = suspects[np.argsort(-gaps[suspects])]
    suspects = np.append(suspects[:_MAX_SUSPECTS], suspects[:: len(suspects) // _MAX_SUSPECTS + 1])
    depths = _depths(other, points[suspects])
    if not (depths > _TOUCH).any():
        return float(gaps.min()), points[gaps.argmin()]
    deepest = suspects[depths.argmax()]
    # The point may be a corner, so the way in is both along its segment and to the left of it.
    inwards = trimesh.util.unitize((own[deepest, 1] - own[deepest, 0]) @ [[1, 1], [-1, 1]])
    depth = float(depths.max())
    return -depth, points[deepest] + min(depth / 2, _INSET) * inwards


def _are_near(segments: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """(N,) whether each segment comes within `reach` of the bounds of the others."""
    low = others.min(axis=(0, 1), initial=np.inf)
    high = others.max(axis=(0, 1), initial=-np.inf)
    outside = np.maximum(low - segments.max(axis=1), segments.min(axis=1) - high)
    return (outside <= reach).all(axis=1)


def _depths(segments: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(M,) how far each point (M, 2) is inside an outline, by its winding number; 0 if outside."""
    starts = segments[:, 0] - points[:, None]
    ends = segments[:, 1] - points[:, None]
    turn = np.arctan2(cross(starts, ends), (starts * ends).sum(axis=2)).sum(axis=1)
    distances = np.linalg.norm(nearest_on(segments, points[:, None]) - points[:, None], axis=2)
    return np.where(turn > np.pi, distances.min(axis=1), 0.0)


def _is_sunk(plug: trimesh.Trimesh, socket: trimesh.Trimesh, at: np.ndarray, depth: float) -> bool:
    """Whether an overlap, `depth` m deep sideways at the point (2,), is shallower from above."""
    if depth <= 0:
        return False
    line = heights.Grid(at, cell=1.0, shape=(1, 1))
    overlap = heights.top(socket.triangles, line) - heights.bottom(plug.triangles, line)
    return bool(0 < overlap[0, 0] < min(depth, SEAT_OVERLAP))
