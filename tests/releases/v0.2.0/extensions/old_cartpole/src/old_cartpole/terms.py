"""The task's own terms.

A term takes the env, then the `params` that the task's file gives it, and returns one value for
each env. The `params` are checked against the annotations when the env is built.
"""

import torch

from tenonlab import ManagerBasedRLEnv
from tenonlab.mdp import SceneEntityCfg
from tenonlab.sim.entity import Entity


def joints_near_zero(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, std: float) -> torch.Tensor:
    """Reward joint positions `q` near zero, by `exp(-|q|^2 / std^2)`.

    Args:
        env: The env.
        asset_cfg: The entity, and which of its joints count.
        std: The distance from zero at which the reward is 1/e, in rad (hinge) or m (slider).

    Returns:
        The reward, from 0 to 1. Shape (num_envs,).
    """
    robot = env.scene.get(asset_cfg.name, Entity)
    joint_pos = robot.data.joint_pos[:, asset_cfg.joint_ids]  # (num_envs, num_joints)
    squared_distance = joint_pos.square().sum(dim=1)
    return torch.exp(-squared_distance / std**2)


def joint_beyond(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, limit: float) -> torch.Tensor:
    """End the episode when any of the joints is too far from zero.

    Args:
        env: The env.
        asset_cfg: The entity, and which of its joints count.
        limit: The greatest distance from zero, in rad (hinge) or m (slider).

    Returns:
        True for the envs whose episode ends. Shape (num_envs,).
    """
    robot = env.scene.get(asset_cfg.name, Entity)
    joint_pos = robot.data.joint_pos[:, asset_cfg.joint_ids]  # (num_envs, num_joints)
    return (joint_pos.abs() > limit).any(dim=1)
