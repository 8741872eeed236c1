"""The config keys of `task.view.*`."""

import math
from dataclasses import dataclass, field

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import require_positive

_MIN_SIDE = 16  # pixels
_MAX_SIDE = 4096  # pixels


@dataclass(kw_only=True)
class ViewCfg:
    """Where the camera of a video or a live view stands, and what it sees through."""

    look_at: str | None = None
    """An entity, a body or a site to follow and fit into the picture. Null: the first entity."""
    azimuth: float = 135.0
    """Degrees from the subject's heading, at the start of an episode, to the camera's. At 0 the
    camera is behind it."""
    elevation: float = 20.0
    """Degrees by which the camera looks down."""
    zoom: float = 1.0
    """Above 1, the camera is closer."""
    opacity: dict[str, float] = field(default_factory=dict)
    """From 0 to 1, by patterns of bodies' names."""
    size: tuple[int, int] = (640, 480)
    """The width and height of a video, in pixels. H.264 needs both to be even."""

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
        if not all(_MIN_SIDE <= side <= _MAX_SIDE and side % 2 == 0 for side in self.size):
            raise BadKeyError(
                "size",
                f"takes two even numbers from {_MIN_SIDE} to {_MAX_SIDE}, such as [1280,720].",
            )
