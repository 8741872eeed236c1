"""From the network's six outputs to the pose that the arm's impedance controller pulls towards."""

from typing import NamedTuple

from torch import Tensor

from tenonlab.math.rotation import quat_apply, quat_from_rotvec, quat_mul
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.readings import Goal


class Target(NamedTuple):
    """The pose that the controller pulls the tool towards, in the world frame."""

    pos: Tensor
    """(N, 3) m."""
    quat: Tensor
    """(N, 4)."""


def tool_pose(offset: Tensor, rotation: Tensor, goal: Goal, plan: Plan) -> Target:
    """Where the tool is when the plug has an offset and a rotation vector, (N, 3) each."""
    plug_quat = quat_from_rotvec(rotation)
    tool_offset = offset + quat_apply(plug_quat, plan.grasp_pos)
    pos = goal.pos + quat_apply(goal.quat, tool_offset)
    quat = quat_mul(quat_mul(goal.quat, plug_quat), plan.grasp_quat)
    return Target(pos, quat)


class ActionMapping(NamedTuple):
    """An action steps the plug's estimated pose in the goal's frame, turning it about its origin.

    Stepping the plug and not the tool lets one policy suit any grasp.
    """

    scale: Tensor
    """(6,) m and rad: the step for an action of 1."""
    straighten: float
    """The fraction of the plug's tilt and yaw that each step takes back, which bounds both."""

    def tool_target(self, action: Tensor, estimate: Estimate, goal: Goal, plan: Plan) -> Target:
        """The tool's target for an `action` (N, 6)."""
        shift, turn = (action.clamp(-1.0, 1.0) * self.scale).split(3, dim=1)
        rotation = turn.add(estimate.tilt, alpha=1 - self.straighten)
        return tool_pose(estimate.offset + shift, rotation, goal, plan)

    def action_for(self, step: Tensor) -> Tensor:
        """The action (N, 6) that comes nearest to a `step` (N, 6) in m and rad."""
        return (step / self.scale).nan_to_num().clamp(-1.0, 1.0)  # An axis may have a scale of 0.
