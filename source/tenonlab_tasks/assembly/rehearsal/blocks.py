"""An outline as convex pieces, which is all that MuJoCo's own contact takes. Lengths are in mm."""

from typing import NamedTuple

import numpy as np
from manifold3d import CrossSection, JoinType, triangulate

_WALLS = (8.0, 6.0, 4.0, 3.0, 2.0, 1.0)  # mm: the thicknesses to try for a ring of boxes
_STRAIGHT = 1e-4  # rad. A corner that turns back by less counts as convex.
_CRUMB = 1e-4  # mm²
_HAIR = 1e-4  # mm


class Piece(NamedTuple):
    """A convex polygon."""

    corners: np.ndarray
    """(N, 2), anticlockwise."""
    is_box: bool = False


def coarsened(outline: CrossSection, tolerance: float) -> CrossSection:
    """The outline with fewer sides to its hollows. It only grows, and by `tolerance` at most."""
    limit = outline.offset(tolerance, JoinType.Miter)
    for share in (1.0, 0.5, 0.25):  # The errors of dropping one corner after another can add up.
        simple = outline.simplify(share * tolerance)
        if (simple - limit).area() < _CRUMB:
            return (outline + simple).simplify(_HAIR)
    return outline


def pieces(outline: CrossSection) -> list[Piece]:
    """Cover an outline exactly: a ring of boxes round each convex hole, and polygons elsewhere."""
    boxes = []
    rest = outline
    for contour in outline.to_polygons():
        hole = np.asarray(contour)[::-1]
        if not _is_convex(hole):  # So is an outer contour, since it now runs clockwise.
            continue
        for wall in _WALLS:
            ring = _ring(hole, wall)
            if is_inside(ring, outline):
                boxes += ring
                # The polygons behind the boxes overlap them, so they need few sides.
                rest -= CrossSection([hole]).offset(0.9 * wall, JoinType.Miter).simplify(wall / 4)
                break
    return [Piece(box, is_box=True) for box in boxes] + [Piece(part) for part in _partition(rest)]


def is_inside(polygons: list[np.ndarray], outline: CrossSection) -> bool:
    """Whether an outline holds all of some anticlockwise polygons, each (N, 2)."""
    return (CrossSection(polygons) - outline).area() < _CRUMB


def gap(one: CrossSection, other: CrossSection) -> float:
    """The least distance between two outlines; 0 if they overlap."""
    if (one ^ other).area() > _CRUMB:
        return 0.0
    return min(_corners_to_sides(one, other), _corners_to_sides(other, one))


def _ring(hole: np.ndarray, wall: float) -> list[np.ndarray]:
    """A rectangle on each side of an anticlockwise hole, long enough to meet its neighbours."""
    ends = np.roll(hole, -1, axis=0)
    along = (ends - hole) / np.linalg.norm(ends - hole, axis=1, keepdims=True)
    outwards = wall * along[:, ::-1] * (1, -1)
    mitre = wall * np.tan(_turns(hole) / 2)[:, None]
    first = hole - along * mitre
    last = ends + along * np.roll(mitre, -1, axis=0)
    return list(np.stack([first, first + outwards, last + outwards, last], axis=1))


def _partition(outline: CrossSection) -> list[np.ndarray]:
    """Hertel and Mehlhorn's: triangulate, then drop each diagonal that convexity can spare."""
    contours = [np.asarray(contour) for contour in outline.to_polygons()]
    if not contours:
        return []
    points = np.vstack(contours)
    # Each side of each polygon leads to the corner after it.
    after: dict[tuple[int, int], int] = {}
    before: dict[tuple[int, int], int] = {}
    for a, b, c in triangulate(contours).tolist():
        after |= {(a, b): c, (b, c): a, (c, a): b}
        before |= {(a, b): c, (b, c): a, (c, a): b}

    diagonals = [(a, b) for a, b in after if a < b and (b, a) in after]
    diagonals.sort(key=lambda side: -np.linalg.norm(points[side[0]] - points[side[1]]))
    for a, b in diagonals:
        joints = [(before[a, b], a, after[b, a]), (before[b, a], b, after[a, b])]
        if all(x != z and _turns(points[[x, y, z]])[1] > -_STRAIGHT for x, y, z in joints):
            for x, y, z in joints:
                after[x, y] = z
                before[y, z] = x
            del after[a, b], after[b, a]

    polygons = []
    while after:
        side = next(iter(after))
        corners = []
        while side in after:
            corners.append(side[0])
            side = (side[1], after.pop(side))
        polygons.append(points[corners])
    return [polygon for polygon in polygons if CrossSection([polygon]).area() > _CRUMB]


def _turns(polygon: np.ndarray) -> np.ndarray:
    """(N,) rad by which a polygon (N, 2) turns left at each corner."""
    corners = polygon[:, 0] + 1j * polygon[:, 1]
    return np.angle((np.roll(corners, -1) - corners) * (corners - np.roll(corners, 1)).conj())


def _is_convex(polygon: np.ndarray) -> bool:
    return bool((_turns(polygon) > -_STRAIGHT).all())


def _corners_to_sides(one: CrossSection, other: CrossSection) -> float:
    corners = np.vstack(one.to_polygons())[:, None]
    starts = np.vstack(other.to_polygons())
    sides = np.vstack([np.roll(contour, -1, axis=0) for contour in other.to_polygons()]) - starts
    share = ((corners - starts) * sides).sum(axis=2) / (sides**2).sum(axis=1)
    nearest = starts + share.clip(0, 1)[..., None] * sides
    return float(np.linalg.norm(corners - nearest, axis=2).min())
