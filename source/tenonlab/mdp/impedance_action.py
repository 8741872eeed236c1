"""Task-space impedance: the action steps the pose that the robot's springs pull its site towards."""

from typing import Any

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.rotation import quat_from_rotvec, quat_mul


class ImpedanceAction(ActionTerm):
    """Six numbers within ±1: a step in position (m) and in rotation (rad) from where the site is, in the world frame.

    A step that is blocked leaves a force of the step times the stiffness, so the steps also limit the force.
    """

    action_dim = 6
    bounds = (-1.0, 1.0)

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        position_step: tuple[float, float, float],
        rotation_step: tuple[float, float, float],
        asset_name: str = "robot",
    ) -> None:
        self._asset = asset = env.scene[asset_name]
        self._target_pos, self._target_quat = asset.impedance_target()
        self.scale = torch.tensor([*position_step, *rotation_step], device=env.device)
        site = asset.ids["site"][asset.find("site", asset.cfg.impedance.site)[0]]
        self._site_pos = env.sim.site_xpos[:, site]
        self._body_quat = env.sim.xquat[:, int(env.sim.model.site_bodyid[site])]
        self._site_in_body = env.sim.model_default("site_quat")[site]

    def process_actions(self, actions: Tensor) -> None:
        step = actions.clamp(-1.0, 1.0) * self.scale
        pos, quat = self._target(step[:, :3], step[:, 3:])
        self._target_pos.copy_(pos)
        self._target_quat.copy_(quat)

    def describe(self) -> dict[str, Any]:
        impedance = self._asset.cfg.impedance
        gains = {"stiffness": list(impedance.stiffness), "damping": list(impedance.damping)}
        return {
            "target": "pose_step",
            "site": impedance.site,
            "scale": self.scale.tolist(),
            **gains,
        }

    def _target(self, shift: Tensor, turn: Tensor) -> tuple[Tensor, Tensor]:
        return self._site_pos + shift, quat_mul(
            quat_from_rotvec(turn), quat_mul(self._body_quat, self._site_in_body)
        )
