"""Where the Franka's hand holds a plug: a search over yaw and height for pads on the plug and fingers off the socket.

In the hand's frame, u runs across the fingers and v along the way they close. The hand arrives from above, so a
finger that is clear of the socket's skyline when seated is clear all the way in.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from tenonlab_tasks.assembly.parts import heights

# The hand, as boxes. Heights are measured up from the fingers' ends.
_FINGER = np.array([21e-3, 28.5e-3, 54e-3])
_PALM = np.array([63e-3, 204e-3, 66e-3])
_PAD_MIDDLE = (
    6e-3  # The pad is twice as wide, but a plug that touches only its edges would twist out.
)
_SITE_HEIGHT = 9e-3
_PALM_HEIGHT = _SITE_HEIGHT + 0.1034 - _PALM[2]
_OPENING = 80e-3

# (margin to the socket, least length of pad on the plug), best first.
_GRADES = ((5e-3, 10e-3), (2e-3, 4e-3), (0.5e-3, 3e-3))
_USUAL_MARGIN = 2e-3
_FULL_OVERLAP = 18e-3  # More pad on the plug than this gains nothing.
_PAD_GIVE = 0.7e-3  # The plug counts as touching a rubber pad when it is this near.
_STEP = 0.25e-3


@dataclass(frozen=True, eq=False)
class Grasp:
    """A grasp with the hand pointing down, in the working frame."""

    pos: np.ndarray  # (3,) the site between the fingertips
    yaw: float  # The fingers close along y, turned by this about z. Within ±π/2.
    width: float  # between the pads
    boxes: np.ndarray  # (3, 10) two fingers and the palm: centre, quaternion wxyz, half sizes
    clearance: float  # the least distance of the boxes from the socket, seated and all the way in
    overlap: float  # from the fingers' ends up to where the pads last touch the plug
    clear: bool  # False: no real grasp exists, and the hand floats just clear of the socket.


@dataclass(frozen=True)
class _Pinch:
    """A place for the fingers, in the hand's frame. `ends` is the height of their ends."""

    rank: tuple[int, float]
    yaw: float
    u: float
    low: float
    high: float
    ends: float
    overlap: float


def choose(plug: np.ndarray, socket: np.ndarray) -> Grasp:
    """The best grasp of a plug in a socket, both given as triangles (F, 3, 3) in the working frame."""
    bounds = np.array([plug.min(axis=(0, 1)), plug.max(axis=(0, 1))])
    reach = np.linalg.norm(bounds[1, :2]) + np.linalg.norm(_PALM[:2]) / 2 + _GRADES[0][0]
    nearby = np.clip([socket.min(axis=(0, 1)), socket.max(axis=(0, 1))], -reach, reach)
    held = heights.skyline(plug, heights.Grid.over(bounds, 0.4e-3, 150))
    obstacles = heights.skyline(socket, heights.Grid.over(nearby, 0.6e-3, 250))
    top = float(bounds[1, 2])

    best = _best(_pinches(held, obstacles, top, range(-85, 91, 5), [0.0]))
    if (
        best is None
        or best.rank[0] == 1 - len(_GRADES)
        or abs(best.low + best.high) / 2 > _FINGER[0] / 2
    ):
        offsets = np.linalg.norm(bounds[1, :2]) * np.array(
            [-0.8, -0.6, -0.4, -0.2, 0.2, 0.4, 0.6, 0.8]
        )
        best = _best(
            [
                *_pinches(held, obstacles, top, range(-75, 91, 15), offsets),
                *([best] if best else []),
            ]
        )
    return _grasp(best or _hover(held, obstacles, top), obstacles, clear=best is not None)


def _best(pinches: Iterable[_Pinch]) -> _Pinch | None:
    return max(pinches, key=lambda pinch: pinch.rank, default=None)


def _pinches(
    held: np.ndarray,
    obstacles: np.ndarray,
    top: float,
    degrees: Iterable[int],
    offsets: Iterable[float],
) -> Iterator[_Pinch]:
    """For each yaw and each offset across the fingers, the best height at which they can close on the plug."""
    # The fingers end above the plug's lowest point, so that lifting the plug clear lifts them clear too.
    depths = _STEP * np.arange(max(int(min(top - 1e-3, _PALM_HEIGHT - _USUAL_MARGIN) / _STEP), 1))
    ends = top - depths
    held = held[held[:, 2] >= ends[-1]]
    levels = np.ceil((top - held[:, 2]) / _STEP - 1e-3).astype(int)
    obstacles = obstacles[obstacles[:, 2] > ends[-1] - _GRADES[0][0]]
    for yaw in np.radians(list(degrees)):
        (plug_u, plug_v, _), socket = _turned(held, yaw), _turned(obstacles, yaw)
        for u in offsets:
            low, high, overlap = _close(plug_u - u, plug_v, levels, len(depths))
            # The narrowest pinch is square to the faces. Then a straight wrist, the plug's axis, and a short reach.
            lever = np.hypot(u + 1e-4, (low + high) / 2)
            cost = 0.5 * (high - low) + _wrist_cost(yaw) + 0.3 * lever + 0.05 * depths
            score = np.minimum(overlap, _FULL_OVERLAP) - cost
            for grade, (margin, least) in enumerate(_GRADES):
                good = np.flatnonzero((overlap >= least) & (high - low <= _OPENING))
                if len(good):
                    good = good[
                        ends[good] >= _lowest_ends(socket, u, low[good], high[good], margin) - 1e-6
                    ]
                if len(good):
                    k = good[score[good].argmax()]
                    yield _Pinch((-grade, score[k]), yaw, u, low[k], high[k], ends[k], overlap[k])
                    break


