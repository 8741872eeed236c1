"""Events that set or disturb the state. Ranges over axes are tables such as `{x: [-1, 1], yaw: [0, 3]}`."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import quat_apply, quat_from_euler, quat_mul
from tenonlab.mdp._ranges import AXES, Range, checked, draw
from tenonlab.mdp.observations import ROBOT
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg


def reset_scene_to_default(env: ManagerBasedRLEnv, mask: Tensor) -> None:
    """Put every entity in its default pose, at rest. Every reset does so already, before its events."""
    env.scene.reset(mask)


def reset_root_state_uniform(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    pose_range: dict[str, Range],
    velocity_range: dict[str, Range],
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Offset the root from its default pose, and give it a velocity in the world frame."""
    asset = env.scene[asset_cfg.name]
    offset, velocity = (
        draw(env, "pose_range", pose_range, AXES),
        draw(env, "velocity_range", velocity_range, AXES),
    )
    quat = quat_mul(asset.data.default_root_quat, quat_from_euler(offset[:, 3:]))
    asset.write_root_pose(asset.data.default_root_pos + offset[:, :3], quat, mask)
    asset.write_root_velocity(velocity[:, :3], velocity[:, 3:], mask)


def reset_joints_by_scale(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    position_range: Range,
    velocity_range: Range = (0.0, 0.0),
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Multiply the default pose, within the soft limits. The default velocity is zero, and so is any multiple."""
    asset = env.scene[asset_cfg.name]
    default = asset.data.default_joint_pos[:, asset_cfg.joint_ids]
    scale = env.rng.uniform(*checked("position_range", position_range), default.shape[1])
    _write_joints(asset, asset_cfg, default * scale, 0.0, mask)


def reset_joints_by_offset(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    position_range: Range,
    velocity_range: Range = (0.0, 0.0),
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Add to the default pose, within the soft limits, and set the joints moving."""
    asset = env.scene[asset_cfg.name]
    default = asset.data.default_joint_pos[:, asset_cfg.joint_ids]
    offset = env.rng.uniform(*checked("position_range", position_range), default.shape[1])
    velocity = env.rng.uniform(*checked("velocity_range", velocity_range), default.shape[1])
    _write_joints(asset, asset_cfg, default + offset, velocity, mask)


def push_by_setting_velocity(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    velocity_range: dict[str, Range],
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Add to the root's velocity, in the world frame."""
    asset, push = env.scene[asset_cfg.name], draw(env, "velocity_range", velocity_range, AXES)
    spin = quat_apply(
        asset.data.root_quat_w, asset.data.root_ang_vel_b
    )  # Within a reset, `root_ang_vel_w` is stale.
    asset.write_root_velocity(asset.data.root_lin_vel_w + push[:, :3], spin + push[:, 3:], mask)


def apply_external_force_torque(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    force_range: Range,
    torque_range: Range,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Load each body at its centre of mass, in the world frame, until the next call or reset."""
    asset = env.scene[asset_cfg.name]
    count = asset.data.body_pos_w[:, asset_cfg.body_ids].shape[1]
    force = env.rng.uniform(*checked("force_range", force_range), count, 3)
    torque = env.rng.uniform(*checked("torque_range", torque_range), count, 3)
    asset.write_external_wrench(torch.cat([force, torque], dim=-1), mask, asset_cfg.body_ids)


def _write_joints(
    asset: Entity, asset_cfg: SceneEntityCfg, pos: Tensor, vel: Tensor | float, mask: Tensor
) -> None:
    low, high = asset.data.soft_joint_pos_limits[:, asset_cfg.joint_ids].unbind(-1)
    asset.write_joint_state(pos.clamp(low, high), vel, mask, asset_cfg.joint_ids)
