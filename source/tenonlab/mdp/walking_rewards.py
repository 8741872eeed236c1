"""Rewards for a walker whose trunk may lean: tracking in level axes, height, and keeping still.

Each returns one value per env. Penalties are positive, and take a negative weight.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp.rewards import check_std, joint_deviation_l1
from tenonlab.mdp.sensors import height_sensor
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import RayCaster


@selects()
def track_lin_vel_xy_yaw_frame_exp(
    env: ManagerBasedRLEnv,
    std: float,
    command_name: str,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """A reward for following the commanded x and y velocity, in level axes that turn with the root.

    Args:
        std: The error at which the reward falls to 1/e, in m/s.
        command_name: A velocity command in `task.commands`.
        asset_cfg: The entity.

    Returns:
        exp(-|error|² / std²), from 0 to 1. Shape (num_envs,).
    """
    check_std(std)
    data = env.scene.get(asset_cfg.name, Entity).data
    x, y, _ = data.root_lin_vel_w.unbind(1)
    heading = data.heading_w
    cos = heading.cos()
    sin = heading.sin()
    velocity = torch.stack([cos * x + sin * y, cos * y - sin * x], dim=1)
    error = env.command_manager.get_command(command_name)[:, :2] - velocity
    return torch.exp(error.square().sum(1) / -(std**2))


@selects()
def track_ang_vel_z_world_exp(
    env: ManagerBasedRLEnv,
    command_name: str,
    std: float,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """A reward for following the commanded yaw rate, about the vertical.

    Args:
        command_name: A velocity command in `task.commands`.
        std: The error at which the reward falls to 1/e, in rad/s.
        asset_cfg: The entity.

    Returns:
        exp(-error² / std²), from 0 to 1. Shape (num_envs,).
    """
    check_std(std)
    asset = env.scene.get(asset_cfg.name, Entity)
    command = env.command_manager.get_command(command_name)
    error = command[:, 2] - asset.data.root_ang_vel_w[:, 2]
    return torch.exp(error.square() / -(std**2))


@selects()
def base_height_l2(
    env: ManagerBasedRLEnv,
    target_height: float,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    sensor_cfg: SceneEntityCfg | None = None,
) -> Tensor:
    """A penalty for holding the root too high or too low.

    Args:
        target_height: The height to keep above the ground, in m.
        asset_cfg: The entity.
        sensor_cfg: A `HeightScanner` or a `RayCaster`, whose mean hit is the ground's height.
            With none, or where every ray misses, the ground right beneath the root counts.

    Returns:
        The squared error, in m². Shape (num_envs,).
    """
    root_pos = env.scene.get(asset_cfg.name, Entity).data.root_pos_w
    sensor = None if sensor_cfg is None else height_sensor(env, sensor_cfg)
    if sensor is None:
        ground = env.scene.ground_height(root_pos)
    elif isinstance(sensor, RayCaster):
        is_hit = sensor.data.is_hit
        hits = is_hit.sum(1)
        mean_hit = (sensor.data.heights_w * is_hit).sum(1) / hits.clamp(min=1)
        ground = torch.where(hits > 0, mean_hit, env.scene.ground_height(root_pos))
    else:
        ground = sensor.data.heights_w.mean(1)
    return (root_pos[:, 2] - ground - target_height).square()


@selects("joint")
def stand_still_joint_deviation_l1(
    env: ManagerBasedRLEnv,
    command_name: str,
    command_threshold: float = 0.06,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """A penalty for leaving the default pose while the command is to stand.

    Args:
        command_name: A velocity command in `task.commands`.
        command_threshold: The norm below which it means to stand, in m/s and rad/s. The yaw rate
            counts, so that turning on the spot is free.
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the joints' distances from that pose, in rad or m. Shape (num_envs,).
    """
    if command_threshold <= 0:
        raise ConfigError(f"command_threshold must be above 0, and is {command_threshold}.")
    command = env.command_manager.get_command(command_name)
    standing = command.norm(dim=1) < command_threshold
    return joint_deviation_l1(env, asset_cfg) * standing
