"""The terms of rough ground: the curriculum over its levels, and how far a robot has come on it."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.terrain.terrain import Terrain


@selects()
def terrain_levels_vel(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    command_name: str = "base_velocity",
) -> Tensor:
    """A curriculum: a robot that has walked half a tile's length from its origin goes a level up.

    Any other goes down, if it has come less than half as far as its last command would take it in
    a full episode.

    Args:
        asset_cfg: The robot.
        command_name: A velocity command in `task.commands`.

    Returns:
        Each env's new level, which is logged. Shape (num_envs,).
    """
    terrain = terrain_of(env)
    distance = distance_from_origin(env, asset_cfg)
    speed = env.command_manager.get_command(command_name)[:, :2].norm(dim=1)
    move_up = distance > terrain.cfg.size[0] / 2
    move_down = ~move_up & (distance < speed * env.max_episode_length_s / 2)
    terrain.update_env_origins(mask, move_up, move_down)
    return terrain.terrain_levels


@selects()
def terrain_out_of_bounds(
    env: ManagerBasedRLEnv,
    asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    distance_buffer: float = 0.0,
) -> Tensor:
    """The root has left the tiles for the level ground round them. Give it `time_out: true`.

    Args:
        asset_cfg: The robot.
        distance_buffer: How far within the edge that begins, in m.

    Returns:
        Booleans of shape (num_envs,). Without a terrain, they are all false.
    """
    x, y, _ = env.scene.get(asset_cfg.name, Entity).data.root_pos_w.abs().unbind(1)
    if env.scene.terrain is None:
        return torch.zeros_like(x, dtype=torch.bool)
    cfg = env.scene.terrain.cfg
    is_past_rows = x > cfg.num_rows * cfg.size[0] / 2 - distance_buffer
    return is_past_rows | (y > cfg.num_cols * cfg.size[1] / 2 - distance_buffer)


@selects()
def far_from_origin(
    env: ManagerBasedRLEnv, distance: float, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """The root is far from the env's origin, the middle of its tile. Give it `time_out: true`.

    Args:
        distance: The greatest distance allowed along the ground, in m.
        asset_cfg: The entity.

    Returns:
        Booleans of shape (num_envs,).
    """
    return distance_from_origin(env, asset_cfg) > distance


def distance_from_origin(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> Tensor:
    """(num_envs,) m, along the ground."""
    root_pos = env.scene.get(asset_cfg.name, Entity).data.root_pos_w
    return (root_pos - env.scene.env_origins)[:, :2].norm(dim=1)


def terrain_of(env: ManagerBasedRLEnv) -> Terrain:
    if env.scene.terrain is None:
        raise ConfigError("the scene has no terrain. Give task.scene.terrain, or remove this term.")
    return env.scene.terrain
