"""The spiral search: the baseline to beat. Like the skill, it reads the estimate alone."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.schema import Range
from tenonlab_tasks.assembly.skill.descent import Descent, seems_seated
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

RIM_MARGIN = 0.003  # m: three times the standard error of the goal's height
SEAT_HEIGHT = -0.002  # m: the middle of the heights that count as seated
FUNNEL_SLOPE = 1.5  # m above the rim for each m off the goal, so as to land on the goal


@dataclass(kw_only=True)
class Tuning:
    radius: Range
    """The least and the greatest, in m. It grows as the root of time, to cover area evenly."""
    sweep_seconds: float
    """From the least radius to the greatest. The spiral then winds in again."""
    press: float
    """The downward step while searching, in m. Times the stiffness, it is the force on the rim."""
    gain: float
    """How many times the way to the next point is asked for, since a step covers part of it."""
    lean_degrees: float
    """How far the plug's top is leant towards the centre, which dips its lower edge there."""
    twist_degrees: float
    """How far it is turned to and fro about its axis."""


def spiral_step(
    estimate: Estimate,
    descent: Descent,
    plan: Plan,
    tuning: Tuning,
    turns_per_second: float,
    longest_step_down: Tensor,
) -> Tensor:
    """Go to the goal, push down, and spiral outwards from the deepest point while that stalls.

    Returns:
        The plug's step, (N, 6) m and rad in the goal's frame.
    """
    lateral = estimate.offset[:, :2].T
    height = estimate.offset[:, 2]
    above_rim = height - plan.disassembly_distance
    inside = above_rim < -RIM_MARGIN
    searching = (descent.stalled > 0) & (above_rim < 1.5 * RIM_MARGIN)

    angle = 2 * math.pi * turns_per_second * descent.stalled
    outwards = torch.stack([angle.cos(), angle.sin()]) * searching
    swept = 1 - (descent.stalled / tuning.sweep_seconds % 2 - 1).abs()
    least, greatest = tuning.radius
    radius = least + (greatest - least) * swept.sqrt()
    # Once the plug is seated, the goal is a better guess than the deepest point.
    about_deepest = (searching | inside) & ~seems_seated(estimate, plan)
    centre = descent.deepest[:, :2].T * about_deepest
    sideways = tuning.gain * (centre + radius * outwards - lateral)

    approach = (FUNNEL_SLOPE * lateral.norm(dim=0) - above_rim).clamp(max=0.0) - tuning.press
    down = torch.where(inside, -longest_step_down, approach)
    down = torch.where(searching, -tuning.press, down)
    down = torch.maximum(down, tuning.gain * (SEAT_HEIGHT - height))

    lean = math.radians(tuning.lean_degrees) * outwards
    twist = math.radians(tuning.twist_degrees) * (angle / 2).sin() * searching
    return torch.stack([*sideways, down, lean[1], -lean[0], twist], dim=1)
