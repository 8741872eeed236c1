"""The skill's stages, observation and action for a plug that turns. The maths is in `skill/`."""

import math

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.mdp.actions import SkillAction
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import SeatDetector
from tenonlab_tasks.assembly.mdp.stage import Filter
from tenonlab_tasks.assembly.skill import turning, turning_verdict
from tenonlab_tasks.assembly.skill.action import Target
from tenonlab_tasks.assembly.skill.readings import Readings
from tenonlab_tasks.assembly.skill.turning import Turning
from tenonlab_tasks.assembly.skill.turning_action import Drive, Turner
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan
from tenonlab_tasks.assembly.skill.verdict import Verdict


def turns(env: ManagerBasedRLEnv) -> bool:
    """Whether any of the scene's plugs turns, so that it has a `TurnTracker`."""
    return "turning" in env.scene.components


class TurnTracker(Filter[Turning]):
    """Counts the turn and times the regrips. The stages after it see the plug unturned.

    Args:
        finger_seconds: How long the skill waits for the fingers to open, and to close.
    """

    plan: TurningPlan

    def __init__(self, blueprint: Blueprint, finger_seconds: float = 0.15) -> None:
        if not 0 < finger_seconds < math.inf:
            raise ConfigError(f"finger_seconds must be above 0, and is {finger_seconds}.")
        self._finger_seconds = finger_seconds

    def start(self) -> Turning:
        return turning.start(self.read(), self.plan)

    def advance(self, last: Turning, dt: float) -> Turning:
        return turning.advance(last, self.read(), self.plan, dt, self._finger_seconds)

    def apply(self, readings: Readings) -> Readings:
        return turning.unturned(self.state, readings, self.plan)


class TurnedSeatDetector(SeatDetector):
    """The skill's verdict where some plugs turn. The others keep that of the base class."""

    def bind(self, scene: Scene) -> None:
        self._tracker = scene.get("turning", TurnTracker)
        super().bind(scene)

    def advance(self, last: Verdict, dt: float) -> Verdict:
        pushed = super().advance(last, dt)
        plan = self._tracker.plan
        turned = turning_verdict.is_seated(pushed.rested, self._tracker.state, self._estimate, plan)
        return pushed._replace(seated=torch.where(plan.turns, last.seated | turned, pushed.seated))


def turn_state(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs, 8): how far the turn is, whether a thread has caught, and any regrip."""
    tracker = env.scene.get("turning", TurnTracker)
    return turning.features(tracker.state, tracker.plan)


class TurnAction(SkillAction[Drive]):
    """One number within ±1: the speed at which the plug is turned along its way.

    List it after the action that moves the plug, whose target it turns. The turn stops at its
    planned end. At the end of a stroke the hand grips anew, and no action counts until it has.

    Args:
        speed: That of an action of 1, in rad/s.
        max_torque: The Nm about the axis above which the turn eases off.
    """

    action_dim = 1

    def __init__(self, env: ManagerBasedRLEnv, speed: float = 2.0, max_torque: float = 0.3) -> None:
        for name, value in (("speed", speed), ("max_torque", max_torque)):
            if not 0 < value < math.inf:
                raise ConfigError(f"{name} must be above 0, and is {value}.")
        self._tracker = env.scene.get("turning", TurnTracker)
        self._speed = speed
        self._step_angle = speed * env.step_dt
        self._max_torque = max_torque
        sensors = env.scene.get("sensor_model", SensorModel)
        gains = torch.tensor([sensors.stiffness, sensors.damping], device=env.device)
        self._turner = Turner(gains[0], gains[1], max_torque, env.step_dt)
        super().__init__(env)

    def start(self) -> Drive:
        return self._turner.start(self._tracker.state)

    def act(self, last: Drive, actions: Tensor) -> tuple[Target, Drive]:
        tracker = self._tracker
        turn = actions[:, 0].clamp(-1.0, 1.0) * self._step_angle
        readings = tracker.read()
        return self._turner.step(last, turn, self._target, tracker.state, readings, tracker.plan)

    def describe(self) -> ConfigData:
        return {"target": "turn_speed", "speed": self._speed, "max_torque": self._max_torque}
