"""Whether the plug is seated, judged with the hole filter. All is in the grip's frame.

The filter's height is free of the goal's error, and its belief tells the seat from a floor beside
it and from a place in a loose fit. So a plug counts as seated when it rests upright where the
filter puts the seat.

What no reading shows is how far the plug has turned between the pads. A close fit bounds that, or
the plug would not be down. In a loose one it is estimated, from the torque that turned it and from
the torque with which the walls now wedge it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.belief import Belief, Summary, chance_near
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.grip_frame import pad_torque
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.verdict import PROMPT_TIME, rests_at

# Each is a little within what `seated` allows, by the error of what it is compared with.
HIGHEST = 0.0015  # m above the seat
LOWEST = -0.0055  # m
NEAR = 0.0015  # m sideways
STEEPEST = math.radians(1.8)  # of the hand
GREATEST_TURN = math.radians(2.5)  # of the plug about y, as estimated

LEAST_CHANCE = 0.95  # that it is so near
HIGHEST_SHARE = 0.2  # of a shallow socket's depth, whose rim the height's error could hide
CLOSE_FIT = math.radians(3.3)  # of play. Plugs that use all of a fit's are rare.
SLIP_TORQUES = (0.07, 0.17)  # Nm from which a plug may turn, and from which it does
LONGEST_SLIP = 0.001  # m in a step
WEDGE_RATE = 0.2  # the share of the newest step in the mean torque
TURN_PER_WEDGE = math.radians(10.0)  # for each Nm of it


class HoleVerdict(NamedTuple):
    seated: Tensor
    """(N,) booleans. Once true, it stays so."""
    level: Tensor
    """(N,) m: the estimated height at which the plug came to rest."""
    rested: Tensor
    """(N,) s since then."""
    slipped: Tensor
    """(N,) m by which the pads' torque is thought to have turned the plug's end."""
    wedge: Tensor
    """(N,) Nm: the running mean of the torque about y, at the plug's end."""


def start(estimate: Estimate) -> HoleVerdict:
    height = estimate.offset[:, 2]
    zeros = torch.zeros_like(height)
    return HoleVerdict(zeros.bool(), level=height, rested=zeros, slipped=zeros, wedge=zeros)


def advance(
    last: HoleVerdict,
    estimate: Estimate,
    belief: Belief,
    summary: Summary,
    plan: Plan,
    play: Tensor,
    dt: float,
) -> HoleVerdict:
    """The verdict `dt` seconds after `last`. The seated plug can lean by `play`, (N,) rad."""
    rests = rests_at(last.level, estimate.offset[:, 2])
    rested = (last.rested + dt) * rests
    height = summary.height[:, 0]
    highest = (HIGHEST_SHARE * plan.disassembly_distance).clamp(max=HIGHEST)
    is_down = (rested > PROMPT_TIME) & (height < highest) & (height > LOWEST)
    is_centred = chance_near(belief, estimate, NEAR) > LEAST_CHANCE

    slipped = last.slipped + _slip(estimate, plan)
    wedge = last.wedge.lerp(estimate.wrench[:, 4], WEDGE_RATE)
    length = plan.grasp_pos[:, 2].clamp(min=0.01)
    turn = estimate.tilt[:, 1] + slipped / length - TURN_PER_WEDGE * wedge
    is_straight = (play < CLOSE_FIT) | (turn.abs() < GREATEST_TURN)
    is_upright = is_straight & (estimate.tilt[:, :2].norm(dim=1) < STEEPEST)
    return HoleVerdict(
        seated=last.seated | (is_down & is_centred & is_upright),
        level=torch.where(rests, last.level, estimate.offset[:, 2]),
        rested=rested,
        slipped=slipped,
        wedge=wedge,
    )


def _slip(estimate: Estimate, plan: Plan) -> Tensor:
    """(N,) m. A plug turns the way that the torque does, whichever way the hand moves."""
    torque = pad_torque(estimate, plan)[:, 0]
    may, does = SLIP_TORQUES
    share = (torque.clamp(-does, does) - torque.clamp(-may, may)) / (does - may)
    return share * estimate.shift[:, 0].abs().clamp(max=LONGEST_SLIP)
