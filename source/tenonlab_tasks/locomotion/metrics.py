"""How far a walker is from its velocity command."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.mdp import SceneEntityCfg, base_ang_vel, base_lin_vel, generated_commands


def lin_vel_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg = SceneEntityCfg()
) -> Tensor:
    """The norm of the planar error, in m/s."""
    return (
        generated_commands(env, command_name)[:, :2] - base_lin_vel(env, asset_cfg)[:, :2]
    ).norm(dim=1)


def ang_vel_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg = SceneEntityCfg()
) -> Tensor:
    """The error in yaw rate, in rad/s."""
    return (generated_commands(env, command_name)[:, 2] - base_ang_vel(env, asset_cfg)[:, 2]).abs()
