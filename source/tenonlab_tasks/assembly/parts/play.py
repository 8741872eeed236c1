"""How far a plug can lean in its socket before the walls stop it.

At the height z the plug can move along x by `forth(z)` one way and by `back(z)` the other. A small
lean θ about y moves two heights apart by θ |z₁ - z₂|, so

    θ ≤ (forth(z₁) + back(z₂)) / |z₁ - z₂|
"""

import numpy as np
import trimesh

from tenonlab_tasks.assembly.parts.ragged import spread
from tenonlab_tasks.assembly.parts.sections import cut

_NUM_LEVELS = 20
_INSET = 0.02e-3  # m from the ends, where a cut would lie in a face
_LINE_SPACING = 0.1e-3  # m between the lines along x on which the gaps are measured


def angular_play(plug: trimesh.Trimesh, socket: trimesh.Trimesh, sunk: float = 0.0) -> float:
    """The greatest lean about y, in rad, either way. It is inf if no walls bound it.

    Floors and shoulders are left out, so the true play may be less.

    Args:
        plug: In the assembled pose, in m. It leaves along +z.
        socket: In the same frame.
        sunk: m by which the plug is below that pose.
    """
    low = max(plug.bounds[0, 2] - sunk, socket.bounds[0, 2]) + _INSET
    high = min(plug.bounds[1, 2] - sunk, socket.bounds[1, 2]) - _INSET
    if low >= high:
        return np.inf
    levels = np.linspace(low, high, _NUM_LEVELS)
    lines = np.arange(plug.bounds[0, 1] + _LINE_SPACING / 2, plug.bounds[1, 1], _LINE_SPACING)
    forth, back = np.transpose(
        [_room(_faces(plug, z + sunk, lines), _faces(socket, z, lines)) for z in levels]
    )
    upper, lower = np.tril_indices(_NUM_LEVELS, -1)
    apart = levels[upper] - levels[lower]
    one_way = ((forth[upper] + back[lower]) / apart).min()
    other_way = ((back[upper] + forth[lower]) / apart).min()
    return float(max(one_way, other_way))


def _faces(mesh: trimesh.Trimesh, z: float, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the lines cross faces that look along +x, and faces that look along -x.

    Each is (lines, crossings) m of x, filled up with NaN.
    """
    segments = cut(mesh, np.array([0, 0, z]), np.eye(3))
    rises = segments[:, 1, 1] > segments[:, 0, 1]  # The material is on a segment's left.
    return _crossings(segments[rises], lines), _crossings(segments[~rises], lines)


def _crossings(segments: np.ndarray, lines: np.ndarray) -> np.ndarray:
    first, beyond = np.searchsorted(lines, np.sort(segments[:, :, 1], axis=1)).T
    segment, step = spread(beyond - first)
    line = first[segment] + step
    (x0, y0), (x1, y1) = segments[segment].transpose(1, 2, 0)
    x = x0 + (lines[line] - y0) * (x1 - x0) / (y1 - y0)

    counts = np.bincount(line, minlength=len(lines))
    table = np.full((len(lines), counts.max(initial=0)), np.nan)
    table[spread(counts)] = x[np.argsort(line)]
    return table


def _room(
    plug: tuple[np.ndarray, np.ndarray], socket: tuple[np.ndarray, np.ndarray]
) -> tuple[float, float]:
    """m that the plug can move along +x and along -x, given each part's `_faces`."""
    return _least_gap(plug[0], socket[1]), _least_gap(socket[0], plug[1])


def _least_gap(left: np.ndarray, right: np.ndarray) -> float:
    gaps = right[:, None, :] - left[:, :, None]
    return float(gaps[gaps >= 0].min(initial=np.inf))
