"""A robot file's `gripper`: as the boxes that collide, and as the bodies that are shown.

A hand arrives from above, so only the widest that a shape has been so far, from its lower end up,
decides what it can meet. That outline is covered by a few boxes, one on top of another.
"""

import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import blame
from tenonlab.sim.arm_cfg import GripperCfg
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND, Gripper, Size
from tenonlab_tasks.assembly.cell.shapes import mesh_of
from tenonlab_tasks.assembly.parts.polygons import Mesh, bounds_of

KEY = "robot.gripper"

_LARGEST = 0.5  # m
_SLICES = 48
_FINGER_BOXES = 4
_PALM_BOXES = 2
_NO_GAIN = 0.02  # of a shape's volume. A further box must save more.


def gripper_of(cfg: GripperCfg | None) -> Gripper:
    """What the grasp search and the contact know of it. None is the Franka Hand."""
    if cfg is None:
        return FRANKA_HAND
    finger, palm = shapes_of(cfg)
    fingertip, *finger_tiers = _cover(finger.triangles, _FINGER_BOXES, is_centred=False)
    lowest_palm, *palm_tiers = _cover(palm.triangles, _PALM_BOXES, is_centred=True)
    length = float(np.ptp(finger.triangles[..., 2]))
    pad_width, pad_length = cfg.pad or (fingertip[0], min(fingertip[0], length))
    if pad_length > length + 1e-6:
        problem = f"is {pad_length:g} m long, and the finger only {length:g} m. Shorten it."
        raise BadKeyError(f"{KEY}.pad", problem)
    width = float(np.ptp(finger.triangles[..., 0]))
    if cfg.pad is not None and pad_width > width + 1e-6:
        problem = f"is {pad_width:g} m across, and the finger only {width:g} m. Narrow it."
        raise BadKeyError(f"{KEY}.pad", problem)
    return Gripper(
        name="gripper",
        finger_size=fingertip,
        finger_tiers=tuple(finger_tiers),
        palm_size=lowest_palm,
        palm_tiers=tuple(palm_tiers),
        palm_height=cfg.palm_height or length,
        pad_width=pad_width,
        pad_length=pad_length,
        pad_give=FRANKA_HAND.pad_give,
        stroke=cfg.stroke,
        tool_height=pad_length / 2 if cfg.tool_height is None else cfg.tool_height,
        grip_force=cfg.grip_force,
    )


def shapes_of(cfg: GripperCfg) -> tuple[Mesh, Mesh]:
    """A finger and the palm in the tool's axes, with their far ends at z = 0 and centred in x.

    The finger's pad lies in y = 0, and the palm is centred in y.
    """
    with blame(f"{KEY}.finger"):
        finger = mesh_of(cfg.finger, _LARGEST)
    with blame(f"{KEY}.palm"):
        palm = mesh_of(cfg.palm, _LARGEST)
    low, high = bounds_of(palm.triangles)
    palm = Mesh(palm.vertices - [*(low + high)[:2] / 2, high[2]], palm.faces)

    # A finger's root may be cranked, so its tip tells where the pad is.
    low, high = bounds_of(finger.triangles)
    tip = _between(finger.triangles, high[2] - (high[2] - low[2]) / 8, high[2])
    pad = [(tip[:, 0].min() + tip[:, 0].max()) / 2, tip[:, 1].min(), high[2]]
    return Mesh(finger.vertices - pad, finger.faces), palm


def _cover(triangles: np.ndarray, most: int, is_centred: bool) -> list[Size]:
    """The sizes of boxes that cover a shape from z = 0 backwards."""
    cuts = np.linspace(0.0, triangles[..., 2].min(), _SLICES + 1)
    reaches = np.array([_reach(_between(triangles, cut, 0.0), is_centred) for cut in cuts[1:]])
    areas = reaches.prod(axis=1)

    def volume(ends: list[int]) -> float:
        return float(areas[ends] @ np.diff(ends, prepend=-1))

    ends = [_SLICES - 1]  # the last slice of each box
    while len(ends) < most:
        split = min((sorted([*ends, end]) for end in range(_SLICES - 1)), key=volume)
        if volume(split) > (1 - _NO_GAIN) * volume(ends):
            break
        ends = split
    lengths = np.diff(ends, prepend=-1) * -cuts[1]
    return [
        (float(width), float(thickness), float(length))
        for (width, thickness), length in zip(reaches[ends], lengths, strict=True)
    ]


def _reach(points: np.ndarray, is_centred: bool) -> tuple[float, float]:
    width, both_ways = 2 * np.abs(points[:, :2]).max(axis=0)
    return width, both_ways if is_centred else points[:, 1].max()


def _between(triangles: np.ndarray, low: float, high: float) -> np.ndarray:
    """(N, 3) the corners of what lies of the triangles above `low`, up to their top at `high`."""
    low += 1e-6 * (high - low)  # A face that lies in the cut belongs to the next slice.
    starts = triangles.reshape(-1, 3)
    ends = np.roll(triangles, 1, axis=1).reshape(-1, 3)
    crosses = (starts[:, 2] < low) != (ends[:, 2] < low)
    along = (ends - starts)[crosses]
    in_cut = starts[crosses] + along * ((low - starts[crosses, 2]) / along[:, 2])[:, None]
    return np.vstack([starts[starts[:, 2] >= low], in_cut])
