"""The action terms, which hand the skill's tool target to the arm's impedance controller."""

from abc import abstractmethod
from typing import Generic, NamedTuple

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.moved import warn_of_outdated_overrides
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.sim.entity import Entity
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import PoseEstimator
from tenonlab_tasks.assembly.mdp.stage import S, allocate, choose, store
from tenonlab_tasks.assembly.skill.action import ActionMapping, Target


class SkillAction(ActionTerm, Generic[S]):
    """An action that runs the same in the env and in the exported graph, and may have a state.

    As in a `Stage`, a subclass states two pure methods, which may read any stage. It looks those up
    in `__init__` and calls this class's last, since that calls `start`.

    Attributes:
        sensors: The sensor model, for its `goal` and its `plan`.
    """

    action_dim = 6
    bounds = (-1.0, 1.0)

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self.sensors = env.scene.get("sensor_model", SensorModel)
        robot = env.scene.get(self.sensors.robot, Entity)
        self._target = Target(*robot.impedance_target())
        self._impedance = robot.impedance
        self._kept = allocate(env.state, like=self.start())
        self._fresh = env.state.zeros("fresh", dtype=torch.bool) if self._kept else None

    @abstractmethod
    def start(self) -> S:
        """The state before an episode's first action."""

    @abstractmethod
    def act(self, last: S, actions: Tensor) -> tuple[Target, S]:
        """The tool's target for raw `actions`, (num_envs, action_dim), and the state after it."""

    @property
    def state(self) -> S:
        """What the next action starts from. An observation may read it, anew at each call."""
        if self._fresh is None:
            return self._kept
        # A reset reaches the actions before the stages, so the start is worked out when it is read.
        return choose(self._fresh, self.start(), self._kept)

    def process_actions(self, actions: Tensor) -> None:
        target, state = self.act(self.state, actions)
        store(self._target, target)
        if self._fresh is not None:
            store(self._kept, state)
            self._fresh.zero_()

    def reset(self, mask: Tensor) -> None:
        """`ResetParts` has set the springs' target already, which saves a forward pass."""
        if self._fresh is not None:
            self._fresh.logical_or_(mask)

    def describe(self) -> ConfigData:
        return {
            "site": self._impedance.site,
            "stiffness": list(self.sensors.stiffness[::3]),
            "damping": list(self.sensors.damping[::3]),
        }


class NoState(NamedTuple):
    """The state of an action that has none."""


class PlugStepAction(SkillAction[NoState]):
    """Six numbers within ±1 that step the plug's estimated pose, in the goal's frame.

    Args:
        position_step: The shift along x, y and z for an action of 1, in m.
        rotation_step: The turn about those axes, through the plug's lower end, in rad.
        straighten: The share of the plug's tilt that each step takes back.
    """

    state = NoState()  # No property, so that a subclass may keep its own under this name.

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        position_step: tuple[float, float, float],
        rotation_step: tuple[float, float, float],
        straighten: float = 0.5,
    ) -> None:
        self._estimate = env.scene.get("pose_estimator", PoseEstimator).estimate
        self.scale = torch.tensor([*position_step, *rotation_step], device=env.device)
        """The step at an action of 1, in m and rad. Shape (6,)."""
        self.straighten = straighten
        warn_of_outdated_overrides(self)
        super().__init__(env)

    def start(self) -> NoState:
        return NoState()

    def act(self, last: NoState, actions: Tensor) -> tuple[Target, NoState]:
        mapping = ActionMapping(self.scale, self.straighten)
        target = mapping.tool_target(actions, self._estimate, self.sensors.goal, self.sensors.plan)
        return target, last

    def describe(self) -> ConfigData:
        return super().describe() | {
            "target": "plug_step_in_goal_frame",
            "scale": self.scale.tolist(),
            "straighten": self.straighten,
        }


def action_mapping(env: ManagerBasedRLEnv, action_name: str) -> ActionMapping:
    """How the action term of this name turns actions into steps, for a script that makes them."""
    term = env.action_manager.get_term(action_name)
    if not hasattr(term, "scale"):
        raise BadKeyError(
            f"task.actions.{action_name}",
            "has no `scale`, the six steps at an action of 1, by which a script acts. Give it one, "
            "or remove the scripts: warm_start=null task.evaluation.baselines=null.",
        )
    return ActionMapping(term.scale, getattr(term, "straighten", 0.0))
