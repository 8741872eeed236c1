"""Lines drawn into a view, such as a command's arrow. All points are in the world frame, in m."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Color = tuple[float, float, float]
"""Red, green and blue, each from 0 to 1."""
WANTED: Color = (0.1, 0.72, 0.3)
"""Green, for a command."""
ACTUAL: Color = (0.15, 0.45, 0.95)
"""Blue, for what the robot does."""

_MAX_HEAD_LENGTH = 0.1  # m
_HEAD_SPREAD = 0.6  # half the head's width, over its length
_MIN_ARROW_LENGTH = 1e-9  # m
_ARC_POINTS_PER_RADIAN = 5


@dataclass(frozen=True)
class Marker:
    """Line segments of one colour.

    Args:
        segments: (segments, 2, 3) the two ends of each, as `line` and `arrow` return them.
        color: Red, green and blue, each from 0 to 1.
        keep_in_view: The camera backs away until this marker is in the picture too.
    """

    segments: np.ndarray
    color: Color = WANTED
    keep_in_view: bool = False


def line(points: ArrayLike) -> np.ndarray:
    """Join points with straight segments.

    Args:
        points: (points, 3) positions.

    Returns:
        (points - 1, 2, 3) segments.
    """
    points = np.asarray(points, dtype=float)
    return np.stack([points[:-1], points[1:]], axis=1)


def arrow(points: ArrayLike) -> np.ndarray:
    """Join points with straight segments, and put an arrowhead at the last.

    Args:
        points: (points, 3) positions.

    Returns:
        (points + 1, 2, 3) segments, or none if the last two points coincide.
    """
    shaft = line(points)
    steps = shaft[:, 1] - shaft[:, 0]
    lengths = np.linalg.norm(steps, axis=1)
    if not lengths[-1] > _MIN_ARROW_LENGTH:
        return shaft[:0]

    forward = steps[-1] / lengths[-1]
    is_steep = abs(forward[2]) >= 0.9
    sideways = np.cross(forward, [1.0, 0.0, 0.0] if is_steep else [0.0, 0.0, 1.0])
    sideways /= np.linalg.norm(sideways)

    tip = shaft[-1, 1]
    head_length = min(_MAX_HEAD_LENGTH, lengths.sum() / 2)
    left_barb = tip - head_length * (forward + _HEAD_SPREAD * sideways)
    right_barb = tip - head_length * (forward - _HEAD_SPREAD * sideways)
    return np.concatenate([shaft, line([left_barb, tip, right_barb])])


def arc(
    centre: ArrayLike, radius: float, start: float = 0.0, turn: float = 2 * np.pi
) -> np.ndarray:
    """Points along a horizontal circle, for `line` or `arrow`.

    Args:
        centre: (3,) the circle's centre.
        radius: Its radius, m.
        start: The angle of the first point from the world's x axis, rad.
        turn: The angle from the first point to the last, rad. Positive is anticlockwise.

    Returns:
        (points, 3) positions.
    """
    count = 2 + int(abs(turn) * _ARC_POINTS_PER_RADIAN)
    angles = start + np.linspace(0.0, turn, count)
    directions = np.stack([np.cos(angles), np.sin(angles), np.zeros(count)], axis=1)
    return np.asarray(centre) + radius * directions
