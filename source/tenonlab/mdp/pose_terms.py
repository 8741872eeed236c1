"""Poses in a robot's frame, and their errors from a `UniformPoseCommand`.

A selection here is one frame: a site by `site_names`, a body by `body_names`, or else the root.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.math.rotation import (
    quat_from_matrix,
    quat_inv,
    quat_mul,
    quat_unique,
    rotvec_from_quat,
    to_local,
)
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

_POSE = 7  # a position and a quaternion


@selects("body", "site")
def object_position_in_robot_root_frame(
    env: ManagerBasedRLEnv,
    robot_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    object_cfg: SceneEntityCfg = SceneEntityCfg("object"),
) -> Tensor:
    """An observation: where an object is, as seen from the robot's root or another of its frames.

    Args:
        robot_cfg: The robot. It may select one body or one site, in place of the root.
        object_cfg: The object, likewise.

    Returns:
        In the robot's frame, in m. Shape (num_envs, 3).
    """
    origin, axes = _frame(env, robot_cfg)
    return to_local(axes, _frame(env, object_cfg)[0] - origin)


@selects("body", "site")
def object_pose_in_robot_root_frame(
    env: ManagerBasedRLEnv,
    robot_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    object_cfg: SceneEntityCfg = SceneEntityCfg("object"),
) -> Tensor:
    """An observation: an object's pose, as seen from the robot's root or another of its frames.

    Args:
        robot_cfg: The robot. It may select one body or one site, in place of the root.
        object_cfg: The object, likewise.

    Returns:
        A position in m, and a wxyz quaternion with w ≥ 0, in the robot's frame.
        Shape (num_envs, 7).
    """
    origin, axes = _frame(env, robot_cfg)
    pos, own_axes = _frame(env, object_cfg)
    quat = quat_from_matrix(axes.mT @ own_axes)
    return torch.cat([to_local(axes, pos - origin), quat_unique(quat)], dim=1)


@selects("body", "site")
def pose_command_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg
) -> Tensor:
    """An observation: the way from a frame of the robot to its goal, in the axes of its root.

    Args:
        command_name: A `UniformPoseCommand` in `task.commands`.
        asset_cfg: The robot, and one of its bodies or sites.

    Returns:
        A shift in m, and the shortest rotation vector in rad. Shape (num_envs, 6).
    """
    goal = _goal(env, command_name)
    pose = object_pose_in_robot_root_frame(env, SceneEntityCfg(asset_cfg.name), asset_cfg)
    turn = rotvec_from_quat(quat_mul(goal[:, 3:], quat_inv(pose[:, 3:])))
    return torch.cat([goal[:, :3] - pose[:, :3], turn], dim=1)


@selects("body", "site")
def position_command_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg
) -> Tensor:
    """A penalty: the distance from a frame of the robot to its goal.

    Args:
        command_name: A `UniformPoseCommand` in `task.commands`.
        asset_cfg: The robot, and one of its bodies or sites.

    Returns:
        In m. Shape (num_envs,).
    """
    pos = object_position_in_robot_root_frame(env, SceneEntityCfg(asset_cfg.name), asset_cfg)
    return (_goal(env, command_name)[:, :3] - pos).norm(dim=1)


@selects("body", "site")
def orientation_command_error(
    env: ManagerBasedRLEnv, command_name: str, asset_cfg: SceneEntityCfg
) -> Tensor:
    """A penalty: the angle from a frame of the robot to its goal.

    Args:
        command_name: A `UniformPoseCommand` in `task.commands`.
        asset_cfg: The robot, and one of its bodies or sites.

    Returns:
        From 0 to π rad. Shape (num_envs,).
    """
    return pose_command_error(env, command_name, asset_cfg)[:, 3:].norm(dim=1)


def _goal(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    goal = env.command_manager.get_command(command_name)
    if goal.shape[1] != _POSE:
        raise ConfigError(f"the command '{command_name}' is no pose. Name a UniformPoseCommand.")
    return goal


def _frame(env: ManagerBasedRLEnv, cfg: SceneEntityCfg) -> tuple[Tensor, Tensor]:
    """Its origin, (N, 3) in m, and its axes as columns, (N, 3, 3), in the world frame."""
    data = env.scene.get(cfg.name, Entity).data
    if cfg.site_names is not None:
        pos = data.site_pos_w[:, cfg.site_ids]
        axes = data.site_mat_w[:, cfg.site_ids]
    elif cfg.body_names is not None:
        pos = data.body_pos_w[:, cfg.body_ids]
        axes = env.sim.xmat[:, data.body_ids][:, cfg.body_ids]
    else:
        return data.root_pos_w, data.root_mat_w
    if pos.shape[1] > 1 or None not in (cfg.site_names, cfg.body_names):
        raise ConfigError(f"it selects several frames of '{cfg.name}'. Name one body or one site.")
    return pos[:, 0], axes[:, 0]
