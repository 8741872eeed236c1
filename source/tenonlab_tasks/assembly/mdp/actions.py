"""The action term, which hands the skill's tool target to the arm's impedance controller."""

from torch import Tensor

from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.mdp.impedance_action import ImpedanceAction
from tenonlab.sim.entity import Entity
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import PoseEstimator
from tenonlab_tasks.assembly.skill.action import ActionMapping


class PlugStepAction(ImpedanceAction):
    """Six numbers within ±1 that step the plug's estimated pose, in the goal's frame.

    Args:
        position_step: The shift along x, y and z for an action of 1, in m.
        rotation_step: The turn about those axes, through the plug's lower end, in rad.
        straighten: The share of the plug's tilt that each step takes back.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        position_step: tuple[float, float, float],
        rotation_step: tuple[float, float, float],
        straighten: float = 0.5,
    ) -> None:
        self._sensors = env.scene.get("sensor_model", SensorModel)
        super().__init__(env, position_step, rotation_step, self._sensors.robot)
        self._estimate = env.scene.get("pose_estimator", PoseEstimator).estimate
        self._impedance_target = env.scene.get(self._sensors.robot, Entity).impedance_target()
        self.straighten = straighten

    @property
    def mapping(self) -> ActionMapping:
        return ActionMapping(self.scale, self.straighten)

    def process_actions(self, actions: Tensor) -> None:
        sensors = self._sensors
        pos, quat = self.mapping.tool_target(actions, self._estimate, sensors.goal, sensors.plan)
        target_pos, target_quat = self._impedance_target
        target_pos.copy_(pos)
        target_quat.copy_(quat)

    def reset(self, mask: Tensor) -> None:
        """`ResetParts` has set the springs' target already, which saves a forward pass."""

    def describe(self) -> ConfigData:
        own = {"target": "plug_step_in_goal_frame", "straighten": self.straighten}
        return super().describe() | own


def action_mapping(env: ManagerBasedRLEnv, action_name: str) -> ActionMapping:
    """How the action term of this name turns actions into steps, for a script that makes them."""
    term: PlugStepAction = env.action_manager.get_term(action_name)
    return term.mapping
