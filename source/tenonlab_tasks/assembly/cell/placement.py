"""Where an episode may put the socket, and the plug before it."""

from dataclasses import dataclass, fields
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import ConfigData, Range, parse, require_finite
from tenonlab.sim.arm_cfg import Vector, warn_of_radians

RESET_KEY = "task.events.reset_parts.params"

_YAW_STEP = 30.0  # degrees at the most between the yaws that are tried
_WIDEST_SPREAD = 1.0  # m. More was most likely given in millimetres.
_WANDER = 0.005  # m by which the goal's error and the search widen the plug's starts
_PULLED_OUT = 0.025  # m above the rim, to which a plug goes that starts seated


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Those parameters of `ResetParts`, which explains them."""

    socket_pos: Vector
    socket_rpy_degrees: Vector = (0.0, 0.0, 0.0)
    socket_spread: float = 0.0
    socket_yaw_degrees: Range = (0.0, 0.0)
    clearance: Range | None = None
    spread: float = 0.0

    def __post_init__(self) -> None:
        require_finite(self, "socket_pos", "socket_rpy_degrees", "socket_yaw_degrees", "clearance")
        warn_of_radians("task.socket.rpy_degrees", *self.socket_rpy_degrees)
        for key, spread in (("socket_spread", self.socket_spread), ("spread", self.spread)):
            if abs(spread) > _WIDEST_SPREAD:
                problem = f"must be at most {_WIDEST_SPREAD:g} m, and is {spread:g}."
                raise BadKeyError(key, f"{problem} Give it in metres.")

    @classmethod
    def of(cls, reset_params: ConfigData | None) -> "Placement | None":
        """None for a task with a reset of its own."""
        if reset_params is None or "socket_pos" not in reset_params:
            return None
        names = {field.name for field in fields(cls)}
        return parse(cls, {key: reset_params[key] for key in names & set(reset_params)}, RESET_KEY)

    @property
    def mount(self) -> Rotation:
        """The socket's rotation in the world, before its yaw is drawn."""
        return turn_of(self.socket_rpy_degrees)

    @property
    def start_heights(self) -> Range:
        """m above the rim."""
        return self.clearance or (_PULLED_OUT, _PULLED_OUT)

    def sockets(self) -> tuple[np.ndarray, np.ndarray]:
        """Positions (N, 3) in m and yaws (N,) in degrees that span the draws. First is the middle.

        The positions are widened by how far the plug may be off the socket's axis.
        """
        off_axis = (self.spread + _WANDER) * np.abs(self.mount.as_matrix()[:, :2]).sum(axis=1)
        grid = np.array(list(product([0, -1, 1], repeat=3)))
        positions = self.socket_pos + grid * (self.socket_spread + off_axis)
        low, high = self.socket_yaw_degrees
        high = min(high, low + 360.0)
        yaws = [(low + high) / 2, *np.linspace(low, high, int((high - low) / _YAW_STEP) + 2)]
        return np.tile(positions, (len(yaws), 1)), np.repeat(yaws, len(positions))


def turn_of(rpy_degrees: Vector) -> Rotation:
    """About the fixed x, y and z, in this order."""
    return Rotation.from_euler("xyz", rpy_degrees, degrees=True)
