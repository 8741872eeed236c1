"""From a speed of turning to the tool's target, with a limit on the torque.

A spring turns the hand, so its target leads the hand by as much as the damping needs. If the plug
is stopped, all of that lead becomes torque. So the lead grows step by step, and is cut back in
proportion when the torque is over the limit.

The torque that turns the last joint also loads the others, and would tilt a nut by degrees and
cross its thread. A disturbance observer takes that off: of the springs' pull, it is what neither
the damping nor the contact accounts for.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.math.masks import rows
from tenonlab.math.rotation import (
    matrix_from_quat,
    quat_from_matrix,
    quat_from_rotvec,
    quat_from_yaw,
    small_rotvec,
    to_local,
    to_world,
)
from tenonlab_tasks.assembly.skill import turning
from tenonlab_tasks.assembly.skill.action import Target
from tenonlab_tasks.assembly.skill.readings import Readings
from tenonlab_tasks.assembly.skill.turning import EASING, HOLDING, REGRIP_ANGLE, RETURNING, Turning
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan

LEAD_STEP = 0.015  # rad by which the lead may grow in a step, from rest
LEAD_GROWTH = 1.4  # and the factor besides
RETURN_LEAD = 0.34  # rad. It turns a Panda's last joint at 2.2 rad/s, and that allows 2.6.
LEAST_RETURN_LEAD = 0.03  # rad, which overcomes that joint's friction
RETURN_GROWTH = 0.5  # rad/s
RETURN_BRAKING = 0.35  # of the angle that is left

# The disturbance is in proportion to the lead. This is how it is learned, as a ratio.
LEARNING_RATE = 0.35
SMALL_LEAD = 0.06  # rad, below which a step teaches little
MOST_DISTURBANCE = (0.02, 0.02, 0.0, 0.4, 0.4, 0.0)  # m and rad for each rad of lead

# A soft arm's open hand would wander as it turns back, so a servo steadies it.
STEADYING = 1.0  # of its error, added to the target
TRIM_RATE = 0.2  # of that error, added in each step
STRAYED = 0.0015  # m of that error at which it turns back half as fast
MOST_TRIM = (0.008, 0.008, 0.008, 0.06, 0.06, 0.0)  # m and rad


class Pose(NamedTuple):
    """The tool's, in the goal's frame."""

    pos: Tensor
    axes: Tensor

    def error_of(self, other: "Pose") -> Tensor:
        """(N, 6) m and rad from the other pose to this one."""
        return torch.cat([self.pos - other.pos, small_rotvec(self.axes @ other.axes.mT)], dim=1)

    def moved(self, by: Tensor) -> "Pose":
        """This pose after a shift and a turn, (N, 6) m and rad."""
        shift, turn = by.split(3, dim=1)
        return Pose(self.pos + shift, matrix_from_quat(quat_from_rotvec(turn)) @ self.axes)

    def where(self, mask: Tensor, other: "Pose") -> "Pose":
        """This pose in the envs of `mask`, and the other elsewhere."""
        return Pose(*(torch.where(rows(mask, a), a, b) for a, b in zip(self, other, strict=True)))


class Drive(NamedTuple):
    wanted: Tensor
    """(N,) rad: how far the plug is to have turned."""
    lead: Tensor
    """(N,) rad by which that was ahead of the plug."""
    rest_pos: Tensor
    """(N, 3) m: the tool's position in the goal's frame when it last held the plug."""
    rest_axes: Tensor
    """(N, 3, 3): its axes then, turned back by `Turning.hand`."""
    target_pos: Tensor
    """(N, 3) m: the last target, in the goal's frame."""
    target_axes: Tensor
    """(N, 3, 3)."""
    stretch: Tensor
    """(N, 6) m and rad from the tool to that target, when it was given."""
    disturbance: Tensor
    """(N, 6) m and rad of the springs' stretch that each rad of lead takes up."""
    trim: Tensor
    """(N, 6) m and rad: the integral of the open hand's error, against the joints' friction."""


