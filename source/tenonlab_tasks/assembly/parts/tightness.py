"""How tight a fit is, and how true the meshes are that make it."""

from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts.outlines import Outline, nearest_on, outlines
from tenonlab_tasks.assembly.parts.ragged import sample_segments

_NUM_LEVELS = 12
_POINT_SPACING = 0.1e-3  # m, along an outline
_REACH = 1e-3  # m. Faces that are further apart do not mate.
_SHARE_OF_DEPTH = 0.3


class Tightness(NamedTuple):
    """Of two parts in the assembled pose, in metres."""

    clearance: float
    """The sideways gap that a third of the engaged depth comes within; inf if it is over 1 mm.
    A lone tight spot does not count, and an interference counts as a gap of at most its size."""
    facet_error: float
    """The mean by which the rougher part's mating facets stray from the curves they stand for."""


def measure_tightness(plug: trimesh.Trimesh, socket: trimesh.Trimesh) -> Tightness:
    """Measure level cuts through two repaired meshes in the assembled pose. The way out is z."""
    low = max(plug.bounds[0, 2], socket.bounds[0, 2])
    high = min(plug.bounds[1, 2], socket.bounds[1, 2])
    levels = low + (high - low) * (np.arange(_NUM_LEVELS) + 0.5) / _NUM_LEVELS
    least_gaps = []
    plug_errors = [np.empty(0)]
    socket_errors = [np.empty(0)]
    for plug_cut, socket_cut in zip(outlines(plug, levels), outlines(socket, levels), strict=True):
        if not len(plug_cut.segments) or not len(socket_cut.segments):
            continue
        gaps, own, facing = _mating(plug_cut, socket_cut)
        least_gaps.append(gaps.min(initial=np.inf))
        plug_errors.append(plug_cut.facet_error[own])
        socket_errors.append(socket_cut.facet_error[facing])

    errors = np.stack([np.concatenate(plug_errors), np.concatenate(socket_errors)])
    if not errors.size:
        return Tightness(np.inf, 0.0)
    clearance = np.quantile(least_gaps, _SHARE_OF_DEPTH, method="inverted_cdf")
    return Tightness(float(clearance), float(errors.mean(axis=1).max()))


def _mating(cut: Outline, other: Outline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point of `cut` within reach of `other`: the gap, its segment and the facing one."""
    segments = cut.segments
    others = other.segments
    points, own = sample_segments(segments[:, 0], segments[:, 1], _POINT_SPACING, first=0.5)
    marks, marked = sample_segments(others[:, 0], others[:, 1], _POINT_SPACING, first=0.5)
    distances, mark = KDTree(marks).query(points, distance_upper_bound=_REACH)
    is_near = np.isfinite(distances)
    points = points[is_near]
    facing = marked[mark[is_near]]
    gaps = np.linalg.norm(points - nearest_on(others[facing], points), axis=1)
    return gaps, own[is_near], facing
