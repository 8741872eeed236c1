"""Lines drawn into a view, such as a command's arrow. They are plain arrays in the world's frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Color = tuple[float, float, float]
WANTED: Color = (0.1, 0.72, 0.3)
ACTUAL: Color = (0.15, 0.45, 0.95)

_HEAD = 0.1  # m, at most


@dataclass(frozen=True)
class Marker:
    segments: np.ndarray
    """(count, 2, 3)"""
    color: Color = WANTED
    keep_in_view: bool = False
    """The camera backs away until this is in the picture too."""


def line(points: ArrayLike) -> np.ndarray:
    """The segments through some points."""
    points = np.asarray(points, dtype=float)
    return np.stack([points[:-1], points[1:]], axis=1)


def arrow(points: ArrayLike) -> np.ndarray:
    """The segments through some points, with a head at the last."""
    shaft = line(points)
    steps = shaft[:, 1] - shaft[:, 0]
    lengths = np.linalg.norm(steps, axis=1)
    if not lengths[-1] > 1e-9:
        return shaft[:0]
    along, tip = steps[-1] / lengths[-1], shaft[-1, 1]
    aside = np.cross(along, [0.0, 0.0, 1.0] if abs(along[2]) < 0.9 else [1.0, 0.0, 0.0])
    barbs = tip - min(_HEAD, lengths.sum() / 2) * (
        along + 0.6 * np.outer([1, -1], aside / np.linalg.norm(aside))
    )
    return np.concatenate([shaft, line([barbs[0], tip, barbs[1]])])


def arc(
    centre: ArrayLike, radius: float, start: float = 0.0, turn: float = 2 * np.pi
) -> np.ndarray:
    """Points on a level circle, from the angle `start` on."""
    angles = start + np.linspace(0.0, turn, 2 + int(abs(turn) * 5))
    return np.asarray(centre) + radius * np.stack(
        [np.cos(angles), np.sin(angles), 0 * angles], axis=1
    )
