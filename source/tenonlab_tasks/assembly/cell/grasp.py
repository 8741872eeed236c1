"""Where a gripper holds a plug: a search for pads on the plug and fingers off the socket.

In the hand's frame, u runs across the fingers, v along the way that they close, and z upwards. Both
parts are seen as skylines: points on their upper sides. The hand arrives from above, so a finger
that is clear of the socket's skyline when the plug is seated is clear all the way in.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.cell.gripper import Gripper
from tenonlab_tasks.assembly.parts import heights
from tenonlab_tasks.assembly.parts.polygons import bounds_of


class _Grade(NamedTuple):
    margin: float  # m, between the hand and the socket
    min_overlap: float  # m of pad on the plug


# Best first. A grasp of a better grade beats any of a worse one.
_GRADES = (
    _Grade(margin=5e-3, min_overlap=10e-3),
    _Grade(margin=2e-3, min_overlap=4e-3),
    _Grade(margin=0.5e-3, min_overlap=3e-3),
)
_WIDEST_MARGIN = _GRADES[0].margin
_USUAL_MARGIN = 2e-3  # m: of the palm above the plug, and of a floating hand from the socket
_STEP = 0.25e-3  # m, between the depths that are tried
_NO_POINT = -1.0  # m: stands for the v of nothing, being far outside any plug

_FINE_YAWS = np.radians(np.arange(-85, 91, 5))
_COARSE_YAWS = np.radians(np.arange(-75, 91, 15))
_OFFSETS = np.array([-0.8, -0.6, -0.4, -0.2, 0.2, 0.4, 0.6, 0.8])  # of the plug's radius


@dataclass(frozen=True, eq=False)
class Grasp:
    """A grasp with the hand pointing down, in the working frame, in metres.

    Attributes:
        pos: (3,) the tool frame's origin, between the fingertips.
        yaw: The fingers close along y, turned by this about z. In radians.
        width: The distance between the pads.
        boxes: (n, 10) a centre, a quaternion wxyz and half sizes each. The first three are the
            fingertips and the palm.
        clearance: The least distance of the boxes from the socket, seated and all the way in.
        overlap: The height from the fingers' ends up to where the pads last touch the plug.
        clear: False if no real grasp exists, and the hand floats just clear of the socket.
    """

    pos: np.ndarray
    yaw: float
    width: float
    boxes: np.ndarray
    clearance: float
    overlap: float
    clear: bool


@dataclass(frozen=True, kw_only=True)
class _Pinch:
    """A place for the fingers, in the hand's frame."""

    yaw: float
    u: float
    v_low: float  # of one pad
    v_high: float  # of the other
    z: float  # of the fingers' ends
    overlap: float
    score: float  # Higher is better, within a grade.
    grade: int = len(_GRADES)  # An index of _GRADES, or past their end if it meets none.

    @property
    def v_middle(self) -> float:
        return (self.v_low + self.v_high) / 2


def choose_grasp(
    plug: np.ndarray, socket: np.ndarray, gripper: Gripper, turns: bool = False
) -> Grasp:
    """Search over yaw, height and, if need be, a sideways offset for the best grasp.

    Args:
        plug: Triangles (F, 3, 3) in the working frame, in metres, in the assembled pose.
        socket: Likewise.
        gripper: The gripper that is to hold the plug.
        turns: Whether it is to turn the plug, which would twist out of a pinch on its corners.

    Returns:
        The best grasp, or a hand that floats above the socket if there is none.
    """
    search = _Search(plug, socket, gripper)
    pinches = list(search.pinches(_FINE_YAWS, offsets=[0.0]))
    if turns and pinches:
        return search.grasp(_best(_on_flats(pinches)), clear=True)
    if not pinches or _is_poor(_best(pinches), gripper):
        off_centre = search.pinches(_COARSE_YAWS, offsets=search.plug_radius * _OFFSETS)
        pinches = [*off_centre, *pinches]
    if not pinches:
        return search.grasp(_best(search.floating_places()), clear=False)
    return search.grasp(_best(pinches), clear=True)


def grasp_at(
    plug: np.ndarray, socket: np.ndarray, gripper: Gripper, pos: np.ndarray, yaw: float
) -> Grasp:
    """Close the fingers with the tool at `pos`, (3,), and at `yaw`. The rest is as for the search.

    Raises:
        ConfigError: If they cannot hold the plug there.
    """
    search = _Search(plug, socket, gripper)
    u, _, tool_z = hand_axes(yaw) @ pos
    return search.grasp(search.pinch_at(yaw, u, tool_z - gripper.tool_height), clear=True)


