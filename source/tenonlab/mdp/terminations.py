"""Termination terms."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.mdp.observations import ROBOT
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors.contact import ContactSensor


def time_out(env: ManagerBasedRLEnv) -> Tensor:
    return env.episode_length_buf >= env.max_episode_length


def illegal_contact(env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """One of the bodies feels more than `threshold` newtons."""
    return (contact_sensor(env, sensor_cfg).force[:, sensor_cfg.body_ids] > threshold).any(1)


def bad_orientation(
    env: ManagerBasedRLEnv, limit_angle: float, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The root tilts by more than `limit_angle` radians."""
    return env.scene[asset_cfg.name].data.root_mat_w[:, 2, 2].clamp(-1.0, 1.0).acos() > limit_angle


def root_height_below_minimum(
    env: ManagerBasedRLEnv, minimum_height: float, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    return env.scene[asset_cfg.name].data.root_pos_w[:, 2] < minimum_height


def nan_detection(env: ManagerBasedRLEnv) -> Tensor:
    """A position, velocity, acceleration or sensor reading is NaN or infinite."""
    sim = env.sim
    return ~torch.cat([sim.qpos, sim.qvel, sim.qacc, sim.sensordata], dim=1).isfinite().all(1)


def contact_sensor(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> ContactSensor:
    if not isinstance(sensor := env.scene[sensor_cfg.name], ContactSensor):
        raise ConfigError(
            f"'{sensor_cfg.name}' is no contact sensor. Set sensor_cfg.name to one of scene.components."
        )
    return sensor
