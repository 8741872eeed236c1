"""The impedance action, in the frame of the goal as the robot was told it."""

from typing import Any

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import quat_apply, quat_from_rotvec, quat_mul
from tenonlab.mdp.impedance_action import ImpedanceAction


class PlugStepAction(ImpedanceAction):
    """Steps the plug's believed pose, turning it about the middle of its lower end. So one policy suits any grasp.

    Each step also takes back the share `straighten` of the plug's tilt, which bounds how far it can lean.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        position_step: tuple[float, float, float],
        rotation_step: tuple[float, float, float],
        straighten: float = 0.5,
    ) -> None:
        self._parts = env.scene["parts"]
        self.straighten = straighten
        super().__init__(env, position_step, rotation_step, self._parts.robot)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "target": "plug_step_in_goal_frame",
            "straighten": self.straighten,
        }

    def _target(self, shift: Tensor, turn: Tensor) -> tuple[Tensor, Tensor]:
        parts = self._parts
        lean = quat_from_rotvec(turn.add(parts.seen_tilt, alpha=1 - self.straighten))
        tip = parts.seen_offset + shift + quat_apply(lean, parts.grasp_pos)
        pos = parts.goal_pos + quat_apply(parts.goal_quat, tip)
        return pos, quat_mul(quat_mul(parts.goal_quat, lean), parts.grasp_quat)
