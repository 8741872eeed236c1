"""The plug's pose and contact wrench in the goal's frame, from the readings and the planned grasp.

The estimate is off by the goal's error, and by however the plug sits askew in the hand.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.math.rotation import small_rotvec, to_local, to_world
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.readings import Readings


class Estimate(NamedTuple):
    """All in the goal's frame."""

    offset: Tensor
    """(N, 3) m from the seat to the plug's origin."""
    tilt: Tensor
    """(N, 3) rad: the plug's rotation vector, yaw included. It holds up to about 10°."""
    shift: Tensor
    """(N, 6) m and rad by which those two changed in the last control step."""
    wrench: Tensor
    """(N, 6) N and Nm on the plug, about its origin."""


def start(readings: Readings, plan: Plan) -> Estimate:
    """The estimate of a plug that is at rest and touches nothing."""
    offset, tilt = _plug_pose(readings, _tool_offset(readings), plan)
    nothing = torch.zeros_like(readings.wrench)
    return Estimate(offset, tilt, shift=nothing, wrench=nothing)


def advance(last: Estimate, readings: Readings, plan: Plan) -> Estimate:
    """The estimate one control step after `last`."""
    tool_offset = _tool_offset(readings)
    offset, tilt = _plug_pose(readings, tool_offset, plan)
    shift = torch.cat([offset - last.offset, tilt - last.tilt], dim=1)

    force = to_local(readings.goal.axes, readings.wrench[:, :3])
    torque_about_tool = to_local(readings.goal.axes, readings.wrench[:, 3:])
    torque = torque_about_tool + torch.linalg.cross(tool_offset - offset, force)
    return Estimate(offset, tilt, shift, wrench=torch.cat([force, torque], dim=1))


def _tool_offset(readings: Readings) -> Tensor:
    return to_local(readings.goal.axes, readings.tool_pos - readings.goal.pos)


def _plug_pose(readings: Readings, tool_offset: Tensor, plan: Plan) -> tuple[Tensor, Tensor]:
    plug_axes = readings.goal.axes.mT @ readings.tool_axes @ plan.plug_axes_in_tool
    offset = tool_offset - to_world(plug_axes, plan.grasp_pos)
    return offset, small_rotvec(plug_axes)
