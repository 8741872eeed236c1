"""The config keys of `task.view.*`."""

import math
from dataclasses import dataclass, field

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import require_positive

_MOST_PIXELS = 4096


@dataclass(kw_only=True)
class ViewCfg:
    look_at: str | None = None
    """An entity, a body or a site, which the camera follows and fits into the picture. Null: the first entity."""
    azimuth: float = 135.0
    """Degrees from where that points at the start of an episode to where the camera points. At 0 it is behind."""
    elevation: float = 20.0
    """Degrees by which the camera looks down."""
    zoom: float = 1.0
    opacity: dict[str, float] = field(default_factory=dict)
    """From 0 to 1, by patterns of bodies' names."""
    size: tuple[int, int] = (640, 480)
    """Of a video, in pixels."""

    def __post_init__(self) -> None:
        require_positive(self, "zoom")
        if not math.isfinite(self.azimuth):
            raise BadKeyError("azimuth", f"must be an angle in degrees, and is {self.azimuth}.")
        if not -90 < self.elevation < 90:
            raise BadKeyError(
                "elevation", f"must lie between -90 and 90 degrees, and is {self.elevation}."
            )
        if not all(0 <= value <= 1 for value in self.opacity.values()):
            raise BadKeyError("opacity", f"takes values from 0 to 1, and is {self.opacity}.")
        if not all(16 <= side <= _MOST_PIXELS and side % 2 == 0 for side in self.size):
            raise BadKeyError(
                "size", f"takes two even numbers from 16 to {_MOST_PIXELS}, such as [1280,720]."
            )
