"""What the robot knows of a plug that it must turn."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from tenonlab.math.rotation import matrix_from_quat, quat_from_yaw, to_world
from tenonlab_tasks.assembly.skill.plan import Plan

Number = TypeVar("Number", Tensor, float)


class Turn(NamedTuple):
    """One part's turn. Yaws are in rad about the goal's z, and the plug's is 0 in its files."""

    way: float
    """1 for a turn that is anticlockwise from above, -1 for clockwise, and 0 for no turn."""
    start_yaw: float
    """The plug's, before it is turned."""
    angle: float
    """rad to turn it by, above 0."""
    first_stroke: float
    """rad that the wrist allows until the hand must grip anew."""
    entry_height: float
    """m above the seat at which the push ends and the turn begins."""
    slope: float
    """m by which a thread changes the height for each rad that is turned; 0 if there is none."""
    period: float
    """rad between two of a thread's starts."""
    catch_angle: float
    """rad after which the thread or the lugs hold the plug."""


NO_TURN = Turn(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def faces_back(cos: Number, sin: Number) -> Tensor | bool:
    """Whether the grip's frame is half a turn from a hand of this yaw on a plug that turns.

    The wrist's range decides between two yaws that pinch alike, and one height map serves both.
    """
    return cos + 0.01 * sin < 0  # Lopsided, since a right angle is a usual yaw.


class TurningPlan(Plan):
    """A plan that also has each field of `Turn`, as a tensor (N,).

    Args:
        grasp_pos, grasp_quat, disassembly_distance: As for a `Plan`.
        turns: (N, 8). Each env's `Turn`.
    """

    def __init__(
        self, grasp_pos: Tensor, grasp_quat: Tensor, disassembly_distance: Tensor, turns: Tensor
    ) -> None:
        super().__init__(grasp_pos, grasp_quat, disassembly_distance)
        (
            self.way,
            self.start_yaw,
            self.angle,
            self.first_stroke,
            self.entry_height,
            self.slope,
            self.period,
            self.catch_angle,
        ) = turns.T.contiguous()
        self.turns = self.way != 0
        entry = matrix_from_quat(quat_from_yaw(self.start_yaw))
        self.entry_grasp_pos = to_world(entry, grasp_pos)
        cos, sin, _ = self.plug_axes_in_tool[:, 0].unbind(1)
        half_turn = torch.pi * (self.turns & faces_back(cos, sin))
        grip = matrix_from_quat(quat_from_yaw(self.start_yaw + half_turn))
        self.goal_axes_in_tool = self.plug_axes_in_tool @ grip.mT
        self.is_thread = self.slope != 0
        # A nut's seat is often less than the goal's error below its rim, so no height will do.
        self.seat_height = torch.where(self.is_thread, -1.0, self.seat_height)