def hand_axes(yaw: float) -> np.ndarray:
    """(3, 3) the directions u, v and z of a hand at `yaw`, as rows, in the working frame."""
    cos = np.cos(yaw)
    sin = np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


class _Search:
    """The skylines of one assembly, and the places that one gripper can take among them."""

    def __init__(self, plug: np.ndarray, socket: np.ndarray, gripper: Gripper) -> None:
        self.gripper = gripper
        plug_bounds = bounds_of(plug)
        self.plug_top = float(plug_bounds[1, 2])
        self.plug_radius = np.linalg.norm(plug_bounds[1, :2])
        self.plug = heights.skyline(plug, heights.Grid.over(plug_bounds, 0.4e-3, max_lines=150))

        reach = self.plug_radius + gripper.radius + _WIDEST_MARGIN
        in_reach = np.clip(bounds_of(socket), -reach, reach)
        self.socket = heights.skyline(socket, heights.Grid.over(in_reach, 0.6e-3, max_lines=250))

    def pinches(self, yaws: np.ndarray, offsets: Iterable[float]) -> Iterator[_Pinch]:
        """For each yaw and each offset along u, the best height at which to close on the plug."""
        # The fingers end above the plug's lowest point, so a plug that is clear has them clear too.
        max_depth = min(self.plug_top - 1e-3, self.gripper.palm_height - _USUAL_MARGIN)
        depths = _STEP * np.arange(max(int(max_depth / _STEP), 1))
        lowest_z = self.plug_top - depths[-1]
        plug = self.plug[self.plug[:, 2] >= lowest_z]
        socket = self.socket[self.socket[:, 2] > lowest_z - _WIDEST_MARGIN]
        # For each point of the plug, the index of the first depth that reaches it.
        levels = np.ceil((self.plug_top - plug[:, 2]) / _STEP - 1e-3).astype(int)

        for yaw in yaws:
            plug_u, plug_v, _ = _turned(plug, yaw)
            turned_socket = _turned(socket, yaw)
            for u in offsets:
                closed = _close_fingers(self.gripper, plug_u - u, plug_v, levels, len(depths))
                pinch = self._at_best_depth(yaw, u, depths, closed, turned_socket)
                if pinch is not None:
                    yield pinch

    def pinch_at(self, yaw: float, u: float, z: float) -> _Pinch:
        """The fingers closed on the plug, with their ends at `z`."""
        gripper = self.gripper
        lowest = max(self.plug_top - gripper.palm_height, 0.0)
        highest = self.plug_top - _GRADES[-1].min_overlap
        if not lowest - _STEP <= z <= highest + _STEP:
            raise ConfigError(
                f"the pads hold the plug with the tool {lowest + gripper.tool_height:.4f} to "
                f"{highest + gripper.tool_height:.4f} m above its lower end. "
                "Give `pos` a z within that, in metres."
            )
        plug = self.plug[self.plug[:, 2] >= z]
        levels = ((self.plug_top - plug[:, 2]) / _STEP).astype(int)
        plug_u, plug_v, _ = _turned(plug, yaw)
        count = int((self.plug_top - z) / _STEP) + 1
        closed = _close_fingers(gripper, plug_u - u, plug_v, levels, count)
        v_low, v_high, overlap = (each[-1] for each in closed)
        if overlap <= 0:
            raise ConfigError("the pads miss the plug there. Bring `pos` nearer to its middle.")
        if v_high - v_low > gripper.stroke:
            raise ConfigError(
                f"the plug is {(v_high - v_low) * 1e3:.1f} mm wide there, and the gripper opens "
                f"to {gripper.stroke * 1e3:.1f} mm. Grip elsewhere, or at another yaw."
            )
        return _Pinch(yaw=yaw, u=u, v_low=v_low, v_high=v_high, z=z, overlap=overlap, score=0.0)

    def floating_places(self) -> Iterator[_Pinch]:
        """For each yaw, the lowest place for fingers that cannot reach the plug or span it."""
        half_stroke = self.gripper.stroke / 2
        for yaw in _FINE_YAWS:
            _, plug_v, _ = _turned(self.plug, yaw)
            v_low, v_high = np.clip([[plug_v.min()], [plug_v.max()]], -half_stroke, half_stroke)
            z_for_plug = self.plug_top
            if np.abs(plug_v).max() <= half_stroke:
                z_for_plug -= min(self.plug_top / 2, _USUAL_MARGIN)
            socket = _turned(self.socket, yaw)
            z_for_socket = _lowest_z(self.gripper, socket, 0.0, v_low, v_high, _USUAL_MARGIN)[0]
            z = max(z_for_plug, z_for_socket)
            yield _Pinch(
                yaw=yaw,
                u=0.0,
                v_low=v_low[0],
                v_high=v_high[0],
                z=z,
                overlap=max(self.plug_top - z, 0.0),
                score=-z - _wrist_cost(yaw),
            )

    def grasp(self, pinch: _Pinch, clear: bool) -> Grasp:
        """The whole hand at a pinch, in the working frame."""
        gripper = self.gripper
        centres, half_sizes = _boxes(gripper, pinch)
        tool = np.array([[pinch.u, pinch.v_middle, pinch.z + gripper.tool_height]])
        quats = np.tile([np.cos(pinch.yaw / 2), 0, 0, np.sin(pinch.yaw / 2)], (len(centres), 1))

        from_centres = _turned(self.socket, pinch.yaw).T[:, None] - centres
        # On its way in, a box passes through all the space above it.
        from_centres[..., 2] = np.minimum(from_centres[..., 2], 0)
        outside_boxes = np.maximum(np.abs(from_centres) - half_sizes, 0)
        return Grasp(
            pos=_turned(tool, -pinch.yaw)[:, 0],
            yaw=float(pinch.yaw),
            width=float(pinch.v_high - pinch.v_low),
            boxes=np.hstack([_turned(centres, -pinch.yaw).T, quats, half_sizes]),
            clearance=float(np.linalg.norm(outside_boxes, axis=-1).min()),
            overlap=float(pinch.overlap),
            clear=clear,
        )

    def _at_best_depth(
        self, yaw: float, u: float, depths: np.ndarray, closed: "_Closed", socket: np.ndarray
    ) -> _Pinch | None:
        v_low, v_high, overlap = closed
        z = self.plug_top - depths
        width = v_high - v_low
        lever = np.hypot(u + 1e-4, (v_low + v_high) / 2)  # Lopsided, as the wrist's cost is.
        # The narrowest pinch is square to the plug's faces. After that come a straight wrist, a
        # grip near the plug's axis, and a short reach.
        cost = 0.5 * width + _wrist_cost(yaw) + 0.3 * lever + 0.05 * depths
        score = np.minimum(overlap, self.gripper.pad_length) - cost

        for grade, (margin, min_overlap) in enumerate(_GRADES):
            holding = np.flatnonzero((overlap >= min_overlap) & (width <= self.gripper.stroke))
            if not len(holding):
                continue
            lowest_z = _lowest_z(self.gripper, socket, u, v_low[holding], v_high[holding], margin)
            clear = holding[z[holding] >= lowest_z - 1e-6]
            if not len(clear):
                continue
            best = clear[score[clear].argmax()]
            return _Pinch(
                yaw=yaw,
                u=u,
                v_low=v_low[best],
                v_high=v_high[best],
                z=z[best],
                overlap=overlap[best],
                score=score[best],
                grade=grade,
            )
        return None


