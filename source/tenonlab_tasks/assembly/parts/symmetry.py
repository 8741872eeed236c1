"""The turns about z after which a seated plug fits as it does in the files.

It is the fit's symmetry, and not the whole plug's. A turn keeps each point at its height and its
radius, so the parts can only tell one yaw from another in a ring where both have an outline: there
they interlock, as a key does with its keyway. With no such ring the plug spins freely, and any yaw
fits alike. So it does for a hexagon head on a round shank, and for a flat in a round hole.

In a ring where the plug repeats a times a turn and the socket b times, the fit repeats lcm(a, b)
times. The order of the symmetry is the greatest that every ring allows.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from tenonlab.base.errors import FileError
from tenonlab.base.files import cached
from tenonlab_tasks.assembly.parts.outlines import (
    Outline,
    cross,
    nearest_on,
    outlines,
    shared_heights,
)
from tenonlab_tasks.assembly.parts.polygons import bounds_of, digest_of
from tenonlab_tasks.assembly.parts.ragged import sample_segments

CONTINUOUS = 0  # as an order
MAX_ORDER = 360
CACHE_VERSION = 2

_NUM_HEIGHTS = 16
_HEIGHTS_FOR_AXES = 5
_MAX_AXES = 16
_AXIS_RESOLUTION = 0.01e-3  # m
# Beyond the facets' error, outlines count as the same if they differ by the greater of these.
_NOISE = 0.02e-3  # m
_NOISE_PER_RADIUS = 0.002
_FEW_PROBES = 16
_MATING_REACH = 1e-3  # m beyond the least gap, within which an outline mates with the other
_CIRCLE_POINTS = 200
_CIRCLE_REFITS = 6
_ROUNDNESS = 0.02  # of its radius: how near a circle half of a round loop lies

Cut = tuple[Outline, Outline]
"""The plug's outline and the socket's, at one height."""


@dataclass(frozen=True)
class Symmetry:
    """The yaws at which a plug fits alike.

    Attributes:
        order: How many there are, evenly spaced. 1: only that of the files. `CONTINUOUS`: all.
        centre: The x and y of the axis that they turn about, in metres. At order 1 it is the
            middle of the mating faces, for a user who knows of a symmetry.
    """

    order: int
    centre: tuple[float, float]


def cached_symmetry(plug: trimesh.Trimesh, socket: trimesh.Trimesh) -> Symmetry:
    """As `find_symmetry`, but kept in the cache, if that can be written."""
    digest = digest_of(plug.vertices, plug.faces, socket.vertices, socket.faces)

    def write(path: Path) -> None:
        path.write_text(json.dumps(asdict(find_symmetry(plug, socket))), encoding="utf-8")

    def read(path: Path) -> Symmetry:
        stored = json.loads(path.read_text(encoding="utf-8"))
        x, y = stored["centre"]
        return Symmetry(int(stored["order"]), (float(x), float(y)))

    try:
        return cached(f"symmetry/{digest}-v{CACHE_VERSION}.json", write, read)
    except FileError:
        return find_symmetry(plug, socket)


def find_symmetry(plug: trimesh.Trimesh, socket: trimesh.Trimesh) -> Symmetry:
    """The symmetry of two repaired meshes in the assembled pose, in metres. The way out is z."""
    heights = shared_heights(plug, socket, _NUM_HEIGHTS)
    both = zip(outlines(plug, heights), outlines(socket, heights), strict=True)
    cuts = [cut for cut in both if all(len(outline.segments) for outline in cut)]
    axes = _likely_axes(cuts) or [plug.bounds[:, :2].mean(axis=0)]

    rings = [[_Rings(cut, axis) for cut in cuts] for axis in axes]
    # A loose plug spins about many axes, and has most room about its true one.
    interlock = [max((ring.interlock for ring in about), default=0.0) for about in rings]
    freest = int(np.argmin(np.round(np.array(interlock) / _AXIS_RESOLUTION)))
    if not any(ring.shared for ring in rings[freest]):
        order = CONTINUOUS
        best = freest
    else:
        orders = [_order(about) for about in rings]
        best = orders.index(CONTINUOUS if CONTINUOUS in orders else max(orders))
        order = orders[best]
    centre = _middle_of_mating(cuts) if order == 1 else axes[best]
    x, y = centre.round(7) + 0.0  # Adding zero turns -0.0 into 0.0.
    return Symmetry(order, (float(x), float(y)))


class _Polar:
    """An outline as seen from an axis, which is at the origin of its `segments`."""

    def __init__(self, outline: Outline, axis: np.ndarray) -> None:
        self.segments = outline.segments - axis
        self._facet_error = outline.facet_error
        self._inner = np.linalg.norm(nearest_on(self.segments, np.zeros(2)), axis=1)
        self._outer = np.linalg.norm(self.segments, axis=2).max(axis=1)

    def radii(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest radius of each ring that the outline runs through."""
        outwards = np.argsort(self._inner)
        inner = self._inner[outwards]
        outer = np.maximum.accumulate(self._outer[outwards])
        is_gap = inner[1:] > outer[:-1] + _NOISE
        return inner[np.append(True, is_gap)], outer[np.append(is_gap, True)]

    def noise(self, inner: float, outer: float) -> float:
        """The m within which the outline is known, between two radii."""
        facets = self._facet_error[self._within(inner, outer)].max(initial=0.0)
        return float(facets) + max(_NOISE, _NOISE_PER_RADIUS * outer)

    def orders(self, inner: float, outer: float, possible: np.ndarray) -> np.ndarray:
        """Those of the orders `possible`, which ascend, that the outline has between two radii."""
        noise = self.noise(inner, outer)
        near = self.segments[self._within(inner - noise, outer + noise)]
        points, _ = sample_segments(near[:, 0], near[:, 1], noise / 2)
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        radii = np.linalg.norm(points, axis=1)
        probes = points[(radii > inner - noise / 2) & (radii < outer + noise / 2)] @ (1, 1j)

        def repeated(some: np.ndarray, orders: np.ndarray) -> np.ndarray:
            # After one step, 41 teeth look like 40. Any turn is a sum of these doubling ones.
            for steps in 2 ** np.arange(int(np.log2(orders[-1]))):
                turned = some[:, None] * np.exp(2j * np.pi * steps / orders)
                xy = np.stack([turned.real, turned.imag], axis=-1)
                distances, _ = tree.query(xy, distance_upper_bound=noise)
                orders = orders[np.isfinite(distances).all(axis=0)]
            return orders

        found = np.ones(1, int)
        for order in repeated(probes[:: len(probes) // _FEW_PROBES + 1], possible)[::-1]:
            if (found % order != 0).all():
                found = np.append(found, repeated(probes[::3], order[None]))
        return np.array([order for order in possible if (found % order == 0).any()])

    def _within(self, inner: float, outer: float) -> np.ndarray:
        return (self._outer >= inner) & (self._inner <= outer)


class _Rings:
    """Where two parts interlock at one height, for turns about one axis.

    Attributes:
        interlock: The width in m of the widest ring with both outlines in it. Below zero, it is the
            least room between a ring of the plug's and one of the socket's.
        shared: The inner and outer radius of each such ring that facets do not explain.
    """

    def __init__(self, cut: Cut, axis: np.ndarray) -> None:
        self.plug, self.socket = (_Polar(outline, axis) for outline in cut)
        plug_inner, plug_outer = self.plug.radii()
        socket_inner, socket_outer = self.socket.radii()
        inner = np.maximum.outer(plug_inner, socket_inner).ravel()
        outer = np.minimum.outer(plug_outer, socket_outer).ravel()
        self.interlock = float((outer - inner).max())
        self.shared = [
            (low, high)
            for low, high in zip(inner[inner < outer], outer[inner < outer], strict=True)
            if high - low > max(self.plug.noise(low, high), self.socket.noise(low, high))
        ]


def _order(cuts: list[_Rings]) -> int:
    possible = np.arange(1, MAX_ORDER + 1)
    for cut in cuts:
        for inner, outer in cut.shared:
            of_plug = cut.plug.orders(inner, outer, possible)
            of_socket = cut.socket.orders(inner, outer, possible)
            possible = np.intersect1d(possible, np.lcm.outer(of_plug, of_socket))
            if len(possible) == 1:
                return 1
    return CONTINUOUS if len(possible) == MAX_ORDER else int(possible[-1])


def _likely_axes(cuts: list[Cut]) -> list[np.ndarray]:
    """Points (2,) that the plug may turn about, first those of the most and largest outlines."""
    if not cuts:
        return []
    # About an axis outside the plug, a turn would carry it to another hole.
    plug_points = np.vstack([plug.segments[:, 0] for plug, _ in cuts])
    low = plug_points.min(axis=0)
    high = plug_points.max(axis=0)

    axes: list[np.ndarray] = []
    votes: list[float] = []
    for index in np.unique(np.linspace(0, len(cuts) - 1, _HEIGHTS_FOR_AXES).round().astype(int)):
        for outline in cuts[index]:
            for centre, area in _centres(outline):
                if (low <= centre).all() and (centre <= high).all():
                    axes.append(centre)
                    votes.append(0.0)
                    distances = np.linalg.norm(np.array(axes) - centre, axis=1)
                    votes[np.argmax(distances < _AXIS_RESOLUTION)] += abs(area) ** 0.5
    ranking = np.argsort(np.negative(votes), kind="stable")[:_MAX_AXES]
    return [axes[index] for index in ranking if votes[index]]


def _middle_of_mating(cuts: list[Cut]) -> np.ndarray:
    """(2,) the centre of what the plug turns towards the socket: of its circle, or its bounds."""
    segments = []
    gaps = []
    for plug, socket in cuts:
        points, _ = sample_segments(socket.segments[:, 0], socket.segments[:, 1], _MATING_REACH / 2)
        segments.append(plug.segments)
        gaps.append(KDTree(points).query(plug.segments.mean(axis=1))[0])
    gap = np.concatenate(gaps)
    mating = np.vstack(segments)[gap < gap.min() + _MATING_REACH]
    centre = _circle_centre(mating)
    return bounds_of(mating).mean(axis=0) if centre is None else centre


def _centres(outline: Outline) -> Iterator[tuple[np.ndarray, float]]:
    """The centre and the area of all the bodies together, of all the holes, and of each one."""
    loops = outline.loops()
    areas = np.array([cross(loop[:, 0], loop[:, 1]).sum() / 2 for loop in loops])
    moments = np.array([cross(loop[:, 0], loop[:, 1]) @ loop.sum(axis=1) / 6 for loop in loops])
    least_area = _NOISE**2
    for group in (areas > least_area, areas < -least_area):
        if group.sum() > 1:
            yield moments[group].sum(axis=0) / areas[group].sum(), areas[group].sum()
    for index in np.argsort(-np.abs(areas), kind="stable")[:_MAX_AXES]:
        if abs(areas[index]) > least_area:
            yield moments[index] / areas[index], areas[index]
            centre = _circle_centre(loops[index])
            if centre is not None:
                yield centre, areas[index]


def _circle_centre(loop: np.ndarray) -> np.ndarray | None:
    """The centre of the circle that most of a loop lies on, despite flats and notches; or None."""
    length = np.linalg.norm(loop[:, 1] - loop[:, 0], axis=1).sum()
    points, _ = sample_segments(loop[:, 0], loop[:, 1], length / _CIRCLE_POINTS)
    kept = points
    for _ in range(_CIRCLE_REFITS):
        # |p - c|² = r² is linear in c and in r² - |c|².
        terms = np.column_stack([2 * kept, np.ones(len(kept))])
        centre = np.linalg.lstsq(terms, (kept**2).sum(axis=1), rcond=None)[0][:2]
        radii = np.linalg.norm(points - centre, axis=1)
        errors = np.abs(radii - np.median(radii))
        kept = points[errors <= np.median(errors)]
    return centre if np.median(errors) < _ROUNDNESS * np.median(radii) else None
