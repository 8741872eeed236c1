"""Observation terms."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.selection import SceneEntityCfg

ROBOT = SceneEntityCfg("robot")
_STANDING = 0.02
"""A command whose norm is below this asks the robot to stand."""


def base_pos_z(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.root_pos_w[:, 2:]


def root_quat_w(
    env: ManagerBasedRLEnv, make_quat_unique: bool = False, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The root's orientation, wxyz. `make_quat_unique` picks the sign with w >= 0."""
    quat = env.scene[asset_cfg.name].data.root_quat_w
    return torch.where(quat[:, :1] < 0, -quat, quat) if make_quat_unique else quat


def base_lin_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The velocity of the root's origin, in the root's frame."""
    return env.scene[asset_cfg.name].data.root_lin_vel_b


def base_ang_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.root_ang_vel_b


def projected_gravity(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The unit vector that points down, in the root's frame."""
    return env.scene[asset_cfg.name].data.projected_gravity_b


def joint_pos(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.joint_pos[:, asset_cfg.joint_ids]


def joint_pos_rel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Joint positions less the default pose."""
    data = env.scene[asset_cfg.name].data
    return (data.joint_pos - data.default_joint_pos)[:, asset_cfg.joint_ids]


def joint_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.joint_vel[:, asset_cfg.joint_ids]


def joint_vel_rel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Joint velocities less their default, which is zero."""
    return joint_vel(env, asset_cfg)


def generated_commands(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    return env.command_manager.get_command(command_name)


def gait_clock(env: ManagerBasedRLEnv, command_name: str, frequency: float) -> Tensor:
    """The sine and cosine of the stride's phase, or zeros when standing."""
    phase = env.episode_length_buf * (2 * math.pi * frequency * env.step_dt)
    moving = env.command_manager.get_command(command_name).norm(dim=1, keepdim=True) >= _STANDING
    return torch.stack([phase.sin(), phase.cos()], dim=1) * moving


def last_action(env: ManagerBasedRLEnv, action_name: str | None = None) -> Tensor:
    """The raw action of the last step: all of it, or one term's part."""
    manager = env.action_manager
    if action_name is None:
        return manager.action
    manager.get_term(action_name)
    return manager.action[:, manager.columns[action_name]]
