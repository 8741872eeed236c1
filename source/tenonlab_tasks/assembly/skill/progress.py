"""A short memory of an insertion: its first landing, and running means of wrench and motion."""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.estimator import Estimate

LANDING_FORCE = 2.0  # N along the axis
NEAR_SEAT = 0.003  # m of estimated height
MEAN_RATE = 0.12  # the share of the newest step in the running means, which so span a stroke


class Progress(NamedTuple):
    landed: Tensor
    """(N, 1): 1 once the plug has touched something."""
    landing_height: Tensor
    """(N, 1) m: the estimated height then. Until then, the present one."""
    elapsed: Tensor
    """(N, 1) s since the start."""
    near_seat: Tensor
    """(N, 1) s for which the plug has been near the seat's height."""
    mean_wrench: Tensor
    """(N, 6) N and Nm."""
    mean_load: Tensor
    """(N, 2) N: the mean size of the force along x and along y, which is mostly friction."""
    mean_shift: Tensor
    """(N, 3) m a step: the mean size of the motion along x and y, and the mean rise."""


def start(estimate: Estimate) -> Progress:
    zeros = torch.zeros_like(estimate.wrench)
    return Progress(
        landed=zeros[:, :1],
        landing_height=estimate.offset[:, 2:],
        elapsed=zeros[:, :1],
        near_seat=zeros[:, :1],
        mean_wrench=zeros,
        mean_load=zeros[:, :2],
        mean_shift=zeros[:, :3],
    )


def advance(last: Progress, estimate: Estimate, dt: float) -> Progress:
    """The memory `dt` seconds after `last`."""
    touches = (estimate.wrench[:, 2:3] > LANDING_FORCE).float()
    shift = torch.cat([estimate.shift[:, :2].abs(), estimate.shift[:, 2:3]], dim=1)
    return Progress(
        landed=last.landed.maximum(touches),
        landing_height=estimate.offset[:, 2:].lerp(last.landing_height, last.landed),
        elapsed=last.elapsed + dt,
        near_seat=(last.near_seat + dt) * (estimate.offset[:, 2:] < NEAR_SEAT),
        mean_wrench=last.mean_wrench.lerp(estimate.wrench, MEAN_RATE),
        mean_load=last.mean_load.lerp(estimate.wrench[:, :2].abs(), MEAN_RATE),
        mean_shift=last.mean_shift.lerp(shift, MEAN_RATE),
    )
