"""Observation terms. Each returns one row per env.

The root is an entity's first body, and the root frame moves and turns with it. `asset_cfg` names
the entity. Joint values are in rad and rad/s for a hinge, and in m and m/s for a slide.
"""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.math.rotation import quat_unique
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import ForceTorqueSensor

STANDING_COMMAND_NORM = 0.02  # m/s and rad/s; a smaller command asks the robot to stand


@selects()
def base_pos_z(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The root's height.

    Args:
        asset_cfg: The entity.

    Returns:
        The z coordinate in the world frame, in m. Shape (num_envs, 1).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_pos_w[:, 2:]


@selects()
def root_pos_w(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The root's position, measured from the env's origin.

    Args:
        asset_cfg: The entity.

    Returns:
        Along the world's axes, in m. Shape (num_envs, 3).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_pos_w - env.scene.env_origins


@selects()
def root_quat_w(
    env: ManagerBasedRLEnv,
    make_quat_unique: bool = False,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """The root's orientation.

    Args:
        make_quat_unique: Of q and -q, which are the same rotation, give the one with w >= 0.
        asset_cfg: The entity.

    Returns:
        A wxyz quaternion in the world frame. Shape (num_envs, 4).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    quat = asset.data.root_quat_w
    return quat_unique(quat) if make_quat_unique else quat


@selects()
def root_lin_vel_w(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The linear velocity of the root's origin, which need not be its centre of mass.

    Args:
        asset_cfg: The entity.

    Returns:
        In the world frame, in m/s. Shape (num_envs, 3).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_lin_vel_w


@selects()
def root_ang_vel_w(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The root's angular velocity.

    Args:
        asset_cfg: The entity.

    Returns:
        In the world frame, in rad/s. Shape (num_envs, 3).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_ang_vel_w


@selects()
def base_lin_vel(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The linear velocity of the root's origin, which need not be its centre of mass.

    Args:
        asset_cfg: The entity.

    Returns:
        In the root frame, in m/s. Shape (num_envs, 3).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_lin_vel_b


@selects()
def base_ang_vel(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The root's angular velocity.

    Args:
        asset_cfg: The entity.

    Returns:
        In the root frame, in rad/s. Shape (num_envs, 3).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_ang_vel_b


@selects()
def projected_gravity(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The direction of gravity, which tells the root's tilt.

    Args:
        asset_cfg: The entity.

    Returns:
        A unit vector in the root frame, (0, 0, -1) when upright. Shape (num_envs, 3).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.projected_gravity_b


@selects("joint")
def joint_pos(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The positions of the joints that `asset_cfg` selects.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        In rad or m. Shape (num_envs, joints).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.joint_pos[:, asset_cfg.joint_ids]


@selects("joint")
def joint_pos_rel(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The positions of the joints that `asset_cfg` selects, minus the default pose.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        In rad or m. Shape (num_envs, joints).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    deviation = asset.data.joint_pos - asset.data.default_joint_pos
    return deviation[:, asset_cfg.joint_ids]


@selects("joint")
def joint_vel(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The velocities of the joints that `asset_cfg` selects.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        In rad/s or m/s. Shape (num_envs, joints).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.joint_vel[:, asset_cfg.joint_ids]


@selects("joint")
def joint_vel_rel(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The same as `joint_vel`, because the default velocity is zero.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        In rad/s or m/s. Shape (num_envs, joints).
    """
    return joint_vel(env, asset_cfg)


@selects("joint")
def joint_effort(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """What the actuators put on the selected joints in the last substep, within their limits.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        In N·m or N. Shape (num_envs, joints).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.applied_torque[:, asset_cfg.joint_ids]


def current_time_s(env: ManagerBasedRLEnv) -> Tensor:
    """The time since the episode began.

    Returns:
        In s. Shape (num_envs, 1).
    """
    return env.episode_length_buf.unsqueeze(1) * env.step_dt


def remaining_time_s(env: ManagerBasedRLEnv) -> Tensor:
    """The time until the episode has lasted `task.episode_length_s`.

    Returns:
        In s. Shape (num_envs, 1).
    """
    return env.max_episode_length_s - current_time_s(env)


def generated_commands(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """The current value of a command.

    Args:
        command_name: Its key in `task.commands`.

    Returns:
        In the units and frame of that command term. Shape (num_envs, command size).
    """
    return env.command_manager.get_command(command_name)


def gait_clock(env: ManagerBasedRLEnv, command_name: str, frequency: float) -> Tensor:
    """The phase of the stride: 2π × frequency × the time since the episode began.

    Args:
        command_name: A velocity command. While it asks the robot to stand, the clock reads zero.
        frequency: Strides per second, in Hz.

    Returns:
        The phase's sine and cosine. Shape (num_envs, 2).
    """
    phase_per_step = 2 * math.pi * frequency * env.step_dt
    phase = env.episode_length_buf * phase_per_step
    command = env.command_manager.get_command(command_name)
    moving = command.norm(dim=1, keepdim=True) >= STANDING_COMMAND_NORM
    return torch.stack([phase.sin(), phase.cos()], dim=1) * moving


def last_action(env: ManagerBasedRLEnv, action_name: str | None = None) -> Tensor:
    """The policy's last output, before any scale, offset or clip. It is zero after a reset.

    Args:
        action_name: A key in `task.actions`, for that term's part alone.

    Returns:
        Shape (num_envs, action size).
    """
    manager = env.action_manager
    if action_name is None:
        return manager.action
    manager.get_term(action_name)  # Refuses an unknown name, and suggests the nearest.
    return manager.action[:, manager.columns[action_name]]


def force_torque(env: ManagerBasedRLEnv, sensor_name: str) -> Tensor:
    """The reading of a `ForceTorqueSensor`, with its errors.

    Args:
        sensor_name: Its key in `task.scene.components`.

    Returns:
        A force in N and a torque in N·m, in the sensor's `frame`. Shape (num_envs, 6).
    """
    return env.scene.get(sensor_name, ForceTorqueSensor).wrench
