"""Level cuts through a part, as line segments in x and y."""

from dataclasses import dataclass

import numpy as np
import trimesh
from trimesh.graph import connected_component_labels

_FLAT_ANGLE = np.radians(0.2)  # Triangles at less than this to each other are one facet.
_MAX_FACET_ANGLE = np.radians(37.0)  # Ten sides or more stand for a circle; an octagon is meant.
_MIN_STEEPNESS = 0.3  # of an edge between two facets: its rise over its length
_MIN_STEP = 0.02e-3  # m. Level faces that are closer are at one height.


@dataclass(frozen=True, eq=False)
class Outline:
    """The cut through a part at one height.

    Attributes:
        segments: (N, 2, 2) m: the start and the end of each, with the material on its left.
        facet_error: (N,) m by which each may stray from the curve that its facet stands for.
        edges: (N, 2) an id of the mesh's edge at each end, which neighbouring segments share.
    """

    segments: np.ndarray
    facet_error: np.ndarray
    edges: np.ndarray

    def loops(self) -> list[np.ndarray]:
        """The segments (M, 2, 2) of each connected piece."""
        if not len(self.edges):
            return []
        ids, ends = np.unique(self.edges, return_inverse=True)
        ends = ends.reshape(-1, 2)
        loop = connected_component_labels(ends, len(ids))[ends[:, 0]]
        return [self.segments[loop == label] for label in np.unique(loop)]


def shared_heights(plug: trimesh.Trimesh, socket: trimesh.Trimesh, count: int) -> np.ndarray:
    """Heights that both parts reach, in m and in order.

    `count` are evenly spaced. Up to as many more lie between level faces that those pass over, so
    that a low key or a thin lip is cut too.
    """
    low = max(plug.bounds[0, 2], socket.bounds[0, 2])
    high = min(plug.bounds[1, 2], socket.bounds[1, 2])
    if low >= high:
        return np.empty(0)
    even = low + (high - low) * (np.arange(count) + 0.5) / count

    z = np.vstack([plug.triangles[..., 2], socket.triangles[..., 2]])
    steps = np.unique(z[np.ptp(z, axis=1) < _MIN_STEP / 10, 0].clip(low, high))
    thickness = np.diff(steps)
    is_missed = np.diff(np.searchsorted(even, steps)) == 0
    missed = np.flatnonzero(is_missed & (thickness > _MIN_STEP))
    thickest = missed[np.argsort(-thickness[missed], kind="stable")[:count]]
    return np.sort(np.append(even, steps[thickest] + thickness[thickest] / 2))


def outlines(mesh: trimesh.Trimesh, heights: np.ndarray) -> list[Outline]:
    """Cut a welded mesh, whose faces point outwards, at each height. It need not be closed."""
    vertices = np.asarray(mesh.vertices)
    faces = np.asarray(mesh.faces, np.int64)
    lowest = vertices[faces, 2].min(axis=1)
    highest = vertices[faces, 2].max(axis=1)
    facet_error = _facet_errors(mesh)
    cuts = []
    for z in heights:
        is_cut = (lowest <= z) & (highest > z)
        starts = faces[is_cut]
        ends = np.roll(starts, -1, axis=1)
        # A segment runs from the edge of its face that goes down to the one that goes up.
        rise = (vertices[ends, 2] > z).astype(int) - (vertices[starts, 2] > z)
        sides = np.column_stack([rise.argmin(axis=1), rise.argmax(axis=1)])
        first = np.take_along_axis(np.minimum(starts, ends), sides, axis=1)
        second = np.take_along_axis(np.maximum(starts, ends), sides, axis=1)
        span = vertices[second] - vertices[first]
        share = (z - vertices[first, 2]) / span[..., 2]
        segments = vertices[first, :2] + share[..., None] * span[..., :2]
        cuts.append(Outline(segments, facet_error[is_cut], first * len(vertices) + second))
    return cuts


def nearest_on(segments: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 2) the point of each segment (..., 2, 2) that is nearest to each point (..., 2)."""
    start = segments[..., 0, :]
    span = segments[..., 1, :] - start
    length_squared = np.maximum((span**2).sum(axis=-1), np.finfo(float).tiny)
    along = ((points - start) * span).sum(axis=-1).clip(0, length_squared)
    return start + (along / length_squared)[..., None] * span


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(...,) the z of the cross product of two vectors (..., 2)."""
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _facet_errors(mesh: trimesh.Trimesh) -> np.ndarray:
    """(F,) m. A chord of width w, at an angle a to the next, lies w a / 8 inside its arc."""
    neighbours = mesh.face_adjacency
    angles = mesh.face_adjacency_angles
    facet = connected_component_labels(neighbours[angles < _FLAT_ANGLE], len(mesh.faces))

    # A facet's width is taken along its level lines, however it is split into triangles.
    _, first_face = np.unique(facet, return_index=True)
    normals = mesh.face_normals[first_face[facet], :2]
    across = cross(trimesh.util.unitize(normals)[:, None], mesh.triangles[..., :2])
    ends = np.full((len(first_face), 2), -np.inf)
    np.maximum.at(ends, facet, np.column_stack([across.max(axis=1), -across.min(axis=1)]))
    widths = ends.sum(axis=1)

    edges = np.diff(mesh.vertices[mesh.face_adjacency_edges], axis=1)[:, 0]
    is_steep = np.abs(edges[:, 2]) > _MIN_STEEPNESS * np.linalg.norm(edges, axis=1)
    is_curved = is_steep & (angles >= _FLAT_ANGLE) & (angles < _MAX_FACET_ANGLE)
    pairs = facet[neighbours[is_curved]]
    errors = np.zeros(len(widths))
    np.maximum.at(errors, pairs, (widths[pairs].min(axis=1) * angles[is_curved] / 8)[:, None])
    return errors[facet]
