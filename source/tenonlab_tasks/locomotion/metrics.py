"""How far a walker is from its velocity command, and whether it gets across its tile."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp import (
    SceneEntityCfg,
    base_ang_vel,
    base_lin_vel,
    far_from_origin,
    generated_commands,
)


@selects()
def lin_vel_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The tracking error of the x and y velocity, in the root frame.

    Args:
        command_name: A velocity command in `task.commands`.
        asset_cfg: The robot.

    Returns:
        The error's norm, in m/s. Shape (num_envs,).
    """
    commanded = generated_commands(env, command_name)[:, :2]
    actual = base_lin_vel(env, asset_cfg)[:, :2]
    return (commanded - actual).norm(dim=1)


@selects()
def ang_vel_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The tracking error of the yaw rate, about the root's z axis.

    Args:
        command_name: A velocity command in `task.commands`.
        asset_cfg: The robot.

    Returns:
        The absolute error, in rad/s. Shape (num_envs,).
    """
    commanded = generated_commands(env, command_name)[:, 2]
    actual = base_ang_vel(env, asset_cfg)[:, 2]
    return (commanded - actual).abs()


@selects()
def crossed(
    env: ManagerBasedRLEnv, distance: float, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The robot is over `distance` metres from the middle of its tile, and has not fallen.

    Returns:
        Booleans of shape (num_envs,).
    """
    return far_from_origin(env, distance, asset_cfg) & ~env.termination_manager.terminated
