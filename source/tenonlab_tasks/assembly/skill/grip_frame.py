"""The grip's frame: the goal's, turned about z until the fingers close along y as the plug enters.

A push along y cannot move the plug in the hand. One along x, at the end of a long plug, turns it
between the pads with a newton or two. So the search treats the two axes differently.
"""

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan


def axes(plan: Plan) -> Tensor:
    """(N, 3, 3): the grip's axes as rows, in the goal's frame."""
    tool_axes = plan.goal_axes_in_tool  # The tool points down.
    return torch.cat([tool_axes[:, :1], -tool_axes[:, 1:]], dim=1)


def to_grip(vectors: Tensor, plan: Plan) -> Tensor:
    """(N, 3 k): k vectors side by side, from the goal's frame to the grip's."""
    return (vectors.reshape(len(vectors), -1, 3) @ axes(plan).mT).flatten(1)


def to_goal(vectors: Tensor, plan: Plan) -> Tensor:
    """The inverse of `to_grip`."""
    return (vectors.reshape(len(vectors), -1, 3) @ axes(plan)).flatten(1)


def turned(estimate: Estimate, plan: Plan) -> Estimate:
    """The same estimate in the grip's frame."""
    return Estimate(*to_grip(torch.cat(list(estimate), dim=1), plan).split([3, 3, 6, 6], dim=1))


def pad_torque(estimate: Estimate, plan: Plan) -> Tensor:
    """(N, 1) Nm that turn the plug between the pads, for an estimate in the grip's frame."""
    tool_x, _, tool_z = to_grip(plan.entry_grasp_pos, plan).split(1, dim=1)
    force_x, _, force_z, _, torque_y, _ = estimate.wrench.split(1, dim=1)
    return torque_y - tool_z * force_x + tool_x * force_z
