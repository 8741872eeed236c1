"""The base of the scripted policies whose action is a `WobbleAction`."""

import math
from abc import ABC, abstractmethod

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.search_state import GripEstimator, ProgressTracker
from tenonlab_tasks.assembly.mdp.skill_state import DescentTracker
from tenonlab_tasks.assembly.mdp.turning_state import turns
from tenonlab_tasks.assembly.mdp.wobble_action import WobbleAction
from tenonlab_tasks.assembly.scripted.wobble_turn import Turn, WobbleTurn
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan
from tenonlab_tasks.assembly.skill.wobble import Command, Servo


class WobbleScript(ABC):
    """It looks up the stages that all of them read. A subclass gives the command."""

    def __init__(self, env: ManagerBasedRLEnv, action_name: str, turn: Turn | None = None) -> None:
        action = env.action_manager.get_term(action_name)
        if not isinstance(action, WobbleAction):
            raise ConfigError(
                f"it needs a WobbleAction, and task.actions.{action_name} is a "
                f"{type(action).__name__}. Name another script."
            )
        self.action = action
        self.estimate = env.scene.get("grip_estimator", GripEstimator).state
        self.descent = env.scene.get("descent", DescentTracker).descent
        self.progress = env.scene.get("progress", ProgressTracker).state
        self.rim = action.sensors.plan.disassembly_distance.unsqueeze(1)
        self.shape = action.sensors.height_map()
        self.turn = WobbleTurn(env, action, turn or Turn()) if turns(env) else None

    @abstractmethod
    def command(self, servo: Servo) -> Command:
        """What to do now, given the servo's state."""

    @abstractmethod
    def is_in(self, plan: TurningPlan) -> Tensor:
        """(N, 1) from 0 to 1: whether a plug that turns has gone as far as a push takes it."""

    def lean(self, degrees: Tensor | float, dip: float) -> Tensor:
        """(N, 1) rad, signed for the part, and lowering its edge by at most `dip` m."""
        shape = self.shape
        return shape.lean_sign * (dip / shape.edge_radius).clamp(max=degrees * math.pi / 180)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        command = self.command(self.action.state)
        if self.turn is None:
            return self.action.action_for(command)
        return self.turn(command, self.is_in(self.turn.plan))
