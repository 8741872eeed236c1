"""Keeping track of a plug that is turned, and gripped anew when the wrist runs out.

The later stages see the plug unturned: `unturned` gives them the readings of a tool that holds it
as planned, at the yaw of the files. So the search for a thread or a slot is that for a hole.

A nut's height is known to a millimetre, and is wanted to a third of a pitch. So the turn is
counted. The meshes tell the yaw at which the thread catches, and the height tells whether it did:
only a threaded nut keeps following the helix. One that has missed is given another turn.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.math.masks import rows
from tenonlab.math.rotation import (
    matrix_from_quat,
    quat_from_rotvec,
    quat_from_yaw,
    to_local,
    to_world,
    wrap_to_pi,
)
from tenonlab_tasks.assembly.skill.readings import Readings
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan

# The phases of a regrip. Half a turn back, a parallel gripper has the same pinch on any plug.
HOLDING, EASING, OPENING, RETURNING, SETTLING, CLOSING = range(6)
REGRIP_ANGLE = math.pi
REST_SECONDS = 0.15  # for the arm to come to rest
MOST_SETTLING = 0.8  # s for the open hand to come back to the planned grasp
NEAR_GRASP = 0.0008  # m
NEAR_END = math.radians(4.0)  # of a stroke or of the turn
NEAR_RETURN = math.radians(2.0)
UNDER_WAY = 0.15  # rad from the entry, within which a plug counts as unturned

# A nut that was let go may be gripped askew. Its thread tells so, by the torque that it tilts with.
TILT_PER_TORQUE = 0.008  # rad in a step, for each Nm
MOST_TILT_TORQUE = 0.3  # Nm. More is an impact.

# A catch is judged over this part of the turn past it, in periods of the thread.
WATCHED = (-0.2, 0.6)
MOST_STRAY = 0.7  # of that of a nut which rides level on its bolt


class Turning(NamedTuple):
    """Angles are in rad since the start, and count up along the plan's way."""

    hand: Tensor
    """(N,) how far the hand has turned."""
    turned: Tensor
    """(N,) how far the plug has."""
    plug_pos: Tensor
    """(N, 3) m: the plug's origin in the goal's frame. In an open hand, where it was left."""
    plug_axes: Tensor
    """(N, 3, 3): its axes, likewise."""
    grasp_pos: Tensor
    """(N, 3) m: the tool's origin in the plug's frame, as of the last grip."""
    grasp_axes: Tensor
    """(N, 3, 3): the plug's axes in the tool's frame, likewise."""
    phase: Tensor
    """(N,) that of a regrip, or `HOLDING`."""
    phase_time: Tensor
    """(N,) s since it began."""
    missed: Tensor
    """(N,) what has been added to the turn, for each time that the thread did not catch."""
    moments: Tensor
    """(N, 3): the integrals of 1, u and uφ over the watched part φ of this try, where u is the
    height less what a thread accounts for. φ is in periods, and u in pitches."""
    caught: Tensor
    """(N,) booleans: the plug has followed the helix. Once true, it stays so."""

    @property
    def is_open(self) -> Tensor:
        """(N,) booleans: whether the hand is to be open."""
        return (self.phase >= OPENING) & (self.phase < CLOSING)

    @property
    def in_this_try(self) -> Tensor:
        """(N,) rad that the plug is past the yaw at which it enters."""
        return self.turned - self.missed

    def to_go(self, plan: TurningPlan) -> Tensor:
        """(N,) rad that the plug has yet to turn."""
        return plan.angle + self.missed - self.turned


def start(readings: Readings, plan: TurningPlan) -> Turning:
    tool_pos, tool_axes = tool_in_goal(readings)
    plug_axes = tool_axes @ plan.plug_axes_in_tool
    plug_pos = tool_pos - to_world(plug_axes, plan.grasp_pos)
    turned = plan.way * wrap_to_pi(_yaw(plug_axes) - plan.start_yaw)
    zeros = torch.zeros_like(turned)
    return Turning(
        hand=turned,
        turned=turned,
        plug_pos=plug_pos,
        plug_axes=plug_axes,
        grasp_pos=plan.grasp_pos,
        grasp_axes=plan.plug_axes_in_tool,
        phase=zeros,
        phase_time=zeros,
        missed=zeros,
        moments=torch.zeros_like(plug_pos),
        caught=plan.slope > 0,  # It is being unscrewed.
    )


def advance(
    last: Turning, readings: Readings, plan: TurningPlan, dt: float, finger_seconds: float
) -> Turning:
    """The state `dt` seconds after `last`, for fingers that take `finger_seconds` to move."""
    tool_pos, tool_axes = tool_in_goal(readings)
    hand_yaw = _yaw(tool_axes @ plan.plug_axes_in_tool) - plan.start_yaw
    hand = last.hand + wrap_to_pi(plan.way * hand_yaw - last.hand)

    was_open = last.is_open
    held_axes = tool_axes @ last.grasp_axes
    held_pos = tool_pos - to_world(held_axes, last.grasp_pos)
    is_guided = plan.is_thread & (last.in_this_try > plan.catch_angle / 2)
    held_axes = _where(is_guided, _askew(readings, tool_pos - held_pos) @ held_axes, held_axes)
    is_new_grasp = was_open | is_guided
    plug_axes = _where(was_open, last.plug_axes, held_axes)
    plug_pos = _where(was_open, last.plug_pos, held_pos)
    moved = last._replace(
        hand=hand,
        turned=torch.where(was_open, last.turned, last.turned + hand - last.hand),
        plug_pos=plug_pos,
        plug_axes=plug_axes,
        grasp_pos=_where(is_new_grasp, to_local(plug_axes, tool_pos - plug_pos), last.grasp_pos),
        grasp_axes=_where(is_new_grasp, tool_axes.mT @ plug_axes, last.grasp_axes),
    )
    return _regrip(_judge_catch(moved, moved.turned - last.turned, plan), plan, dt, finger_seconds)