def _wrist_cost(yaw: float) -> float:
    return 0.6e-3 * abs(
        yaw - 0.01
    )  # Slightly lopsided, so that rounding never decides between mirror images.


def _close(
    u: np.ndarray, v: np.ndarray, levels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each depth below the plug's top: where the two fingers stop, and how far up both pads touch."""
    finger, pad = np.abs(u) <= _FINGER[0] / 2, np.abs(u) <= _PAD_MIDDLE / 2
    stops, touching = [], []
    for side in (-v, v):
        stop, at_pad = (_outline(side[strip], levels[strip], count) for strip in (finger, pad))
        stops.append(stop)
        touching.append(
            np.where(at_pad > -1, np.arange(count) - np.searchsorted(at_pad, stop - _PAD_GIVE), 0)
        )
    return -stops[0], stops[1], np.minimum(*touching) * _STEP


def _outline(v: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
    """The greatest v down to each level, or -1 where there is no point yet."""
    greatest = np.full(count, -1.0)
    np.maximum.at(greatest, levels, v)
    return np.maximum.accumulate(greatest)


def _lowest_ends(
    socket: np.ndarray, u: float, low: np.ndarray, high: np.ndarray, margin: float
) -> np.ndarray:
    """How low the fingers' ends can go, with pads at `low` and `high`, before the hand is `margin` from the socket."""
    fingers = _highest(
        socket, u, np.array([low - _FINGER[1] / 2, high + _FINGER[1] / 2]), _FINGER[:2] + 2 * margin
    )
    palm = _highest(socket, u, (low + high) / 2, _PALM[:2] + 2 * margin)
    return np.maximum(fingers.max(axis=0), palm - _PALM_HEIGHT) + margin


def _highest(points: np.ndarray, u: float, v: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The highest point under a rectangle of `size` centred at u and at each v, erring on the high side."""
    half = int(np.ceil(size[1] / 2 / _STEP))
    first, count = v.min() - (half + 0.5) * _STEP, int(np.ptp(v) / _STEP) + 2 * half + 2
    _, along, z = points[:, np.abs(points[0] - u) <= size[0] / 2]
    profile = np.full(count + 2, -np.inf)  # The two end bins gather what is out of range.
    np.maximum.at(profile, np.clip((along - first) / _STEP + 1, 0, count + 1).astype(int), z)
    return maximum_filter1d(profile[1:-1], 2 * half + 1)[((v - first) / _STEP).astype(int)]


def _hover(held: np.ndarray, obstacles: np.ndarray, top: float) -> _Pinch:
    """The lowest place for fingers that cannot reach the plug or span it."""
    places = []
    for yaw in np.radians(np.arange(-85, 91, 5)):
        v = _turned(held, yaw)[1]
        low, high = np.clip([[v.min()], [v.max()]], -_OPENING / 2, _OPENING / 2)
        lowest = top - min(top / 2, _USUAL_MARGIN) if np.abs(v).max() <= _OPENING / 2 else top
        ends = max(lowest, _lowest_ends(_turned(obstacles, yaw), 0.0, low, high, _USUAL_MARGIN)[0])
        places.append(_Pinch((0, -ends - _wrist_cost(yaw)), yaw, 0.0, low[0], high[0], ends, 0.0))
    best = max(places, key=lambda pinch: pinch.rank)
    return replace(best, overlap=max(top - best.ends, 0.0))


def _grasp(pinch: _Pinch, obstacles: np.ndarray, clear: bool) -> Grasp:
    middle = (pinch.low + pinch.high) / 2
    halves = np.array([_FINGER, _FINGER, _PALM]) / 2
    centres = np.array(
        [
            [pinch.u, pinch.high + halves[0, 1], pinch.ends + halves[0, 2]],
            [pinch.u, pinch.low - halves[1, 1], pinch.ends + halves[1, 2]],
            [pinch.u, middle, pinch.ends + _PALM_HEIGHT + halves[2, 2]],
        ]
    )
    offsets = _turned(obstacles, pinch.yaw).T[:, None] - centres
    offsets[..., 2] = np.minimum(
        offsets[..., 2], 0
    )  # On its way in, a box passes through all the space above it.
    clearance = np.linalg.norm(np.maximum(np.abs(offsets) - halves, 0), axis=-1).min()
    quat = np.tile([np.cos(pinch.yaw / 2), 0, 0, np.sin(pinch.yaw / 2)], (3, 1))
    return Grasp(
        pos=_turned(np.array([[pinch.u, middle, pinch.ends + _SITE_HEIGHT]]), -pinch.yaw)[:, 0],
        yaw=float(pinch.yaw),
        width=float(pinch.high - pinch.low),
        boxes=np.hstack([_turned(centres, -pinch.yaw).T, quat, halves]),
        clearance=float(clearance),
        overlap=float(pinch.overlap),
        clear=clear,
    )


def _turned(points: np.ndarray, yaw: float) -> np.ndarray:
    """Points (N, 3) as rows u, v and z, in the frame of a hand at `yaw`."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ points.T
