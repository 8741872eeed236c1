"""A memory of the contacts in a search.

One contact says little about where the hole is, but a whole turn of the search says much.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.descent import Descent, seems_seated
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

LATERAL_SCALE = 0.004  # m
TILT_SCALE = 0.02  # rad
DIP_SCALE = 0.0002  # m
RIM_SCALE = 0.005  # m
LIGHT_FORCE = 1.0  # N; a force well below it is no contact
SLIGHT_LEAN = 0.3  # in units of TILT_SCALE; a lean well below it has no direction
LANDING_TIME = 0.1  # s without progress that mean the plug has landed on something
MEAN_POSE_RATE = 0.15  # the share of the newest step in the running mean of the pose
MEMORY_RATES = (0.25, 0.06)  # the same, for a short and a long memory


class ContactFeatures(NamedTuple):
    """All are scaled to about ±1, and are zero at the start of an episode."""

    now: Tensor
    """(N, 6): where the force crosses the plug's lower end, how it slants, and how far the plug
    has dipped below its mean height and below its deepest point."""
    memory: Tensor
    """(N, 2, 15): running means of where and how the plug was touched, and of the places and
    leans at which it dipped."""
    rim: Tensor
    """(N, 2): how far from the expected height the plug first landed, and 1 once it has. This
    tells the error of the goal's height."""
    mean_pose: Tensor
    """(N, 5): the running mean of the position and the lean since the descent stalled."""


def start(estimate: Estimate) -> ContactFeatures:
    count = len(estimate.offset)
    zeros = estimate.offset.new_zeros
    return ContactFeatures(
        now=zeros(count, 6),
        memory=zeros(count, len(MEMORY_RATES), 15),
        rim=zeros(count, 2),
        mean_pose=zeros(count, 5),
    )


def advance(
    last: ContactFeatures, estimate: Estimate, descent: Descent, plan: Plan
) -> ContactFeatures:
    """The features one control step after `last`."""
    constants = _constants(estimate.offset.device)
    pose = torch.cat([estimate.offset, estimate.tilt[:, :2]], dim=1) / constants.pose_scale
    descending = (descent.stalled == 0).unsqueeze(1)
    mean_pose = torch.where(descending, pose, last.mean_pose).lerp(pose, MEAN_POSE_RATE)
    lateral, _, tilt = pose.split([2, 1, 2], dim=1)
    lateral_change, height_change, tilt_change = (pose - mean_pose).split([2, 1, 2], dim=1)
    dip = height_change.tanh()

    side_force, pressing, tilting_torque, _ = estimate.wrench.split([2, 1, 2, 1], dim=1)
    per_force = pressing / (pressing.square() + LIGHT_FORCE**2)  # 1 / force, fading out near 0
    touching = pressing * per_force
    point = (_quarter_turn(tilting_torque) * (per_force / -LATERAL_SCALE)).asinh()
    slant = (side_force * per_force).tanh()

    lean = _quarter_turn(tilt)
    lean = lean / (lean.norm(dim=1, keepdim=True) + SLIGHT_LEAN)
    # A plug that leans towards the hole dips into it, and is not touched at its lowest edge.
    at_lowest_edge = (point * lean).sum(1, keepdim=True)
    newest = [
        point,  # where the force crosses the plug's lower end
        slant,  # how the force leans from the axis
        lateral_change * dip,  # which side the plug dips on
        tilt_change * dip,  # which tilt it dips at
        lateral * touching,  # where it has been in contact
        at_lowest_edge * lean,  # the leans at which its lowest edge met the rim
        lean * touching,  # the leans that were tried
        touching,  # the fraction of the time in contact
    ]
    memory = last.memory.lerp(torch.cat(newest, dim=1).unsqueeze(1), constants.memory_rates)
    # Forgetting at the seat makes staying seated look alike at all times.
    memory = memory.masked_fill(seems_seated(estimate, plan)[:, None, None], 0.0)

    above_deepest = (estimate.offset[:, 2:] - descent.deepest[:, 2:]) / (2 * DIP_SCALE)
    now = torch.cat([point, slant, dip, above_deepest.tanh()], dim=1)
    return ContactFeatures(now, memory, _rim(last.rim, estimate, descent, plan), mean_pose)


def _rim(last: Tensor, estimate: Estimate, descent: Descent, plan: Plan) -> Tensor:
    height_error, has_landed = last.unbind(1)
    lands = (descent.stalled > LANDING_TIME) & (has_landed == 0)
    above_rim = (estimate.offset[:, 2] - plan.disassembly_distance) / RIM_SCALE
    height_error = torch.where(lands, above_rim.tanh(), height_error)
    return torch.stack([height_error, has_landed + lands], dim=1)


def _quarter_turn(vectors: Tensor) -> Tensor:
    """(x, y) to (y, -x). A matrix product would wake Torch's threads, which slow the engine's."""
    return vectors.flip(1) * _constants(vectors.device).signs


class _Constants(NamedTuple):
    pose_scale: Tensor
    memory_rates: Tensor
    signs: Tensor


@cache
def _constants(device: torch.device) -> _Constants:
    """Made once, since copying them to a GPU at each step would make the host wait."""
    pose_scale = [LATERAL_SCALE, LATERAL_SCALE, DIP_SCALE, TILT_SCALE, TILT_SCALE]
    with torch.inference_mode(False):
        return _Constants(
            pose_scale=torch.tensor(pose_scale, device=device),
            memory_rates=torch.tensor(MEMORY_RATES, device=device).unsqueeze(1),
            signs=torch.tensor([1.0, -1.0], device=device),
        )
