"""Reward terms. Each returns one value per env. Penalties are positive, and take a negative weight.

`asset_cfg` names the entity, and selects the joints that a sum runs over. The root is the entity's
first body. Units are given for hinges; for slides, read m for rad and N for N·m.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp.observations import joint_pos_rel, joint_vel
from tenonlab.mdp.pose_command import UniformPoseCommand
from tenonlab.mdp.pose_terms import position_command_error
from tenonlab.mdp.sensors import contact_sensor
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

STEPPING_COMMAND_NORM = 0.1  # m/s and rad/s; air time is paid only under a larger command


def is_alive(env: ManagerBasedRLEnv) -> Tensor:
    """A bonus for not terminating. A time-out is no termination.

    Returns:
        0 where the episode terminates in this step, and else 1. Shape (num_envs,).
    """
    return (~env.termination_manager.terminated).float()


def is_terminated(env: ManagerBasedRLEnv) -> Tensor:
    """A penalty for terminating. A time-out is no termination.

    Returns:
        1 where the episode terminates in this step, and else 0. Shape (num_envs,).
    """
    return env.termination_manager.terminated.float()


def action_l2(env: ManagerBasedRLEnv) -> Tensor:
    """A penalty for large actions.

    Returns:
        The squared norm of the raw action. Shape (num_envs,).
    """
    return env.action_manager.action.square().sum(1)


def action_rate_l2(env: ManagerBasedRLEnv) -> Tensor:
    """A penalty for jerky actions.

    Returns:
        The squared norm of the raw action's change since the last step. Shape (num_envs,).
    """
    change = env.action_manager.action - env.action_manager.prev_action
    return change.square().sum(1)


@selects()
def track_lin_vel_xy_exp(
    env: ManagerBasedRLEnv,
    std: float,
    command_name: str,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """A reward for following the commanded x and y velocity, in the root frame.

    Args:
        std: The error at which the reward falls to 1/e, in m/s.
        command_name: A velocity command in `task.commands`.
        asset_cfg: The entity.

    Returns:
        exp(-|error|² / std²), from 0 to 1. Shape (num_envs,).
    """
    check_std(std)
    asset = env.scene.get(asset_cfg.name, Entity)
    command = env.command_manager.get_command(command_name)
    error = command[:, :2] - asset.data.root_lin_vel_b[:, :2]
    return torch.exp(error.square().sum(1) / -(std**2))


@selects()
def track_ang_vel_z_exp(
    env: ManagerBasedRLEnv,
    std: float,
    command_name: str,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """A reward for following the commanded yaw rate, about the root's z axis.

    Args:
        std: The error at which the reward falls to 1/e, in rad/s.
        command_name: A velocity command in `task.commands`.
        asset_cfg: The entity.

    Returns:
        exp(-error² / std²), from 0 to 1. Shape (num_envs,).
    """
    check_std(std)
    asset = env.scene.get(asset_cfg.name, Entity)
    command = env.command_manager.get_command(command_name)
    error = command[:, 2] - asset.data.root_ang_vel_b[:, 2]
    return torch.exp(error.square() / -(std**2))


@selects("body", "site")
def position_command_error_tanh(
    env: ManagerBasedRLEnv, std: float, command_name: str, asset_cfg: SceneEntityCfg | None = None
) -> Tensor:
    """A reward for being near the goal of a pose command.

    Args:
        std: The distance at which the reward falls to 0.24, in m.
        command_name: A pose command in `task.commands`.
        asset_cfg: For a `UniformPoseCommand`, the robot and its body or site. A command that counts
            from the root's position, as `UniformPose2dCommand` does, needs none.

    Returns:
        1 - tanh(distance / std), from 0 to 1. Shape (num_envs,).
    """
    check_std(std)
    if asset_cfg is not None:
        distance = position_command_error(env, command_name, asset_cfg)
    elif isinstance(env.command_manager.get_term(command_name), UniformPoseCommand):
        raise ConfigError("for this command, give asset_cfg with the hand's body or site.")
    else:
        distance = env.command_manager.get_command(command_name)[:, :3].norm(dim=1)
    return 1 - torch.tanh(distance / std)


def heading_command_error_abs(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """A penalty for facing away from the heading of a pose command.

    Args:
        command_name: A pose command in `task.commands`.

    Returns:
        The angle to the goal's heading, from 0 to π rad. Shape (num_envs,).
    """
    command = env.command_manager.get_command(command_name)
    return command[:, 3].abs()


@selects()
def forward_velocity(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A reward for progress along the world's x axis, whichever way the root faces.

    Args:
        asset_cfg: The entity.

    Returns:
        The root's x velocity in the world frame, in m/s. Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_lin_vel_w[:, 0]


@selects()
def lin_vel_z_l2(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for bouncing.

    Args:
        asset_cfg: The entity.

    Returns:
        The squared z velocity in the root frame, in (m/s)². Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_lin_vel_b[:, 2].square()


@selects()
def ang_vel_xy_l2(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for rolling and pitching.

    Args:
        asset_cfg: The entity.

    Returns:
        The sum of the squared rates about the root's x and y, in (rad/s)². Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.root_ang_vel_b[:, :2].square().sum(1)


@selects()
def flat_orientation_l2(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for tilting.

    Args:
        asset_cfg: The entity.

    Returns:
        The squared sine of the angle between the root's z axis and the vertical. Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.projected_gravity_b[:, :2].square().sum(1)


@selects("joint")
def joint_torques_l2(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for effort.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the squared torques that the actuators apply, in (N·m)². Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.applied_torque[:, asset_cfg.joint_ids].square().sum(1)


@selects("joint")
def joint_vel_l1(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for moving joints, however slowly.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the joints' speeds, in rad/s. Shape (num_envs,).
    """
    return joint_vel(env, asset_cfg).abs().sum(1)


