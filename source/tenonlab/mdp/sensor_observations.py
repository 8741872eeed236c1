"""Observations of the ray sensors, the IMU and the frame transformer. `sensor_cfg` names one."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp.sensors import height_sensor
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import FrameTransformer, Imu, RayCaster

_IMU = SceneEntityCfg("imu")


@selects()
def height_scan(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, offset: float = 0.5) -> Tensor:
    """The sensor's height over each point that it sees, less `offset`. Higher ground reads less.

    A ray that misses reads as a deep drop.

    Args:
        sensor_cfg: A `HeightScanner` or a `RayCaster`.
        offset: What is subtracted from each height, in m.

    Returns:
        In m. Shape (num_envs, rays).
    """
    data = height_sensor(env, sensor_cfg).data
    return (data.pos_w[:, 2:] - offset) - data.heights_w


@selects()
def ray_distances(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """The distance along each ray of a `RayCaster`. A miss reads its `max_distance`.

    Args:
        sensor_cfg: The sensor.

    Returns:
        In m. Shape (num_envs, rays).
    """
    return env.scene.get(sensor_cfg.name, RayCaster).data.distances


@selects()
def imu_orientation(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = _IMU) -> Tensor:
    """The orientation of an `Imu`.

    Args:
        asset_cfg: The IMU, by its key in `task.scene.components`.

    Returns:
        A wxyz quaternion in the world frame. Shape (num_envs, 4).
    """
    return env.scene.get(asset_cfg.name, Imu).data.quat_w


@selects()
def imu_projected_gravity(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = _IMU) -> Tensor:
    """The direction of gravity, by the orientation of an `Imu`.

    Args:
        asset_cfg: The IMU, by its key in `task.scene.components`.

    Returns:
        A unit vector in the IMU's frame. Shape (num_envs, 3).
    """
    return env.scene.get(asset_cfg.name, Imu).data.projected_gravity_b


@selects()
def imu_ang_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = _IMU) -> Tensor:
    """What the gyroscope of an `Imu` reads.

    Args:
        asset_cfg: The IMU, by its key in `task.scene.components`.

    Returns:
        In the IMU's frame, in rad/s. Shape (num_envs, 3).
    """
    return env.scene.get(asset_cfg.name, Imu).data.ang_vel_b


@selects()
def imu_lin_acc(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = _IMU) -> Tensor:
    """What the accelerometer of an `Imu` reads: +9.81 upwards at rest.

    Args:
        asset_cfg: The IMU, by its key in `task.scene.components`.

    Returns:
        In the IMU's frame, in m/s². Shape (num_envs, 3).
    """
    return env.scene.get(asset_cfg.name, Imu).data.lin_acc_b


@selects()
def frame_poses(
    env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, orientation: bool = True
) -> Tensor:
    """The targets of a `FrameTransformer` in its source's frame, one after another.

    Args:
        sensor_cfg: The sensor.
        orientation: Whether a wxyz quaternion follows each position.

    Returns:
        Positions are in m. Shape (num_envs, 7 × targets), or 3 × without `orientation`.
    """
    data = env.scene.get(sensor_cfg.name, FrameTransformer).data
    parts = [data.target_pos_source, data.target_quat_source][: 1 + orientation]
    return torch.cat(parts, dim=2).flatten(1)
