"""Termination terms. Each returns a boolean per env, which is true where the episode must end."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp.sensors import contact_sensor
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg


def time_out(env: ManagerBasedRLEnv) -> Tensor:
    """The episode has lasted `task.episode_length_s`. Give this term `time_out: true`.

    Returns:
        Booleans of shape (num_envs,).
    """
    return env.episode_length_buf >= env.max_episode_length


@selects("body", "geom", "site")
def illegal_contact(env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """One of the selected bodies is in contact at the step's last substep.

    Args:
        threshold: The net contact force above which a body counts, in N.
        sensor_cfg: A contact sensor, and those of its bodies that must touch nothing.

    Returns:
        Booleans of shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    in_contact = sensor.force[:, sensor_cfg.body_ids] > threshold
    return in_contact.any(1)


@selects()
def bad_orientation(
    env: ManagerBasedRLEnv, limit_angle: float, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The root tilts too far.

    Args:
        limit_angle: The largest angle allowed between the root's z axis and the vertical, in rad.
        asset_cfg: The entity.

    Returns:
        Booleans of shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    cos_tilt = asset.data.root_mat_w[:, 2, 2].clamp(-1.0, 1.0)
    return cos_tilt.acos() > limit_angle


@selects()
def root_height_below_minimum(
    env: ManagerBasedRLEnv,
    minimum_height: float,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
) -> Tensor:
    """The root is too low.

    Args:
        minimum_height: The least height allowed above the ground beneath it, in m.
        asset_cfg: The entity.

    Returns:
        Booleans of shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    root_pos = asset.data.root_pos_w
    return root_pos[:, 2] < minimum_height + env.scene.ground_height(root_pos)


def nan_detection(env: ManagerBasedRLEnv) -> Tensor:
    """A position, velocity, acceleration or sensor reading is NaN or infinite.

    Returns:
        Booleans of shape (num_envs,).
    """
    sim = env.sim
    values = torch.cat([sim.qpos, sim.qvel, sim.qacc, sim.sensordata], dim=1)
    return ~values.isfinite().all(1)


def random_time_out(env: ManagerBasedRLEnv, mean_seconds: float) -> Tensor:
    """Cut episodes short at random, so that training sees more starts. Give it `time_out: true`.

    Args:
        mean_seconds: The mean time until a cut, in s.

    Returns:
        Booleans of shape (num_envs,).
    """
    return env.rng.uniform(0.0, mean_seconds) < env.step_dt
