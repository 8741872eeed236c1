"""The progress of a search: the deepest point so far, and how long the plug has got no deeper."""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan


class Descent(NamedTuple):
    deepest: Tensor
    """(N, 3) m: the plug's estimated offset when it last made progress."""
    stalled: Tensor
    """(N,) s since then."""


def start(estimate: Estimate) -> Descent:
    return Descent(deepest=estimate.offset, stalled=torch.zeros_like(estimate.offset[:, 2]))


def advance(
    last: Descent, estimate: Estimate, plan: Plan, dt: float, least_progress: float
) -> Descent:
    """The descent `dt` seconds after `last`. Sinking by `least_progress` metres is progress."""
    deeper = estimate.offset[:, 2] < last.deepest[:, 2] - least_progress
    # At the seat the clock stands still. A policy presses harder the longer it runs, and would
    # creep on through an open hole.
    progressed = deeper | seems_seated(estimate, plan)
    return Descent(
        deepest=torch.where(progressed.unsqueeze(1), estimate.offset, last.deepest),
        stalled=(last.stalled + dt).masked_fill(progressed, 0.0),
    )


def seems_seated(estimate: Estimate, plan: Plan) -> Tensor:
    """(N,) booleans, by the estimated height alone."""
    return estimate.offset[:, 2] < plan.seat_height
