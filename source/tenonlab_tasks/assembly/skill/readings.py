"""What a robot measures and is told. These are the skill's only inputs that change."""

from typing import NamedTuple

from torch import Tensor

from tenonlab.math.rotation import matrix_from_quat


class Goal(NamedTuple):
    """The socket's pose as the robot is told it, which may be off. Its z axis is the way out."""

    pos: Tensor
    """(N, 3) m, in the world frame."""
    quat: Tensor
    """(N, 4) in the world frame."""
    axes: Tensor
    """(N, 3, 3) the same rotation as a matrix, which the estimator needs at every step."""

    @classmethod
    def at(cls, pos: Tensor, quat: Tensor) -> "Goal":
        return cls(pos, quat, matrix_from_quat(quat))


class Readings(NamedTuple):
    """One control step's readings, in the world frame. The tool lies between the fingertips."""

    tool_pos: Tensor
    """(N, 3) m."""
    tool_axes: Tensor
    """(N, 3, 3) with the tool's axes as columns."""
    wrench: Tensor
    """(N, 6) N and Nm that the surroundings exert on the tool, about its origin.

    The weight of the gripper and the plug is removed.
    """
    goal: Goal
