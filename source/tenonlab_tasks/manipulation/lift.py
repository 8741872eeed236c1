"""The stages of a lift: get to the entity `object`, raise it, and carry it to the goal."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp import SceneEntityCfg, generated_commands, object_position_in_robot_root_frame
from tenonlab.mdp.rewards import check_std
from tenonlab.sim.entity import Entity


@selects("body", "site")
def object_ee_distance(env: ManagerBasedRLEnv, std: float, ee_cfg: SceneEntityCfg) -> Tensor:
    """A reward: 1 - tanh(distance / std), from the frame between the fingers to the object."""
    check_std(std)
    distance = object_position_in_robot_root_frame(env, ee_cfg).norm(dim=1)
    return 1 - torch.tanh(distance / std)


def object_lift(env: ManagerBasedRLEnv, height: float) -> Tensor:
    """A reward that grows from 0 to 1 as the object rises by `height` m from where it lay."""
    if not height > 0:
        raise ConfigError(f"height must be above 0, and is {height}.")
    data = env.scene.get("object", Entity).data
    return ((data.root_pos_w - data.default_root_pos)[:, 2] / height).clamp(0.0, 1.0)


def object_goal_error(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """The object's distance from the position of a `UniformPoseCommand`, in m."""
    goal = generated_commands(env, command_name)[:, :3]
    return (goal - object_position_in_robot_root_frame(env)).norm(dim=1)


def object_goal_distance(env: ManagerBasedRLEnv, std: float, command_name: str) -> Tensor:
    """A reward: 1 - tanh(that distance / std)."""
    check_std(std)
    return 1 - torch.tanh(object_goal_error(env, command_name) / std)


def object_reached_goal(env: ManagerBasedRLEnv, command_name: str, threshold: float) -> Tensor:
    """Whether that distance is below `threshold` m."""
    return object_goal_error(env, command_name) < threshold
