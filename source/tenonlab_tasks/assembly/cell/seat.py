"""When a plug counts as seated. The defaults define the benchmark, and a summary records others."""

import math
from dataclasses import dataclass

import numpy as np

from tenonlab_tasks.assembly.parts.route import Route
from tenonlab_tasks.assembly.parts.settings import Tolerances
from tenonlab_tasks.assembly.parts.symmetry import Symmetry

LATERAL_TOLERANCE = 0.002  # m
ABOVE_TOLERANCE = 0.002  # m
BELOW_TOLERANCE = 0.006  # m
TILT_DEGREES = 3.0
YAW_DEGREES = 10.0

_MOST_CORNERS = 8
_ON_AXIS = 0.01e-3  # m


@dataclass(frozen=True, eq=False)
class Seat:
    """The poses in which one plug is seated.

    Attributes:
        point: (3,) m. The point of the plug whose position counts, in the working frame.
        order: How many yaws fit alike, or `CONTINUOUS`.
        sideways: The m that the point may be off, across the way out.
        above, below: The same along it.
        tilt_degrees: Of the plug's axis.
        yaw_degrees: From the nearest yaw that fits alike.
    """

    point: np.ndarray
    order: int
    sideways: float = LATERAL_TOLERANCE
    above: float = ABOVE_TOLERANCE
    below: float = BELOW_TOLERANCE
    tilt_degrees: float = TILT_DEGREES
    yaw_degrees: float = YAW_DEGREES

    @classmethod
    def of(
        cls,
        origin: np.ndarray,
        symmetry: Symmetry,
        tolerances: Tolerances,
        route: Route | None = None,
    ) -> "Seat":
        """The seat of a plug whose `origin` (3,) is followed, unless a turn would move that."""
        point = origin
        if symmetry.order != 1 and math.dist(origin[:2], symmetry.centre) > _ON_AXIS:
            point = np.append(symmetry.centre, origin[2])
        heights, yaw_degrees = _usual_tolerances(route)
        lowest, highest = tolerances.heights or heights
        return cls(
            point=point,
            order=symmetry.order,
            sideways=tolerances.sideways or LATERAL_TOLERANCE,
            above=highest,
            below=0.0 - lowest,  # Negating would give -0.0.
            tilt_degrees=tolerances.tilt_degrees or TILT_DEGREES,
            yaw_degrees=tolerances.yaw_degrees or yaw_degrees,
        )

    @property
    def limits_yaw(self) -> bool:
        """Whether any yaw is out of tolerance. None is, for a gear of fine teeth."""
        return 0 < self.order * self.yaw_degrees < 180

    @property
    def has_teeth(self) -> bool:
        """Whether the plug is a gear or a spline, and no polygon."""
        return self.order > _MOST_CORNERS

    def unusual_tolerances(self, route: Route | None = None) -> dict[str, float]:
        """The tolerances that are not the benchmark's for such a mate, by their name."""
        usual = vars(Seat.of(self.point, Symmetry(1, (0.0, 0.0)), Tolerances(), route))
        names = usual.keys() - {"point", "order"}
        return {name: v for name, v in vars(self).items() if name in names and v != usual[name]}

    def holds(self, pose: np.ndarray) -> bool:
        """Whether the plug is seated at `pose` (4, 4), in the socket's working frame."""
        away = pose[:3, 3] + pose[:3, :3] @ self.point - self.point
        yaw = math.degrees(math.atan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1]))
        yaw_error = math.remainder(yaw, 360 / self.order) if self.limits_yaw else 0.0
        return bool(
            -self.below <= away[2] <= self.above
            and math.hypot(*away[:2]) <= self.sideways
            and pose[2, 2] >= math.cos(math.radians(self.tilt_degrees))
            and abs(yaw_error) <= self.yaw_degrees
        )


def _usual_tolerances(route: Route | None) -> tuple[tuple[float, float], float]:
    """The lowest and the highest height, and the degrees of yaw. A plug that turns must be held."""
    if route is None:
        return (-BELOW_TOLERANCE, ABOVE_TOLERANCE), YAW_DEGREES
    if route.is_thread:
        return route.seated_heights, YAW_DEGREES
    locked_degrees = round(math.degrees(abs(route.catch_yaw)) / 2, 1)
    highest = min(ABOVE_TOLERANCE, route.held_below)
    return (-BELOW_TOLERANCE, highest), min(YAW_DEGREES, locked_degrees)