def _boxes(gripper: Gripper, pinch: _Pinch) -> tuple[np.ndarray, np.ndarray]:
    """The centres and the half sizes, (n, 3) each, in the hand's frame."""
    fingers = [
        (pad + side * size[1] / 2, underside, size)
        for size, underside in gripper.finger_boxes
        for pad, side in ((pinch.v_high, 1), (pinch.v_low, -1))
    ]
    palm = [(pinch.v_middle, underside, size) for size, underside in gripper.palm_boxes]
    boxes = [*fingers[:2], *palm, *fingers[2:]]
    centres = [(pinch.u, v, pinch.z + underside + size[2] / 2) for v, underside, size in boxes]
    return np.array(centres), np.array([size for _, _, size in boxes]) / 2


def _best(pinches: Iterable[_Pinch]) -> _Pinch:
    return max(pinches, key=lambda pinch: (-pinch.grade, pinch.score))


def _on_flats(pinches: list[_Pinch]) -> list[_Pinch]:
    """Of pinches in the order of their yaws, those that no turn of the hand would narrow."""
    widths = np.array([pinch.v_high - pinch.v_low for pinch in pinches])
    narrowest_near = np.minimum(np.roll(widths, 1), np.roll(widths, -1))
    return [pinches[index] for index in np.flatnonzero(widths <= narrowest_near + _STEP / 5)]


