"""Task-space impedance control: the action moves the pose that springs pull a site towards."""

import torch
from torch import Tensor

from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.masks import assign
from tenonlab.math.rotation import quat_from_rotvec, quat_mul
from tenonlab.sim.entity import Entity


class ImpedanceAction(ActionTerm):
    """Six actions within ±1, which set the target one step away from where the site is now.

    The first three are a translation and the last three a rotation vector, in the world frame.
    Larger actions are clipped. Against an obstacle the site presses with step × stiffness, so the
    steps also limit the force. An action of zero moves the target to the site, so a steady load
    makes the site drift: give the robot `gravity_compensation`. An episode begins with the target
    at the site too.

    Args:
        position_step: The translation along x, y and z at an action of 1, in m.
        rotation_step: The rotation about x, y and z at an action of 1, in rad.
        asset_name: The entity, whose robot file must have the key `impedance`.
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
        self._sim = env.sim
        asset = env.scene.get(asset_name, Entity)
        self._target_pos, self._target_quat = asset.impedance_target()
        self._impedance = asset.impedance
        self.scale = torch.tensor([*position_step, *rotation_step], device=env.device)
        """The step at an action of 1, in m and rad. Shape (6,)."""

        site_in_asset = asset.find("site", self._impedance.site)[0]
        site = asset.ids["site"][site_in_asset]
        body = int(env.sim.model.site_bodyid[site])
        self._site_pos = env.sim.site_xpos[:, site]
        self._body_quat = env.sim.xquat[:, body]
        self._site_quat_in_body = env.sim.model_default("site_quat")[site]

    def process_actions(self, actions: Tensor) -> None:
        step = self.processed_actions_of(actions)
        pos, quat = self._target(step[:, :3], step[:, 3:])
        self._target_pos.copy_(pos)
        self._target_quat.copy_(quat)

    def processed_actions_of(self, actions: Tensor) -> Tensor:
        return actions.clamp(-1.0, 1.0) * self.scale

    def reset(self, mask: Tensor) -> None:
        """Rest the springs where the episode begins. A reset leaves their target at the origin."""
        self._sim.forward(mask)  # The reset events have moved the joints, and not yet the site.
        assign(self._target_pos, mask, self._site_pos)
        assign(self._target_quat, mask, quat_mul(self._body_quat, self._site_quat_in_body))

    def describe(self) -> ConfigData:
        return {
            "target": "pose_step",
            "site": self._impedance.site,
            "scale": self.scale.tolist(),
            "stiffness": list(self._impedance.stiffness),
            "damping": list(self._impedance.damping),
        }

    def _target(self, shift: Tensor, turn: Tensor) -> tuple[Tensor, Tensor]:
        """The site's target after a step. Override this to step in another frame.

        Args:
            shift: The translation, in m. Shape (num_envs, 3).
            turn: The rotation vector, in rad. Shape (num_envs, 3).

        Returns:
            The position (num_envs, 3) and the wxyz quaternion (num_envs, 4), in the world frame.
        """
        site_quat = quat_mul(self._body_quat, self._site_quat_in_body)
        return self._site_pos + shift, quat_mul(quat_from_rotvec(turn), site_quat)
