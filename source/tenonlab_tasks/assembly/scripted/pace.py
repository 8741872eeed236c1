"""How fast the scripts for a wobbling plug go down, and how hard they press."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.descent import Descent
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.progress import Progress
from tenonlab_tasks.assembly.skill.wobble import Servo

SOFTEST = 400.0  # N/m
HOLD_BELOW = 0.002  # m below the seat at which the target rests, where nothing stops the plug
STICTION = 0.004  # m more while the plug is above the seat
BRAKING = 4.0  # m/s for each m that the target may still go


@dataclass(kw_only=True)
class Pace:
    landing_speed: float = 0.017
    """m/s where a contact is expected. It sets the impact's force."""
    falling_speed: float = 0.036
    """m/s elsewhere."""
    search_press: float = 6.3
    """N on the rim."""
    insert_press: float = 12.0
    """N in the hole."""
    seat_press: float = 4.0
    """N at the seat."""
    ease: float = 1.7
    """N less on the rim for each N by which the stroke's friction exceeds 2.5 N."""
    sunk: float = 0.001
    """m below its first landing at which the plug seems to be in the hole."""
    give: float = 0.00011
    """m a step by which it then yields to each N from the side."""


def ramp(value: Tensor, zero: Tensor | float, one: Tensor | float) -> Tensor:
    """0 at `zero` and 1 at `one`, linear between them and flat beyond."""
    return ((value - zero) / (one - zero)).clamp(0.0, 1.0)


def sinking(estimate: Estimate, descent: Descent, progress: Progress, pace: Pace) -> Tensor:
    """(N, 1) from 0 to 1: the plug is below its first landing, and still on its way down."""
    depth = progress.landing_height - estimate.offset[:, 2:]
    return ramp(depth, 0.6 * pace.sunk, 1.4 * pace.sunk) * ramp(descent.stalled[:, None], 0.4, 0.2)


def at_seat(height: Tensor, rim: Tensor) -> Tensor:
    """(N, 1) from 0 to 1, for the plug's and the rim's heights above the seat."""
    level = (rim / 3).clamp(max=0.0015)
    return ramp(height, level + 0.0005, level - 0.0005)


def give_way(estimate: Estimate, pace: Pace) -> Tensor:
    """(N, 2) m: the step by which a plug in the hole yields to the walls."""
    return pace.give * estimate.wrench[:, :2].clamp(-5.0, 5.0)


def press(progress: Progress, inserting: Tensor, seated: Tensor, pace: Pace) -> Tensor:
    """(N, 1) N. `inserting` and `seated` are (N, 1), from 0 to 1."""
    friction = (progress.mean_load[:, 1:] - 2.5).clamp(min=0)
    on_rim = (pace.search_press - pace.ease * friction).clamp(min=2.0)
    on_the_way = on_rim + inserting * (pace.insert_press - on_rim)
    return on_the_way + seated * (pace.seat_press - on_the_way)


def speed(
    estimate: Estimate, servo: Servo, height: Tensor, rim: Tensor, clear: Tensor, pace: Pace
) -> Tensor:
    """(N, 1) m/s downwards.

    Args:
        height: (N, 1) m: the best guess of the plug's height above the seat.
        rim: (N, 1) m: the rim's.
        clear: (N, 1) from 0 to 1: whether the way down is free.
    """
    wanted = pace.landing_speed + (pace.falling_speed - pace.landing_speed) * clear
    # Above the rim the plug keeps within a funnel, so that it lands at the goal.
    aside = estimate.offset[:, :2].norm(dim=1, keepdim=True)
    in_funnel = pace.landing_speed * ramp(aside, 0.006, 0.003)
    in_funnel = in_funnel + BRAKING * (height - rim - 0.004 - aside).clamp(min=0)
    wanted = torch.where(height > rim + 0.002, wanted.minimum(in_funnel), wanted)

    # A hole may go right through, so only a measured force lets the target sink further.
    target = servo.height - estimate.offset[:, 2:] + height
    # Below the seat that force is the walls' friction, against which the plug would creep on.
    pressing = estimate.wrench[:, 2:3].clamp(min=0) * ramp(height, -0.003, -0.001)
    spring = pressing / SOFTEST + STICTION * ramp(height, 0.0, 0.002)
    return wanted.minimum(BRAKING * (target + HOLD_BELOW + spring))
