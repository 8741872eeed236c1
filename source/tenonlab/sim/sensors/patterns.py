"""The rays of a ray caster, under Isaac Lab's names. Its frame has x forward, y left and z up."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import Range, require_finite, require_positive

MOST_RAYS = 2**17
_ROUNDING = 1e-6


class Rays(NamedTuple):
    starts: np.ndarray
    """(R, 3) m."""
    directions: np.ndarray
    """(R, 3) unit vectors."""


@dataclass(kw_only=True)
class GridPatternCfg:
    """Parallel rays from a rectangle about the origin. x changes fastest, and both rise."""

    size: tuple[float, float]
    """Along x and y, m."""
    resolution: float
    """The spacing, m."""
    direction: tuple[float, float, float] = (0.0, 0.0, -1.0)
    """That of every ray, in the sensor's frame: x forward, y left and z up."""

    def __post_init__(self) -> None:
        require_positive(self, "resolution")
        require_finite(self, "size", "direction")
        if min(self.size) < 0:
            raise BadKeyError("size", f"must be two lengths, and is {list(self.size)}.")
        if not any(self.direction):
            raise BadKeyError("direction", "is zero. Straight down is [0, 0, -1].")
        _require_few("resolution", math.prod(side / self.resolution + 1 for side in self.size))

    def rays(self) -> Rays:
        counts = [math.floor(side / self.resolution + _ROUNDING) + 1 for side in self.size]
        x, y = np.meshgrid(*((np.arange(n) - (n - 1) / 2) * self.resolution for n in counts))
        starts = np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])
        return Rays(starts, _unit(np.tile(self.direction, (x.size, 1))))


@dataclass(kw_only=True)
class RingPatternCfg:
    """A lidar's rings, from the lowest up. Each goes anticlockwise. Angles are in degrees."""

    horizontal_res: float
    """The angle between two rays of a ring."""
    horizontal_fov_range: Range = (-180.0, 180.0)
    """From x. A full turn leaves out its last ray, which would be its first again."""
    channels: int = 1
    """The number of rings."""
    vertical_fov_range: Range = (0.0, 0.0)
    """The lowest and the highest ring, above the horizontal."""

    def __post_init__(self) -> None:
        require_positive(self, "horizontal_res", "channels")
        low, high = self.horizontal_fov_range
        if not high - low <= 360:
            raise BadKeyError("horizontal_fov_range", "must span at most 360 degrees.")
        if not max(map(abs, self.vertical_fov_range)) <= 90:
            raise BadKeyError("vertical_fov_range", "must lie from -90 to 90 degrees.")
        if (self.channels > 1) != (self.vertical_fov_range[0] < self.vertical_fov_range[1]):
            problem = "one ring needs two equal ends, and more `channels` need two that differ."
            raise BadKeyError("vertical_fov_range", problem)
        _require_few("horizontal_res", self.channels * (high - low) / self.horizontal_res)

    def rays(self) -> Rays:
        low, high = self.horizontal_fov_range
        turns = np.arange(0, min(high - low + _ROUNDING, 360 - _ROUNDING), self.horizontal_res)
        rises = np.linspace(*self.vertical_fov_range, self.channels)
        turn, rise = (np.radians(each).ravel() for each in np.meshgrid(low + turns, rises))
        along = [np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]
        return Rays(np.zeros((len(turn), 3)), np.column_stack(along))


@dataclass(kw_only=True)
class PinholePatternCfg:
    """A ray through the middle of each pixel, row by row from the top left. It looks along x."""

    width: int
    """In pixels."""
    height: int
    """In pixels."""
    focal_length: float = 24.0
    """In any unit: only its ratio to `horizontal_aperture` counts."""
    horizontal_aperture: float = 20.955
    """The width of the image plane, in the unit of `focal_length`. Pixels are square."""

    def __post_init__(self) -> None:
        require_positive(self, "width", "height", "focal_length", "horizontal_aperture")
        _require_few("width", self.width * self.height)

    def rays(self) -> Rays:
        pixel = self.horizontal_aperture / self.width / self.focal_length
        left, up = np.meshgrid(*((n - 1) / 2 - np.arange(n) for n in (self.width, self.height)))
        along = np.column_stack([np.ones(up.size), pixel * left.ravel(), pixel * up.ravel()])
        return Rays(np.zeros((up.size, 3)), _unit(along))


def _require_few(key: str, rays: float) -> None:
    if rays > MOST_RAYS:
        problem = f"it makes {rays:,.0f} rays, and the limit is {MOST_RAYS:,}. Make it coarser."
        raise BadKeyError(key, problem)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