def unturned(state: Turning, readings: Readings, plan: TurningPlan) -> Readings:
    """The readings of a tool that holds the plug as planned, with the plug's yaw taken back."""
    goal = readings.goal
    plug_axes = state.plug_axes @ spin(state, plan).mT
    tool_pos = goal.pos + to_world(goal.axes, state.plug_pos + to_world(plug_axes, plan.grasp_pos))
    tool_axes = goal.axes @ plug_axes @ plan.plug_axes_in_tool.mT
    force, torque = readings.wrench.split(3, dim=1)
    torque = torque + torch.linalg.cross(readings.tool_pos - tool_pos, force)
    return Readings(tool_pos, tool_axes, torch.cat([force, torque], dim=1), goal)


def spin(state: Turning, plan: TurningPlan, ahead: Tensor | float = 0.0) -> Tensor:
    """(N, 3, 3): the plug's turn about its own axis, once it has gone `ahead` rad further."""
    return matrix_from_quat(quat_from_yaw(plan.start_yaw + plan.way * (state.turned + ahead)))


def tool_in_goal(readings: Readings) -> tuple[Tensor, Tensor]:
    """The tool's position (N, 3) and axes (N, 3, 3) in the goal's frame."""
    goal = readings.goal
    return to_local(goal.axes, readings.tool_pos - goal.pos), goal.axes.mT @ readings.tool_axes


def features(state: Turning, plan: TurningPlan) -> Tensor:
    """(N, 8): the network's inputs. How far the turn is, and whether a thread has caught."""
    in_this_try = state.in_this_try
    columns = [
        (10 * in_this_try).tanh(),
        (in_this_try - plan.catch_angle).tanh(),
        state.to_go(plan).tanh(),
        state.missed.tanh(),
        (2 * state.moments[:, 0]).tanh(),
        _stray(state.moments).tanh(),
        state.caught.float(),
        (state.phase != HOLDING).float(),
    ]
    return torch.stack(columns, dim=1)


def _askew(readings: Readings, tool_from_plug: Tensor) -> Tensor:
    """(N, 3, 3): how the plug is further tilted than was thought, if its thread turns it back."""
    force, torque = (to_local(readings.goal.axes, each) for each in readings.wrench.split(3, dim=1))
    torque = torque + torch.linalg.cross(tool_from_plug, force)
    tilt = -TILT_PER_TORQUE * torque[:, :2].clamp(-MOST_TILT_TORQUE, MOST_TILT_TORQUE)
    return matrix_from_quat(quat_from_rotvec(torch.cat([tilt, 0 * tilt[:, :1]], dim=1)))


def _judge_catch(state: Turning, step: Tensor, plan: TurningPlan) -> Turning:
    past_catch = (state.in_this_try - plan.catch_angle) / plan.period
    is_watched = plan.is_thread & ~state.caught & (past_catch > WATCHED[0])
    pitch = (plan.slope.abs() * plan.period).clamp(min=1e-6)
    u = (state.plug_pos[:, 2] - plan.slope * state.turned) / pitch
    step = step / plan.period
    integrands = [torch.ones_like(u), u, u * (state.moments[:, 0] + step / 2)]
    moments = state.moments + torch.stack(integrands, dim=1) * step.unsqueeze(1)

    is_due = is_watched & ((past_catch > WATCHED[1]) | (state.to_go(plan) < 2 * NEAR_END))
    follows = _stray(moments) < MOST_STRAY
    return state._replace(
        moments=moments * (is_watched & ~is_due).unsqueeze(1),
        caught=state.caught | (is_due & follows),
        missed=state.missed + (is_due & ~follows) * plan.period,
    )


def _stray(moments: Tensor) -> Tensor:
    """The slope of u, by least squares: 0 on the helix, and 1 for a nut that rides level."""
    span, total, weighted = moments.unbind(1)
    return 12 * (weighted - total * span / 2) / span.clamp(min=0.1) ** 3 * (span > 0.1)


def _regrip(state: Turning, plan: TurningPlan, dt: float, finger_seconds: float) -> Turning:
    stroke_left = plan.first_stroke - state.hand
    runs_out = plan.turns & (stroke_left < NEAR_END) & (state.to_go(plan) > stroke_left + 1e-3)
    is_back = stroke_left > REGRIP_ANGLE - NEAR_RETURN
    fingers_move = (state.phase == OPENING) | (state.phase == CLOSING)
    waited = state.phase_time + dt > torch.where(fingers_move, finger_seconds, REST_SECONDS)
    is_aside = (state.grasp_pos - plan.grasp_pos).norm(dim=1) > NEAR_GRASP
    is_settling = (state.phase == SETTLING) & is_aside & (state.phase_time < MOST_SETTLING)
    holds = state.phase == HOLDING
    returns = state.phase == RETURNING
    ends = (holds & runs_out) | (returns & is_back) | (~holds & ~returns & waited & ~is_settling)
    following = (state.phase + 1) * (state.phase != CLOSING)
    return state._replace(
        phase=torch.where(ends, following, state.phase),
        phase_time=(state.phase_time + dt) * ~ends,
    )


def _yaw(axes: Tensor) -> Tensor:
    """The twist about z that is left when the tilt is undone the shortest way."""
    return torch.atan2(axes[:, 1, 0] - axes[:, 0, 1], axes[:, 0, 0] + axes[:, 1, 1])


def _where(mask: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(rows(mask, chosen), chosen, other)
