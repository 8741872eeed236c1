"""A term takes the env, then the `params` that the task's file gives it, and returns one value for each env."""

import torch

from tenonlab import ManagerBasedRLEnv
from tenonlab.mdp import SceneEntityCfg


def joints_near_zero(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, std: float) -> torch.Tensor:
    """1 when the joints are at zero, and less the further they are from it."""
    position = env.scene[asset_cfg.name].data.joint_pos[:, asset_cfg.joint_ids]
    return torch.exp(-position.square().sum(1) / std**2)


def joint_beyond(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, limit: float) -> torch.Tensor:
    """One of the joints is further than `limit` from zero."""
    return (env.scene[asset_cfg.name].data.joint_pos[:, asset_cfg.joint_ids].abs() > limit).any(1)
