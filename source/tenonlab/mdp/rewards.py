"""Reward terms. Penalties are positive here, and take a negative weight."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.mdp.observations import ROBOT, joint_pos_rel, joint_vel
from tenonlab.mdp.terminations import contact_sensor
from tenonlab.sim.selection import SceneEntityCfg


def is_alive(env: ManagerBasedRLEnv) -> Tensor:
    return (~env.termination_manager.terminated).float()


def is_terminated(env: ManagerBasedRLEnv) -> Tensor:
    """1 at a true end. A time-out is none."""
    return env.termination_manager.terminated.float()


def action_l2(env: ManagerBasedRLEnv) -> Tensor:
    return env.action_manager.action.square().sum(1)


def action_rate_l2(env: ManagerBasedRLEnv) -> Tensor:
    return (env.action_manager.action - env.action_manager.prev_action).square().sum(1)


def track_lin_vel_xy_exp(
    env: ManagerBasedRLEnv, std: float, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """exp(-error² / std²), for the planar velocity in the root's frame."""
    error = (
        env.command_manager.get_command(command_name)[:, :2]
        - env.scene[asset_cfg.name].data.root_lin_vel_b[:, :2]
    )
    return torch.exp(error.square().sum(1) / -(_positive(std) ** 2))


def track_ang_vel_z_exp(
    env: ManagerBasedRLEnv, std: float, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """exp(-error² / std²), for the yaw rate."""
    error = (
        env.command_manager.get_command(command_name)[:, 2]
        - env.scene[asset_cfg.name].data.root_ang_vel_b[:, 2]
    )
    return torch.exp(error.square() / -(_positive(std) ** 2))


def position_command_error_tanh(env: ManagerBasedRLEnv, std: float, command_name: str) -> Tensor:
    """1 - tanh(distance to a pose command's goal / std)."""
    return 1 - torch.tanh(
        env.command_manager.get_command(command_name)[:, :3].norm(dim=1) / _positive(std)
    )


def heading_command_error_abs(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    return env.command_manager.get_command(command_name)[:, 3].abs()


def forward_velocity(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's velocity along the world's x axis, whichever way it faces."""
    return env.scene[asset_cfg.name].data.root_lin_vel_w[:, 0]


def lin_vel_z_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.root_lin_vel_b[:, 2].square()


def ang_vel_xy_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.root_ang_vel_b[:, :2].square().sum(1)


def flat_orientation_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The squared sine of the root's tilt."""
    return env.scene[asset_cfg.name].data.projected_gravity_b[:, :2].square().sum(1)


def joint_torques_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.applied_torque[:, asset_cfg.joint_ids].square().sum(1)


def joint_vel_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return joint_vel(env, asset_cfg).square().sum(1)


def joint_acc_l2(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.joint_acc[:, asset_cfg.joint_ids].square().sum(1)


def joint_deviation_l1(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return joint_pos_rel(env, asset_cfg).abs().sum(1)


def joint_pos_limits(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """How far the joints are beyond their soft limits, summed."""
    data = env.scene[asset_cfg.name].data
    beyond = data.joint_pos - data.joint_pos.clamp(*data.soft_joint_pos_limits.unbind(-1))
    return beyond[:, asset_cfg.joint_ids].abs().sum(1)


def feet_air_time(
    env: ManagerBasedRLEnv, command_name: str, sensor_cfg: SceneEntityCfg, threshold: float
) -> Tensor:
    """Flight time less `threshold`, summed over the feet that land now. Zero for a command of norm 0.1 or less.

    The yaw rate counts in that norm, so that turning on the spot takes steps too.
    """
    sensor = contact_sensor(env, sensor_cfg)
    paid = (sensor.last_air_time - threshold) * sensor.first_contact(env.step_dt)
    return paid[:, sensor_cfg.body_ids].sum(1) * (
        env.command_manager.get_command(command_name).norm(dim=1) > 0.1
    )


def undesired_contacts(
    env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg
) -> Tensor:
    """How many of the bodies feel more than `threshold` newtons."""
    return (contact_sensor(env, sensor_cfg).force[:, sensor_cfg.body_ids] > threshold).sum(
        1, dtype=torch.float32
    )


def _positive(std: float) -> float:
    if std <= 0:
        raise ConfigError(f"std must be above 0, and is {std}.")
    return std
