"""How an episode that failed ended."""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from tenonlab_tasks.assembly.cell.seat import Seat
from tenonlab_tasks.assembly.report.episodes import Episode

ENTERED = 0.001  # m below the rim. A plug that only leans on it dips less.
LAST_SECONDS = 0.5
PROGRESS = 0.0005  # m by which a plug that is not stuck sinks in them


class Ending(Enum):
    """Each has a title, and what may help."""

    FAULT = ("The simulation met a bad value", "Replay its dump, in the run's folder `faults`.")
    OUTSIDE = ("Never entered", "Locate the socket better, add a chamfer, or allow more time.")
    ASIDE = ("Off to the side", "It sank beside the hole, or the seat does not locate it.")
    LATE = ("Still going in", "Allow more time.")
    STUCK = ("Stuck part of the way in", "Look for a ledge, an interference or a wedged plug.")
    DEEP = ("Too deep", "Nothing stopped it at the seat. Add a stop, or locate the height better.")
    TILTED = ("In place, but tilted", "It may have turned in the hand. Grip it harder, or lower.")
    TURNED = ("In place, but turned", "If this yaw is as good, set the symmetry.")

    def __init__(self, title: str, advice: str) -> None:
        self.title = title
        self.advice = advice


class Miss(NamedTuple):
    """How far a plug is from its seat."""

    sideways: float  # m
    height: float  # m
    tilt_degrees: float

    @classmethod
    def of(cls, pose: np.ndarray, seat: Seat) -> "Miss":
        away = pose[:3, 3] + pose[:3, :3] @ seat.point - seat.point
        tilt = np.degrees(np.arccos(pose[2, 2].clip(-1.0, 1.0)))
        return cls(math.hypot(*away[:2]), float(away[2]), float(tilt))


def ending(episode: Episode, seat: Seat, rim: float, step_seconds: float) -> Ending:
    """The first cause that applies, in the order in which a plug meets them.

    Args:
        episode: One that did not end seated.
        seat: That of its assembly.
        rim: The height in m at which the plug clears the socket.
        step_seconds: The length of a step.
    """
    if episode.faulted:
        return Ending.FAULT
    miss = Miss.of(episode.pose, seat)
    if miss.height > max(rim - ENTERED, seat.above):
        return Ending.OUTSIDE
    if miss.sideways > seat.sideways:
        return Ending.ASIDE
    if miss.height > seat.above:
        last = episode.heights[-math.ceil(LAST_SECONDS / step_seconds) - 1 :]
        return Ending.LATE if last[0] - last[-1] > PROGRESS else Ending.STUCK
    if miss.height < -seat.below:
        return Ending.DEEP
    if miss.tilt_degrees > seat.tilt_degrees:
        return Ending.TILTED
    return Ending.TURNED
