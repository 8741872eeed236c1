"""Whether the plug is seated, judged from the readings alone, without a hole filter.

The estimated height is off by a millimetre or so, and the rim of a shallow socket is hardly further
from the seat. But a plug that lands on the rim measures that error, and one that is in the hole
cannot move sideways. So a plug counts as seated, if it is upright and near the goal's axis,

- promptly, when it rests at the seat by the height that its landing has corrected;
- after a second, when it rests near the seat by either height, and has not moved sideways.

A plug that nothing blocks must be lower than one that presses, since it may merely have paused.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

PRESSING = 1.5  # N along the axis
FORCE_RATE = 0.4  # the share of the newest step in the mean force, which noise must not lift
REST_BAND = 0.0003  # m of height within which the plug rests
HOVER_BAND = 0.0008  # the same below the seat, where only the policy holds it, and noise moves it
HELD_BAND = 0.0015  # m sideways within which a hole holds it
PROMPT_TIME = 0.25  # s
PATIENT_TIME = 0.95  # s
# m above the seat, for a plug that presses and for one that does not
PROMPT_HEIGHTS = (0.002, 0.0)
PATIENT_HEIGHTS = (0.004, 0.0006)
LOWEST = -0.007  # m
# m from the goal's axis: three and four times its error. Further off, the plug has likely slipped.
PROMPT_RADIUS = 0.0045
PATIENT_RADIUS = 0.006
STEEPEST = math.radians(2.2)  # which leaves room for the grasp's error
LANDING_FORCE = 2.5  # N, which no noise reaches while the plug hovers
LANDING_RANGE = 0.0035  # m from the expected rim within which a landing is on the rim
LANDING_TRUST = 0.7  # Less than 1, since a chamfer or a lean moves the landing too.


class Verdict(NamedTuple):
    seated: Tensor
    """(N,) booleans. Once true, it stays so."""
    level: Tensor
    """(N,) m: the estimated height at which the plug came to rest."""
    rested: Tensor
    """(N,) s since then."""
    place: Tensor
    """(N, 2) m: where it last stopped moving, both sideways and in height."""
    held: Tensor
    """(N,) s since then."""
    force: Tensor
    """(N,) N: the running mean of the force along the axis."""
    has_landed: Tensor
    """(N,) booleans."""
    height_error: Tensor
    """(N,) m by which its first landing was above the expected rim."""


def start(estimate: Estimate) -> Verdict:
    height = estimate.offset[:, 2]
    zeros = torch.zeros_like(height)
    no = torch.zeros_like(height, dtype=torch.bool)
    return Verdict(
        seated=no,
        level=height,
        rested=zeros,
        place=estimate.offset[:, :2],
        held=zeros,
        force=zeros,
        has_landed=no,
        height_error=zeros,
    )


def advance(last: Verdict, estimate: Estimate, plan: Plan, dt: float) -> Verdict:
    """The verdict `dt` seconds after `last`."""
    lateral = estimate.offset[:, :2]
    height = estimate.offset[:, 2]
    rests = rests_at(last.level, height)
    is_held = rests & ((lateral - last.place).norm(dim=1) < HELD_BAND)
    rested = (last.rested + dt) * rests
    held = (last.held + dt) * is_held
    force = last.force.lerp(estimate.wrench[:, 2], FORCE_RATE)
    presses = force > PRESSING

    # In motion the force could be the hand's own inertia.
    above_rim = height - plan.disassembly_distance
    is_borne = rests & (estimate.wrench[:, 2] > LANDING_FORCE)
    lands = is_borne & (above_rim.abs() < LANDING_RANGE) & ~last.has_landed
    height_error = torch.where(lands, above_rim, last.height_error)
    corrected = height - LANDING_TRUST * height_error

    half_depth = plan.disassembly_distance / 2
    prompt_height = torch.where(presses, *PROMPT_HEIGHTS).minimum(half_depth)
    patient_height = torch.where(presses, *PATIENT_HEIGHTS).minimum(half_depth)
    radius = lateral.norm(dim=1)
    lower = corrected.minimum(height)
    promptly = (rested > PROMPT_TIME) & (corrected < prompt_height) & (radius < PROMPT_RADIUS)
    patiently = (held > PATIENT_TIME) & (lower < patient_height) & (radius < PATIENT_RADIUS)
    is_plausible = (estimate.tilt[:, :2].norm(dim=1) < STEEPEST) & (corrected > LOWEST)
    return Verdict(
        seated=last.seated | ((promptly | patiently) & is_plausible),
        level=torch.where(rests, last.level, height),
        rested=rested,
        place=torch.where(is_held.unsqueeze(1), last.place, lateral),
        held=held,
        force=force,
        has_landed=last.has_landed | lands,
        height_error=height_error,
    )


def rests_at(level: Tensor, height: Tensor) -> Tensor:
    """(N,) booleans: whether an estimated height is still that at which the plug came to rest."""
    return (height - level).abs() < torch.where(level < 0, HOVER_BAND, REST_BAND)
