"""Whether the plug is seated, judged from the readings alone."""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

REST_BAND = 0.0003  # m of height within which the plug rests
REST_TIME = 0.25  # s
PRESSING = 1.5  # N
HIGHEST_BLOCKED = 0.0035  # m
LOWEST = -0.006  # m


class Verdict(NamedTuple):
    seated: Tensor
    """(N,) booleans. Once true, it stays so."""
    level: Tensor
    """(N,) m: the estimated height at which the plug came to rest."""
    rested: Tensor
    """(N,) s since then."""


def start(estimate: Estimate) -> Verdict:
    height = estimate.offset[:, 2]
    return Verdict(torch.zeros_like(height, dtype=torch.bool), height, torch.zeros_like(height))


def advance(last: Verdict, estimate: Estimate, plan: Plan, dt: float) -> Verdict:
    """The verdict `dt` seconds after `last`."""
    height = estimate.offset[:, 2]
    rests = (height - last.level).abs() < REST_BAND
    rested = (last.rested + dt) * rests
    blocked = estimate.wrench[:, 2] > PRESSING
    highest = (plan.disassembly_distance / 2).clamp(max=HIGHEST_BLOCKED) * blocked
    seated = (rested > REST_TIME) & (height < highest) & (height > LOWEST)
    return Verdict(last.seated | seated, torch.where(rests, last.level, height), rested)
