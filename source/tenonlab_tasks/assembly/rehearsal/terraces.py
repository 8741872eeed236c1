"""A mesh as a stack of upright prisms that holds all of it.

A plug that moves along z meets its socket with its underside alone. So each terrace's outline is
the shadow of all that lies below some height, and a slope or a chamfer is filled out to a step.
Lengths here are in millimetres, the scale at which the outlines' arithmetic is exact enough.
"""

from typing import NamedTuple

import numpy as np
from manifold3d import CrossSection, JoinType
from trimesh.intersections import slice_faces_plane

from tenonlab_tasks.assembly.parts.polygons import Mesh, vector_areas

WIDEST_STEP = 1.0  # mm by which a terrace may stand out from a slope

_BAND = 0.5  # mm between the heights at which a slope is looked at
_FLAT = 0.01  # mm. A face is level, and two outlines are the same, to within this.
_HAIRLINE = 1e-3  # mm. Rounding leaves narrower cracks between the shadows of faces.
_CRUMB = 1e-4  # mm²


class Terrace(NamedTuple):
    """A prism that runs from `height` up to the mesh's top."""

    height: float
    outline: CrossSection
    is_exact: bool
    """False if it fills out a slope."""


def terraces(mesh: Mesh, reach: float = np.inf) -> list[Terrace]:
    """The terraces of a mesh's underside below the height `reach`, from the lowest up."""
    heights = mesh.triangles[..., 2]
    has_shadow = np.abs(vector_areas(mesh.triangles)[:, 2]) > 0
    is_level = has_shadow & (np.ptp(heights, axis=1) < _FLAT)
    flats = np.unique(heights[is_level].min(axis=1))
    top = min(heights.max(), reach)
    levels = np.union1d(flats, np.arange(heights.min(), top, _BAND))
    levels = levels[(np.diff(levels, prepend=-np.inf) > _FLAT) & (levels < top - _FLAT)]

    stack: list[Terrace] = []
    shadow = CrossSection()
    foot = CrossSection()  # the true shadow where the present terrace begins
    for low, high in zip(levels, [*levels[1:], top], strict=True):
        below = shadow
        at_low = below + _shadow(mesh, low - _FLAT, low + 2 * _FLAT)
        shadow = at_low + _shadow(mesh, low, high - _FLAT)
        is_step = _stands_out(at_low, below, 10 * _FLAT)
        if not stack or is_step or _stands_out(shadow, foot, WIDEST_STEP):
            foot = at_low
            height = float(low)
        else:
            height = stack.pop().height
        stack.append(Terrace(height, shadow, not _stands_out(shadow, foot, _FLAT)))
    return [terrace._replace(outline=_without_cracks(terrace.outline)) for terrace in stack]


def _shadow(mesh: Mesh, low: float, high: float) -> CrossSection:
    """What the faces between two heights cover, seen along z."""
    heights = mesh.triangles[..., 2]
    vertices = mesh.vertices
    faces = mesh.faces[(heights.max(axis=1) >= low) & (heights.min(axis=1) <= high)]
    for height, side in ((low, 1.0), (high, -1.0)):
        normal = np.array([0.0, 0.0, side])
        vertices, faces, _ = slice_faces_plane(vertices, faces, normal, np.array([0, 0, height]))
    triangles = vertices[faces]
    areas = vector_areas(triangles)[:, 2]
    anticlockwise = np.concatenate([triangles[areas > 1e-9], triangles[areas < -1e-9, ::-1]])
    return CrossSection(list(np.ascontiguousarray(anticlockwise[..., :2])))


def _stands_out(outline: CrossSection, other: CrossSection, distance: float) -> bool:
    if outline.area() < other.area() + _CRUMB:
        return False
    return (outline - other.offset(distance, JoinType.Miter)).area() > _CRUMB


def _without_cracks(outline: CrossSection) -> CrossSection:
    closed = outline.offset(_HAIRLINE, JoinType.Miter).offset(-_HAIRLINE, JoinType.Miter)
    return closed.simplify(_HAIRLINE / 10)
