"""Two parts as seen from the axis that one of them turns about.

Each is laid on a grid of heights, angles and radii. There a rise and a turn are both shifts, so one
Fourier transform gives their overlap at every height and yaw: the plug's configuration space.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts.outlines import cross
from tenonlab_tasks.assembly.parts.polygons import bounds_of, vector_areas
from tenonlab_tasks.assembly.parts.ragged import spread

RAYS = 360
RAY_ANGLE = 2 * np.pi / RAYS

_MAX_LEVELS = 256
_FINEST_LEVELS = 0.04e-3  # m apart
_MATING_RINGS = 64  # across the mating walls
_OTHER_RINGS = 32  # from the axis to the plug's edge
_MARGIN = 0.2e-3  # m beyond the mating walls
_NOTHING = 1e-15  # m³: the transform's rounding
_OFF_GRID = 0.4371  # of a step. Keeps the grid off the round numbers where CAD puts its edges.
_WALL_LEVELS = 48
_WALL_SPACING = 0.2e-3  # m between the points along a wall
_MATING_REACH = 1e-3  # m beyond the least gap, within which a wall mates with the other part's
_REFITS = 12
_OUTLIER = 0.5e-3  # m by which a wall's normal misses the axis when it counts for half
_SNAP = 0.1e-3  # m: about the error of the axis, on coarse facets


@dataclass(frozen=True, eq=False)
class Overlap:
    """How much two parts overlap as the plug is raised along z and turned about it.

    Attributes:
        heights: (K,) m by which it is raised, evenly spaced. One is 0, and the last frees it.
        volume: (K, RAYS) m³ at each height, and at each yaw from 0, anticlockwise from above.
    """

    heights: np.ndarray
    volume: np.ndarray

    @classmethod
    def of(cls, plug: np.ndarray, socket: np.ndarray) -> "Overlap":
        """The map of two repaired parts, given as triangles (F, 3, 3) in metres."""
        radii, depth = _rings(plug, socket)
        # A thread's pitch shows best over several turns, so the plug also goes down by `depth`.
        bottom = plug[..., 2].min()
        rise = max(socket[..., 2].max() - bottom, 0.0)
        step = max((rise + depth) / _MAX_LEVELS, _FINEST_LEVELS)
        below = int(depth / step)
        count = below + int(rise / step) + 2
        levels = bottom + step * (np.arange(count) + _OFF_GRID)
        in_plug = _filled(plug, levels, radii)
        in_socket = _filled(socket, levels - below * step, radii)

        # The overlap is a correlation over height and angle, summed over the rings.
        shape = (fft.next_fast_len(2 * count), RAYS)
        spectrum = np.zeros((shape[0], RAYS // 2 + 1), complex)
        cell_volumes = radii * np.gradient(radii) * RAY_ANGLE * step
        for ring in np.flatnonzero(in_plug.any(axis=(0, 1)) & in_socket.any(axis=(0, 1))):
            of_plug = fft.rfft2(in_plug[..., ring].astype(float), shape)
            of_socket = fft.rfft2(in_socket[..., ring].astype(float), shape)
            spectrum += cell_volumes[ring] * of_socket * of_plug.conj()
        volume = fft.irfft2(spectrum, shape)[:count]
        return cls(step * (np.arange(count) - below), np.where(volume < _NOTHING, 0.0, volume))

    @property
    def step(self) -> float:
        """The m between two heights."""
        return float(self.heights[1] - self.heights[0])

    def row(self, height: float) -> int:
        """The index of the height that is nearest to one in m."""
        return int(np.abs(self.heights - height).argmin())


def turning_axis(plug: np.ndarray, socket: np.ndarray) -> np.ndarray:
    """(2,) m: the x and y of the axis that the mating walls slide round.

    A wall that a screw motion leaves in place has normals n with n · (z × (p - axis) + h z) = 0,
    where h is the rise per radian. That is linear in the axis and in h. Lugs are outliers.

    Args:
        plug: Triangles (F, 3, 3) in metres. They need not be repaired.
        socket: Likewise, in the same frame.
    """
    middles = [bounds_of(part)[:, :2].mean(axis=0) for part in (plug, socket)]
    points, normals = _mating_walls(plug, socket)
    if not len(points):
        return middles[0]
    terms = np.column_stack([normals[:, 1], -normals[:, 0], -normals[:, 2]])
    moments = cross(points - middles[0], normals[:, :2])
    weights = np.ones(len(points))
    for _ in range(_REFITS):
        solution = np.linalg.lstsq(terms * weights[:, None], moments * weights, rcond=1e-6)[0]
        weights = 1 / (1 + ((terms @ solution - moments) / _OUTLIER) ** 2)
    axis = middles[0] + solution[:2]

    # Nearly every part is drawn about its axis, which is then known exactly.
    likely = np.array([*middles, np.zeros(2)])
    misses = np.linalg.norm(likely - axis, axis=1)
    return likely[misses.argmin()] if misses.min() < _SNAP else axis


def _rings(plug: np.ndarray, socket: np.ndarray) -> tuple[np.ndarray, float]:
    """Radii (R,) that are closest across the mating walls, and the outermost of those walls."""
    widest = np.linalg.norm(plug[..., :2], axis=2).max()
    walls = np.linalg.norm(_mating_walls(plug, socket)[0], axis=1)
    inner, outer = (walls.min(), walls.max()) if len(walls) else (0.0, widest)
    mating = np.linspace(max(inner - _MARGIN, 0.0), outer + _MARGIN, _MATING_RINGS)
    others = widest * (np.arange(_OTHER_RINGS) + _OFF_GRID) / _OTHER_RINGS
    others = others[(others < mating[0]) | (others > mating[-1])]
    return np.sort(np.append(mating, others)), float(outer)


def _mating_walls(plug: np.ndarray, socket: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y (N, 2) and the normals (N, 3) of points on the walls that face the other part."""
    low = max(plug[..., 2].min(), socket[..., 2].min())
    high = min(plug[..., 2].max(), socket[..., 2].max())
    if low >= high:
        return np.empty((0, 2)), np.empty((0, 3))
    heights = low + (high - low) * (np.arange(_WALL_LEVELS) + _OFF_GRID) / _WALL_LEVELS
    own, own_normals = _wall_points(plug, heights)
    other, other_normals = _wall_points(socket, heights)
    if not len(own) or not len(other):
        return np.empty((0, 2)), np.empty((0, 3))
    gaps = np.append(KDTree(other).query(own)[0], KDTree(own).query(other)[0])
    mates = gaps < gaps.min() + _MATING_REACH
    return np.vstack([own, other])[mates, :2], np.vstack([own_normals, other_normals])[mates]


