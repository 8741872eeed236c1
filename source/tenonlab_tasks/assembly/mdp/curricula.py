"""The curriculum over the plug's start."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab_tasks.assembly.mdp.events import ResetParts
from tenonlab_tasks.assembly.mdp.success import seated


class StartHeightCurriculum:
    """Each env's lowest start begins at the seat, and follows its success. The highest is fixed.

    Args:
        event_name: The task's `ResetParts` event.
        up: The rise after a success, as a share of the way to the task's own lowest start.
        down: The fall after a failure, in the same measure.
    """

    def __init__(self, env: ManagerBasedRLEnv, event_name: str, up: float, down: float) -> None:
        event: ResetParts = env.event_manager.get_term(event_name)
        self._floor = event.floor.zero_()
        self._up = up
        self._down = down

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> Tensor:
        change = torch.where(seated(env), self._up, -self._down)
        assign(self._floor, mask, (self._floor + change).clamp_(0.0, 1.0))
        return self._floor
