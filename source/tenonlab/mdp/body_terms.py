"""The terms that read single bodies of an entity. `asset_cfg` selects them with `body_names`."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.math.masks import assign
from tenonlab.math.rotation import matrix_from_quat
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

_NEVER = -1  # No step follows it, since an episode's first is step 1.


@selects("body")
def body_pose_w(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """An observation: the poses of the bodies, one after another.

    Args:
        asset_cfg: The entity and its bodies.

    Returns:
        For each, its position from the env's origin in m, and its wxyz quaternion, both in the
        world's axes. Shape (num_envs, 7 × bodies).
    """
    data = env.scene.get(asset_cfg.name, Entity).data
    pos = data.body_pos_w[:, asset_cfg.body_ids] - env.scene.env_origins.unsqueeze(1)
    quat = data.body_quat_w[:, asset_cfg.body_ids]
    return torch.cat([pos, quat], dim=2).flatten(1)


@selects("body")
def body_projected_gravity_b(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """An observation: the direction of gravity in each body's own frame, one after another.

    Args:
        asset_cfg: The entity and its bodies.

    Returns:
        Unit vectors. Shape (num_envs, 3 × bodies).
    """
    data = env.scene.get(asset_cfg.name, Entity).data
    axes = matrix_from_quat(data.body_quat_w[:, asset_cfg.body_ids])
    return -axes[:, :, 2].flatten(1)


@selects("body")
class body_lin_acc_l2:
    """A penalty for jolting the bodies: the norms of their origins' accelerations, not squared.

    An acceleration is the change of velocity over one control step. An episode's first step has
    no earlier velocity to compare, and costs nothing.

    Args:
        asset_cfg: The entity and its bodies.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
    ) -> None:
        self._data = env.scene.get(asset_cfg.name, Entity).data
        self._body_ids = asset_cfg.body_ids
        shape = self._data.body_pos_w[0, self._body_ids].shape
        self._last_velocity = env.state.zeros("last_velocity", *shape)
        self._last_step = env.state.zeros("last_step", dtype=torch.long)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """The sum over the bodies, in m/s². Shape (num_envs,)."""
        velocity = self._data.body_lin_vel_w[:, self._body_ids]
        acceleration = (velocity - self._last_velocity) / env.step_dt
        # The memory is also stale after steps in which a weight of zero skipped the term.
        is_fresh = self._last_step == env.episode_length_buf - 1
        self._last_velocity.copy_(velocity)
        self._last_step.copy_(env.episode_length_buf)
        return torch.where(is_fresh, acceleration.norm(dim=2).sum(1), 0.0)

    def reset(self, mask: Tensor) -> None:
        assign(self._last_velocity, mask, 0.0)
        assign(self._last_step, mask, _NEVER)