def _is_poor(pinch: _Pinch, gripper: Gripper) -> bool:
    """Whether it is of the last grade, or far from the plug's axis."""
    return pinch.grade == len(_GRADES) - 1 or abs(pinch.v_middle) > gripper.finger_size[0] / 2


def _wrist_cost(yaw: float) -> float:
    # Slightly lopsided, so that rounding never decides between mirror images.
    return 0.6e-3 * abs(yaw - 0.01)


def _turned(points: np.ndarray, yaw: float) -> np.ndarray:
    """Points (N, 3) as rows u, v and z, in the frame of a hand at `yaw`."""
    return hand_axes(yaw) @ points.T


class _Closed(NamedTuple):
    """Fingers that have closed on the plug, for each depth of their ends below its top."""

    v_low: np.ndarray  # where one finger stops
    v_high: np.ndarray  # where the other does
    overlap: np.ndarray  # how far up both pads touch


def _close_fingers(
    gripper: Gripper, u: np.ndarray, v: np.ndarray, levels: np.ndarray, num_levels: int
) -> _Closed:
    """Close on the plug's points, whose u is measured from the middle of the fingers."""
    before_finger = np.abs(u) <= gripper.finger_size[0] / 2
    # Only the middle half of the pad counts: a plug that touches just its edges would twist out.
    before_pad = np.abs(u) <= gripper.pad_width / 4

    def close_one(outwards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stop = _outline(outwards[before_finger], levels[before_finger], num_levels)
        at_pad = _outline(outwards[before_pad], levels[before_pad], num_levels)
        first_touch = np.searchsorted(at_pad, stop - gripper.pad_give)
        return stop, np.where(at_pad > _NO_POINT, np.arange(num_levels) - first_touch, 0)

    low_stop, low_levels_touched = close_one(-v)
    high_stop, high_levels_touched = close_one(v)
    overlap = np.minimum(low_levels_touched, high_levels_touched) * _STEP
    return _Closed(-low_stop, high_stop, overlap)


def _outline(v: np.ndarray, levels: np.ndarray, num_levels: int) -> np.ndarray:
    """The greatest v from the plug's top down to each level."""
    greatest = np.full(num_levels, _NO_POINT)
    np.maximum.at(greatest, levels, v)
    return np.maximum.accumulate(greatest)


def _lowest_z(
    gripper: Gripper,
    socket: np.ndarray,
    u: float,
    v_low: np.ndarray,
    v_high: np.ndarray,
    margin: float,
) -> np.ndarray:
    """For each pair of pads, how low the fingers can end with the hand `margin` from the socket."""
    lowest = []
    for size, underside in gripper.finger_boxes:
        v = np.array([v_low - size[1] / 2, v_high + size[1] / 2])
        footprint = np.array(size[:2]) + 2 * margin
        lowest.append(_highest_under(socket, u, v, footprint).max(axis=0) - underside)
    for size, underside in gripper.palm_boxes:
        footprint = np.array(size[:2]) + 2 * margin
        lowest.append(_highest_under(socket, u, (v_low + v_high) / 2, footprint) - underside)
    return np.max(lowest, axis=0) + margin


def _highest_under(points: np.ndarray, u: float, v: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The highest point under a rectangle centred at u and at each v, erring on the high side."""
    _, strip_v, strip_z = points[:, np.abs(points[0] - u) <= size[0] / 2]

    # The strip's profile along v, in bins. Two more at the ends gather what is out of range.
    half_window = int(np.ceil(size[1] / 2 / _STEP))
    first_v = v.min() - (half_window + 0.5) * _STEP
    num_bins = int(np.ptp(v) / _STEP) + 2 * half_window + 2
    bins = np.clip((strip_v - first_v) / _STEP + 1, 0, num_bins + 1).astype(int)
    profile = np.full(num_bins + 2, -np.inf)
    np.maximum.at(profile, bins, strip_z)

    highest = maximum_filter1d(profile[1:-1], 2 * half_window + 1)
    return highest[((v - first_v) / _STEP).astype(int)]
