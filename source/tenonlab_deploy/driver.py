"""What an arm must do to run a skill: follow a target softly, and report its pose and wrench.

Poses are 4 x 4 arrays of the tool frame, which lies between the fingertips, in the robot's base
frame, in metres. Six values are x, y and z, then about x, y and z, in the base's axes.
"""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]


class SetupError(ValueError):
    """A mistake that is found before anything moves. The message names the cause and the cure."""


class ArmFault(RuntimeError):
    """The arm stopped following, or its readings cannot be trusted. The message says why."""


@dataclass(frozen=True)
class Impedance:
    """The controller to run: wrench = stiffness * clip(target - pose) - damping * velocity.

    The error in rotation is the axis times the whole angle.

    Attributes:
        rate: Targets a second, in Hz.
        stiffness: (6,), in N/m and Nm/rad.
        damping: (6,), in Ns/m and Nms/rad.
        error_clip: (6,), in m and rad. The most of each error that counts, which caps the push.
    """

    rate: float
    stiffness: Array
    damping: Array
    error_clip: Array


@dataclass(frozen=True)
class Reading:
    """The arm at one instant.

    Attributes:
        time: The arm's own clock, in s, from any origin.
        tool_pose: (4, 4), as measured.
        wrench: (6,), in N and Nm: what the surroundings exert on the tool, about the tool's origin,
            in the base's axes, without the gripper's weight. It may be biased.
    """

    time: float
    tool_pose: Array
    wrench: Array


class Driver(Protocol):
    """An arm that already holds the plug. Each method may raise `ArmFault`."""

    def read(self) -> Reading:
        """The latest reading. It moves nothing, and works before `start` too."""

    def start(self, impedance: Impedance) -> None:
        """Hold the present pose under this impedance. Return once the gains are in force."""

    def follow(self, target: Array) -> None:
        """Pull the tool towards a pose, (4, 4). Return when the present period ends."""

    def stop(self) -> None:
        """Stop pulling, and come to rest. It is also called after a fault or a failed `start`."""
