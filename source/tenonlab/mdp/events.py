"""Events that set or disturb the state, in the envs of a boolean `mask` of shape (num_envs,).

A range is `[low, high]`, and draws from it are uniform. A range over axes is a table with any of
the keys x, y, z, roll, pitch and yaw, such as `{x: [-1, 1], yaw: [0, 3]}`. Other axes get zero.
"""

import torch
from torch import Tensor

from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects, writes_state
from tenonlab.math.rotation import quat_apply, quat_from_euler, quat_mul
from tenonlab.mdp import _state_writes
from tenonlab.mdp._ranges import AXES, LINEAR_AXES, check_range, sample_axes
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

_FOOTPRINT = 0.5  # m from the root, within which no ground may be higher than where it starts


@writes_state(_state_writes.whole_scene)
def reset_scene_to_default(env: ManagerBasedRLEnv, mask: Tensor) -> None:
    """Put every entity in its default pose, at rest. Every reset does so before its events."""
    env.scene.reset(mask)


@selects()
@writes_state(_state_writes.root_state)
def reset_root_state_uniform(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    pose_range: dict[str, Range],
    velocity_range: dict[str, Range],
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> None:
    """Place the root near its default pose, and give it a velocity.

    On a terrain, x and y count from the env's origin, and z from the highest ground near the root.

    Args:
        pose_range: The offset from the default pose: x, y and z in m along the world's axes, and
            roll, pitch and yaw in rad from the default orientation.
        velocity_range: x, y and z in m/s, and roll, pitch and yaw in rad/s, in the world frame.
        asset_cfg: The entity, which must be floating.
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    offset = sample_axes(env, "pose_range", pose_range, AXES)
    velocity = sample_axes(env, "velocity_range", velocity_range, AXES)
    quat = quat_mul(asset.data.default_root_quat, quat_from_euler(offset[:, 3:]))
    asset.write_root_pose(_start_position(env, asset, offset[:, :3]), quat, mask)
    asset.write_root_velocity(velocity[:, :3], velocity[:, 3:], mask)


@selects()
@writes_state(_state_writes.root_state)
def reset_root_state_with_random_orientation(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    pose_range: dict[str, Range],
    velocity_range: dict[str, Range],
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> None:
    """As `reset_root_state_uniform`, with every orientation equally likely.

    Args:
        pose_range: The offset from the default position: x, y and z in m along the world's axes.
        velocity_range: x, y and z in m/s, and roll, pitch and yaw in rad/s, in the world frame.
        asset_cfg: The entity, which must be floating.
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    offset = sample_axes(env, "pose_range", pose_range, LINEAR_AXES)
    velocity = sample_axes(env, "velocity_range", velocity_range, AXES)
    # Four Gaussians favour no direction, so they give every unit quaternion the same chance.
    quat = torch.nn.functional.normalize(env.rng.normal(0.0, 1.0, 4), dim=1)
    asset.write_root_pose(_start_position(env, asset, offset), quat, mask)
    asset.write_root_velocity(velocity[:, :3], velocity[:, 3:], mask)


@selects("joint")
@writes_state(_state_writes.scaled_joints)
def reset_joints_by_scale(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    position_range: Range,
    velocity_range: Range = (0.0, 0.0),
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> None:
    """Put each joint at rest at a multiple of its default position, within the soft limits.

    Args:
        position_range: The factor, drawn for each joint.
        velocity_range: [0, 0], because it would multiply the default velocity of zero.
        asset_cfg: The entity and its joints.
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    default = asset.data.default_joint_pos[:, asset_cfg.joint_ids]
    num_joints = default.shape[1]
    scale = env.rng.uniform(*check_range("position_range", position_range), num_joints)
    _write_within_limits(asset, asset_cfg, default * scale, 0.0, mask)


@selects("joint")
@writes_state(_state_writes.joints)
def reset_joints_by_offset(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    position_range: Range,
    velocity_range: Range = (0.0, 0.0),
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> None:
    """Put each joint near its default position, within the soft limits, and give it a velocity.

    Args:
        position_range: The offset, in rad or m, drawn for each joint.
        velocity_range: The velocity, in rad/s or m/s, drawn for each joint.
        asset_cfg: The entity and its joints.
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    default = asset.data.default_joint_pos[:, asset_cfg.joint_ids]
    num_joints = default.shape[1]
    offset = env.rng.uniform(*check_range("position_range", position_range), num_joints)
    velocity = env.rng.uniform(*check_range("velocity_range", velocity_range), num_joints)
    _write_within_limits(asset, asset_cfg, default + offset, velocity, mask)


@selects()
@writes_state(_state_writes.push)
def push_by_setting_velocity(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    velocity_range: dict[str, Range],
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> None:
    """Push the root, by adding to its velocity.

    Args:
        velocity_range: x, y and z in m/s, and roll, pitch and yaw in rad/s, in the world frame.
        asset_cfg: The entity, which must be floating.
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    push = sample_axes(env, "velocity_range", velocity_range, AXES)
    lin_vel_w = asset.data.root_lin_vel_w
    # Within a reset, `root_ang_vel_w` is stale.
    ang_vel_w = quat_apply(asset.data.root_quat_w, asset.data.root_ang_vel_b)
    asset.write_root_velocity(lin_vel_w + push[:, :3], ang_vel_w + push[:, 3:], mask)


@selects("body", "geom", "site")
@writes_state(_state_writes.wrench)
def apply_external_force_torque(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    force_range: Range,
    torque_range: Range,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> None:
    """Apply a constant wrench at each body's centre of mass, until the next call or reset.

    Args:
        force_range: In N, drawn for each body and each of the world's axes.
        torque_range: In N·m, drawn in the same way.
        asset_cfg: The entity and its bodies. A geom or a site stands for the body that it is on.
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    num_bodies = asset.data.body_pos_w[:, asset_cfg.body_ids].shape[1]
    force = env.rng.uniform(*check_range("force_range", force_range), num_bodies, 3)
    torque = env.rng.uniform(*check_range("torque_range", torque_range), num_bodies, 3)
    wrench = torch.cat([force, torque], dim=-1)
    asset.write_external_wrench(wrench, mask, asset_cfg.body_ids)


def _start_position(env: ManagerBasedRLEnv, asset: Entity, offset: Tensor) -> Tensor:
    pos = asset.data.default_root_pos + offset
    if env.scene.terrain is not None:
        pos = pos + env.scene.env_origins
        pos[:, 2] += env.scene.ground_near(pos, _FOOTPRINT).amax(1) - env.scene.env_origins[:, 2]
    return pos


def _write_within_limits(
    asset: Entity, asset_cfg: SceneEntityCfg, pos: Tensor, vel: Tensor | float, mask: Tensor
) -> None:
    low, high = asset.data.soft_joint_pos_limits[:, asset_cfg.joint_ids].unbind(-1)
    asset.write_joint_state(pos.clamp(low, high), vel, mask, asset_cfg.joint_ids)