@selects("joint")
def joint_vel_l2(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for fast joints.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the squared joint velocities, in (rad/s)². Shape (num_envs,).
    """
    return joint_vel(env, asset_cfg).square().sum(1)


@selects("joint")
def joint_acc_l2(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for abrupt joint motion.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the last substep's squared joint accelerations, in (rad/s²)². Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    return asset.data.joint_acc[:, asset_cfg.joint_ids].square().sum(1)


@selects("joint")
def joint_deviation_l1(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for leaving the default pose.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the joints' distances from it, in rad. Shape (num_envs,).
    """
    return joint_pos_rel(env, asset_cfg).abs().sum(1)


@selects("joint")
def joint_pos_limits(
    env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for passing the soft joint limits.

    Args:
        asset_cfg: The entity and its joints.

    Returns:
        The sum of the joints' distances beyond them, in rad. Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    position = asset.data.joint_pos
    low, high = asset.data.soft_joint_pos_limits.unbind(-1)
    excess = position - position.clamp(low, high)
    return excess[:, asset_cfg.joint_ids].abs().sum(1)


@selects("body", "geom", "site")
def feet_air_time(
    env: ManagerBasedRLEnv, command_name: str, sensor_cfg: SceneEntityCfg, threshold: float
) -> Tensor:
    """A reward for long steps, paid when a foot lands.

    Args:
        command_name: A velocity command. Nothing is paid while its norm is 0.1 or less. The yaw
            rate counts in that norm, so that turning on the spot takes steps too.
        sensor_cfg: A contact sensor, and the feet among its bodies.
        threshold: The air time that earns nothing, in s. A shorter one is penalised.

    Returns:
        Air time minus `threshold`, summed over the feet that land now, in s. Shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    landed = sensor.first_contact(env.step_dt)
    per_foot = (sensor.last_air_time - threshold) * landed
    command = env.command_manager.get_command(command_name)
    moving = command.norm(dim=1) > STEPPING_COMMAND_NORM
    return per_foot[:, sensor_cfg.body_ids].sum(1) * moving


@selects("body", "geom", "site")
def undesired_contacts(
    env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg
) -> Tensor:
    """A penalty for touching things with the wrong bodies.

    Args:
        threshold: The net contact force above which a body counts, in N.
        sensor_cfg: A contact sensor, and those of its bodies that should touch nothing.

    Returns:
        The number of bodies in contact. Shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    in_contact = sensor.force[:, sensor_cfg.body_ids] > threshold
    return in_contact.sum(1, dtype=torch.float32)


def check_std(std: float) -> None:
    if std <= 0:
        raise ConfigError(f"std must be above 0, and is {std}.")
