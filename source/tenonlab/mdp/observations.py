"""Observation terms."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.selection import SceneEntityCfg

ROBOT = SceneEntityCfg("robot")


def joint_pos(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.joint_pos[:, asset_cfg.joint_ids]


def joint_pos_rel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Joint positions less the default pose."""
    data = env.scene[asset_cfg.name].data
    return (data.joint_pos - data.default_joint_pos)[:, asset_cfg.joint_ids]


def joint_vel(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    return env.scene[asset_cfg.name].data.joint_vel[:, asset_cfg.joint_ids]


def last_action(env: ManagerBasedRLEnv, action_name: str | None = None) -> Tensor:
    """The raw action of the last step: all of it, or one term's part."""
    manager = env.action_manager
    if action_name is None:
        return manager.action
    manager.get_term(action_name)
    return manager.action[:, manager.columns[action_name]]
