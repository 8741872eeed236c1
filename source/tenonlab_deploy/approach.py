"""The path from where the tool is to a skill's start pose: out, across, and in.

The tool moves sideways and turns only while it is further out than the start pose, where the plug
is clear of the socket. The path knows of no other obstacle.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tenonlab_deploy.driver import Array, SetupError
from tenonlab_deploy.geometry import difference, displaced, lengths

SPEED = np.array([0.05, 0.3])  # m/s and rad/s, at the most
LAST_SPEED = np.array([0.02, 0.3])  # towards the socket
HEADROOM = 0.02  # m further out than the start pose, for what a soft arm sags and lags
HAND_RADIUS = 0.15  # m about the tool's origin that hold the plug and the hand's corners
FARTHEST = 0.6  # m
WIDEST_TURN = np.radians(120)  # Beyond it a wrist meets its limit, or the socket is upside down.
SHORTEST_LEG = np.array([1e-4, 1e-3])  # m and rad


class Leg(NamedTuple):
    """A straight move between two poses, which starts and ends at rest."""

    begin: Array
    end: Array
    seconds: float

    def targets(self, rate: float) -> Iterator[Array]:
        """One pose a period, up to `end`."""
        step = difference(self.end, self.begin)
        count = max(int(np.ceil(self.seconds * rate)), 1)
        for index in range(1, count + 1):
            yield displaced(self.begin, step * (1 - np.cos(np.pi * index / count)) / 2)


def plan_approach(tool: Array, start: Array, seat: Array) -> list[Leg]:
    """The legs to the start pose, or a `SetupError` if the arm must first be brought nearer.

    Args:
        tool: (4, 4) where the tool is.
        start: (4, 4) where the skill starts.
        seat: (4, 4) where the tool is once the plug is seated.
    """
    way_out = way_out_of(seat)
    step = difference(start, tool)
    distance, turn = lengths(step)
    height = -step[:3] @ way_out  # of the tool, above the start pose
    _refuse_far(distance, turn, behind=float((seat[:3, 3] - tool[:3, 3]) @ way_out))

    sideways = np.linalg.norm(step[:3] + height * way_out)
    # A tilted hand reaches lower than an upright one, by at most the chord of its tilt.
    dip = HAND_RADIUS * np.linalg.norm(tool[:3, 2] - start[:3, 2])
    travel_height = max(height, dip + min(HEADROOM, sideways + HAND_RADIUS * turn))
    outward = np.concatenate([way_out, np.zeros(3)])
    risen = displaced(tool, (travel_height - height) * outward)
    above = displaced(start, travel_height * outward)
    near = displaced(start, min(travel_height, HEADROOM) * outward)

    moves = [(tool, risen, SPEED), (risen, above, SPEED), (above, near, SPEED)]
    legs = [
        _leg(begin, end, speed)
        for begin, end, speed in moves
        if (lengths(difference(end, begin)) > SHORTEST_LEG).any()
    ]
    return [*legs, _leg(near, start, LAST_SPEED)]


def way_out_of(seat: Array) -> Array:
    """(3,) the direction in which the plug leaves. The tool's z axis points the way in."""
    return -seat[:3, 2]


def _leg(begin: Array, end: Array, speed: Array) -> Leg:
    # The peak of a half cosine's speed is π / 2 times its mean.
    return Leg(begin, end, float(np.pi / 2 * (lengths(difference(end, begin)) / speed).max()))


def _refuse_far(distance: float, turn: float, behind: float) -> None:
    if distance > FARTHEST:
        problem = f"is {distance:.2f} m from the start pose, and {FARTHEST} m is the most"
    elif turn > WIDEST_TURN:
        problem = (
            f"would have to turn by {np.degrees(turn):.0f} degrees, "
            f"and {np.degrees(WIDEST_TURN):.0f} is the most"
        )
    elif behind > HEADROOM:
        problem = f"is {1000 * behind:.0f} mm further in than with a seated plug"
    else:
        return
    raise SetupError(
        f"The tool {problem}. Check the socket's pose, and guide the arm by hand to a few "
        "centimetres in front of the opening."
    )
