"""The action term for a soft arm with dry friction, and a grasp that can slip."""

import math

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.actions import SkillAction
from tenonlab_tasks.assembly.mdp.search_state import GripEstimator
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.skill import grip_frame, wobble
from tenonlab_tasks.assembly.skill.action import Target, tool_pose
from tenonlab_tasks.assembly.skill.wobble import Command, Servo, Tuning, Wobble

CENTRE_STEP = (0.0012, 0.0012, 0.008, 0.008, 0.008)  # m and rad for an action of 1
AMPLITUDE = (0.005, 0.008, math.radians(13.0), math.radians(5.0))  # the same
# An impact's force grows with the speed, so `max_force` bounds both.
SPEED_PER_FORCE = 0.04 / 30  # m/s for each N
MAX_SPEED = 0.04  # m/s
PRESS_PER_FORCE = 0.5
MAX_PRESS = 15.0  # N, well below what a grasp holds
LEAST_PRESS_SHARE = 0.07
_SIZES = [len(CENTRE_STEP), len(AMPLITUDE), 1, 1]


class WobbleAction(SkillAction[Servo]):
    """Eleven numbers within ±1: the fields of a `Command`, each over its range.

    Args:
        strokes_per_second: The wobble's pace.
        max_force: What the part can bear, in N. Below 30 N it lowers the greatest speed and press.
        tuning: The wobble's rhythm and the servo's gains. None: the defaults.
    """

    action_dim = sum(_SIZES)

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        strokes_per_second: float,
        max_force: float,
        tuning: Tuning | None = None,
    ) -> None:
        fastest = 0.5 / env.step_dt  # A stroke needs a step there and a step back.
        if not 0 < strokes_per_second < fastest:
            raise ConfigError(
                f"strokes_per_second must be above 0 and below {fastest:g}, half the control rate, "
                f"and is {strokes_per_second}."
            )
        if not max_force > 0:
            raise ConfigError(f"max_force must be above 0 N, and is {max_force}.")
        self._estimate = env.scene.get("grip_estimator", GripEstimator).state
        self.tuning = tuning or Tuning()
        yields = self.yields(env)
        self._wobble = Wobble(self.tuning, strokes_per_second, env.step_dt, env.device, yields)
        speed = min(SPEED_PER_FORCE * max_force, MAX_SPEED)
        press = min(PRESS_PER_FORCE * max_force, MAX_PRESS)
        least = [
            *(-step for step in CENTRE_STEP),
            0,
            0,
            -AMPLITUDE[2],
            0,
            -speed,
            LEAST_PRESS_SHARE * press,
        ]
        most = [*CENTRE_STEP, *AMPLITUDE, speed, press]
        self._least = torch.tensor(least, device=env.device)
        self._most = torch.tensor(most, device=env.device)
        super().__init__(env)

    def yields(self, env: ManagerBasedRLEnv) -> Tensor:
        """(num_envs, 1): 1 where the servo yields to the walls' torque, and else 0."""
        return env.scene.get("sensor_model", SensorModel).height_map().is_tight

    def start(self) -> Servo:
        return wobble.start(self._estimate)

    def act(self, last: Servo, actions: Tensor) -> tuple[Target, Servo]:
        values = self._least.lerp(self._most, (actions.clamp(-1.0, 1.0) + 1) / 2)
        pose, servo = self._wobble.step(last, Command(*values.split(_SIZES, dim=1)), self._estimate)
        plan = self.sensors.plan
        offset, rotation = grip_frame.to_goal(pose, plan).split(3, dim=1)
        return tool_pose(offset, rotation, self.sensors.goal, plan), servo

    def action_for(self, command: Command) -> Tensor:
        """The action, (num_envs, 11), that comes nearest to a command."""
        share = (torch.cat(list(command), dim=1) - self._least) / (self._most - self._least)
        return (2 * share - 1).clamp(-1.0, 1.0)

    def describe(self) -> ConfigData:
        return super().describe() | {
            "target": "wobble_in_grip_frame",
            "least": self._least.tolist(),
            "most": self._most.tolist(),
        }
