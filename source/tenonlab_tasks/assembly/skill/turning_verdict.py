"""Whether a plug that turns is seated, judged from the readings alone."""

import math

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill import verdict
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.turning import HOLDING, Turning
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan

BAYONET_TO_GO = math.radians(2.0)
THREAD_TO_GO = 0.04  # periods of the thread. A shoulder may stop the nut that much short.
LOCKED_HEIGHT = 0.004  # m above the seat: four times the error of the goal's height


def is_seated(rested: Tensor, state: Turning, estimate: Estimate, plan: TurningPlan) -> Tensor:
    """(N,) booleans: the turn is done, and the thread has caught or the lugs are under their lid.

    Args:
        rested: (N,) s for which the plug has kept its height.
        state: The turn.
        estimate: That of the unturned plug.
        plan: The part's constants.
    """
    nearly = torch.where(plan.is_thread, THREAD_TO_GO * plan.period, BAYONET_TO_GO)
    is_done = (state.to_go(plan) < nearly) & (state.phase == HOLDING)
    highest = (plan.disassembly_distance / 2).clamp(max=LOCKED_HEIGHT)
    is_locked = (estimate.offset[:, 2] < highest) & (rested > verdict.PROMPT_TIME)
    is_upright = estimate.tilt[:, :2].norm(dim=1) < verdict.STEEPEST
    return is_done & is_upright & ((plan.is_thread & state.caught) | (~plan.is_thread & is_locked))
