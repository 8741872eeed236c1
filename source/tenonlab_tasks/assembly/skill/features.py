"""The network's inputs. Lengths and forces are squashed, to be sharp near zero and flat beyond."""

import math

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.contact_features import ContactFeatures
from tenonlab_tasks.assembly.skill.descent import Descent
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

COARSE_FACTOR = 5  # The coarse scale of lengths is this many times the fine one.
TILT_SCALE = math.radians(3.0)
TURN_RADIUS = 0.1  # m; a turn counts as the travel of a point this far from its axis
STALL_SCALE = 0.25  # s


def pose(offset: Tensor, tilt: Tensor, plan: Plan, scale: float) -> Tensor:
    """(N, 11): the offset from the seat and the height above the rim at two scales, and the tilt.

    Args:
        offset: (N, 3) m.
        tilt: (N, 3) rad, a rotation vector.
        plan: The part's constants.
        scale: The fine scale of the lengths, in m.
    """
    above_rim = offset[:, 2] - plan.disassembly_distance
    lengths = torch.cat([offset, above_rim.unsqueeze(1)], dim=1) / scale
    fine = lengths.tanh()
    coarse = (lengths / COARSE_FACTOR).tanh()
    return torch.cat([fine, coarse, tilt / TILT_SCALE], dim=1)


def shift(estimate: Estimate, scale: float) -> Tensor:
    """(N, 6): how far the plug moved and turned in the last step, at a `scale` in m."""
    moved, turned = (estimate.shift / scale).split(3, dim=1)
    return torch.cat([moved, turned * TURN_RADIUS], dim=1).tanh()


def wrench(estimate: Estimate, force_scale: float, torque_scale: float) -> Tensor:
    """(N, 6): the contact wrench on the plug, at scales in N and Nm."""
    force, torque = estimate.wrench.split(3, dim=1)
    return torch.cat([force / force_scale, torque / torque_scale], dim=1).asinh()


def search(estimate: Estimate, descent: Descent, turns_per_second: float, scale: float) -> Tensor:
    """(N, 9): the offset from the deepest point (`scale` is in m), the time since, and a clock.

    The clock has been turning for that time. It is given twice: as a circle, and as a spiral.
    """
    from_deepest = ((estimate.offset - descent.deepest) / scale).tanh()
    time = descent.stalled.unsqueeze(1)
    angle = 2 * math.pi * turns_per_second * time
    circle = torch.cat([angle.cos(), angle.sin()], dim=1)
    spiral = circle * time.sqrt()
    return torch.cat([from_deepest, (time / STALL_SCALE).tanh(), time, circle, spiral], dim=1)


def contacts(features: ContactFeatures) -> Tensor:
    """(N, 38): the present contact, the memory of the earlier ones, and the first landing."""
    return torch.cat([features.now, features.memory.flatten(1), features.rim], dim=1)