def _wall_points(triangles: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 3) evenly along the level cuts, and the unit normals (N, 3) there."""
    segments, level, face = _cuts(triangles, heights)
    spans = segments[:, 1] - segments[:, 0]
    ends = np.cumsum(np.linalg.norm(spans, axis=1))
    along = np.arange(_WALL_SPACING / 2, ends.max(initial=0.0), _WALL_SPACING)
    segment = np.searchsorted(ends, along)
    to_end = (ends[segment] - along) / np.linalg.norm(spans[segment], axis=1)
    xy = segments[segment, 1] - to_end[:, None] * spans[segment]
    normals = vector_areas(triangles[face[segment]])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    return np.column_stack([xy, heights[level[segment]]]), normals


def _cuts(triangles: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Segments (N, 2, 2) with the material on their left, and the level and the face of each."""
    first = np.searchsorted(heights, triangles[..., 2].min(axis=1))
    last = np.searchsorted(heights, triangles[..., 2].max(axis=1))
    face, step = spread(last - first)
    level = first[face] + step
    starts = triangles[face]
    ends = np.roll(starts, -1, axis=1)
    z = heights[level, None]
    # A segment runs from the edge of its face that goes down to the one that goes up.
    rise = (ends[..., 2] > z).astype(int) - (starts[..., 2] > z)
    edges = np.column_stack([rise.argmin(axis=1), rise.argmax(axis=1)])[..., None]
    starts = np.take_along_axis(starts, edges, axis=1)
    spans = np.take_along_axis(ends, edges, axis=1) - starts
    share = (z - starts[..., 2]) / spans[..., 2]
    return starts[..., :2] + share[..., None] * spans[..., :2], level, face


def _filled(triangles: np.ndarray, heights: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(K, RAYS, R) booleans, by counting the walls that each ray crosses on its way inwards."""
    segments, level, _ = _cuts(triangles, heights)
    in_rays = np.arctan2(segments[..., 1], segments[..., 0]) / RAY_ANGLE - _OFF_GRID
    start, end = np.ceil(in_rays).astype(int).T
    is_outer_wall = cross(segments[:, 0], segments[:, 1]) > 0
    first = np.where(is_outer_wall, start, end)
    count = (np.where(is_outer_wall, end, start) - first) % RAYS
    segment, step = spread(np.where(count > RAYS // 2 + 1, 0, count))  # More is a rounding error.

    ray = (first[segment] + step) % RAYS
    angle = (ray + _OFF_GRID) * RAY_ANGLE
    point, far = segments[segment].transpose(1, 0, 2)
    direction = np.column_stack([np.cos(angle), np.sin(angle)])
    distance = cross(point, far) / cross(direction, far - point)
    crossings = np.zeros((len(heights), RAYS, len(radii) + 1), np.int8)
    place = (level[segment], ray, np.searchsorted(radii, distance))
    np.add.at(crossings, place, np.where(is_outer_wall[segment], 1, -1).astype(np.int8))
    return np.cumsum(crossings[..., :0:-1], axis=2, dtype=np.int8)[..., ::-1] > 0