class Turner:
    """The maths of the turning action.

    Args:
        stiffness: (6,) N/m and Nm/rad: what the arm's controller is set to.
        damping: (6,) likewise.
        max_torque: Nm about the axis, above which the lead is cut back.
        dt: s, a control step.
    """

    def __init__(self, stiffness: Tensor, damping: Tensor, max_torque: float, dt: float) -> None:
        self._stiffness = stiffness
        self._lag = damping / stiffness / dt  # in steps
        self._max_torque = max_torque
        self._most_disturbance = stiffness.new_tensor(MOST_DISTURBANCE)
        self._most_trim = stiffness.new_tensor(MOST_TRIM)

    def start(self, state: Turning) -> Drive:
        zeros = torch.zeros_like(state.turned)
        six_zeros = zeros.unsqueeze(1) * self._lag
        anywhere = (state.plug_pos, state.plug_axes)  # They count for nothing without a lead.
        return Drive(zeros, zeros, *anywhere, *anywhere, six_zeros, six_zeros, six_zeros)

    def step(
        self,
        last: Drive,
        turn: Tensor,
        unturned: Target,
        state: Turning,
        readings: Readings,
        plan: TurningPlan,
    ) -> tuple[Target, Drive]:
        """The tool's target, and the state after it.

        Args:
            last: The state before.
            turn: (N,) rad more to turn the plug by. It goes neither back past the start of a
                stroke, nor on past the end of the stroke or of the turn.
            unturned: The target for a tool that holds the unturned plug as planned.
            state: The plug and the grip.
            readings: Those of the real tool.
            plan: The part's constants.
        """
        goal = readings.goal
        tool = Pose(*turning.tool_in_goal(readings))
        wrench = torch.cat([to_local(goal.axes, w) for w in readings.wrench.split(3, dim=1)], dim=1)
        holds = state.phase == HOLDING
        lead = self._lead(last, turn, wrench[:, 5], state, plan) * holds
        disturbance = self._observe(last, tool, wrench)

        plug_axes = goal.axes.mT @ matrix_from_quat(unturned.quat) @ plan.plug_axes_in_tool
        plug_pos = to_local(goal.axes, unturned.pos - goal.pos) - to_world(
            plug_axes, plan.grasp_pos
        )
        plug_axes = plug_axes @ turning.spin(state, plan, lead)
        tool_pos = plug_pos + to_world(plug_axes, state.grasp_pos)
        turned = Pose(tool_pos, plug_axes @ state.grasp_axes.mT)
        holding = turned.moved(disturbance * lead.unsqueeze(1))

        # In a regrip the tool stays where it was, which takes the load off, and turns about its z.
        begins = holds | ((state.phase == EASING) & (state.phase_time == 0))
        here = Pose(tool.pos, tool.axes @ _about_tool(-state.hand, plan))
        rest = here.where(begins, Pose(last.rest_pos, last.rest_axes))
        # The open hand goes to the planned grasp, or each regrip's error would add to the last's.
        planned = state.plug_pos + to_world(state.plug_axes, plan.grasp_pos)
        rest = Pose(planned, rest.axes).where(state.is_open, rest)
        off = Pose(rest.pos, rest.axes @ _about_tool(state.hand, plan)).error_of(tool)
        hand = state.hand - _return_lead(state, plan, off) * (state.phase == RETURNING)
        trim = (last.trim + TRIM_RATE * off) * ~holds.unsqueeze(1)
        trim = trim.maximum(-self._most_trim).minimum(self._most_trim)
        steadying = trim + STEADYING * off + disturbance * (hand - state.hand).unsqueeze(1)
        free = Pose(rest.pos, rest.axes @ _about_tool(hand, plan)).moved(steadying)
        pose = holding.where(holds, free)

        target = Target(
            goal.pos + to_world(goal.axes, pose.pos), quat_from_matrix(goal.axes @ pose.axes)
        )
        stretch = pose.error_of(tool)
        return target, Drive(state.turned + lead, lead, *rest, *pose, stretch, disturbance, trim)

    def _lead(
        self, last: Drive, turn: Tensor, torque: Tensor, state: Turning, plan: TurningPlan
    ) -> Tensor:
        stroke_left = plan.first_stroke - state.hand
        most = state.turned + stroke_left.minimum(state.to_go(plan))
        has_regripped = state.turned - state.hand > REGRIP_ANGLE / 2
        least = (state.turned + stroke_left - REGRIP_ANGLE) * has_regripped
        wanted = (last.wanted + turn).maximum(least).minimum(most)

        size = last.lead.abs()
        cut_back = size.clamp(min=LEAD_STEP / 3) * self._max_torque / torque.abs().clamp(min=1e-6)
        longest = (LEAD_GROWTH * size + LEAD_STEP).minimum(cut_back)
        return (wanted - state.turned).maximum(-longest).minimum(longest)

    def _observe(self, last: Drive, tool: Pose, wrench: Tensor) -> Tensor:
        """One step of normalised least mean squares."""
        stretch = Pose(last.target_pos, last.target_axes).error_of(tool)
        moved = last.stretch - stretch
        unexplained = (last.stretch + stretch) / 2 - self._lag * moved + wrench / self._stiffness
        lead = last.lead.unsqueeze(1)
        error = unexplained - last.disturbance * lead
        learned = last.disturbance + LEARNING_RATE * error * lead / (lead * lead + SMALL_LEAD**2)
        return learned.maximum(-self._most_disturbance).minimum(self._most_disturbance)


def _return_lead(state: Turning, plan: TurningPlan, off: Tensor) -> Tensor:
    """(N,) rad. It grows and fades gently, since the torque of a jerk swings the whole arm.

    It also eases off for a hand that has strayed, by `off` (N, 6).
    """
    left = state.hand + REGRIP_ANGLE - plan.first_stroke
    fading = LEAST_RETURN_LEAD + RETURN_BRAKING * left
    growing = LEAST_RETURN_LEAD + RETURN_GROWTH * state.phase_time
    steady = RETURN_LEAD / (1 + (off[:, :3].norm(dim=1) / STRAYED) ** 2)
    return fading.minimum(growing).minimum(steady)


def _about_tool(angle: Tensor, plan: TurningPlan) -> Tensor:
    """(N, 3, 3): a turn along the plan's way, in the frame of a tool that points down."""
    return matrix_from_quat(quat_from_yaw(-plan.way * angle))
