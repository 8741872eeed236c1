"""Whether a robot has reached its pose command, and whether it fell on the way."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp import SceneEntityCfg, generated_commands, heading_command_error_abs
from tenonlab.mdp.sensors import contact_sensor


def goal_distance(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """The distance from the root to the goal, along the ground.

    Args:
        command_name: A pose command in `task.commands`.

    Returns:
        In m. Shape (num_envs,).
    """
    return generated_commands(env, command_name)[:, :2].norm(dim=1)


def at_goal(env: ManagerBasedRLEnv, command_name: str, distance: float, angle: float) -> Tensor:
    """The robot is at the goal, faces the goal's heading, and has not fallen.

    Args:
        command_name: A pose command in `task.commands`.
        distance: The tolerance along the ground, in m.
        angle: The tolerance of the heading, in rad.

    Returns:
        Booleans of shape (num_envs,).
    """
    near = goal_distance(env, command_name) <= distance
    aligned = heading_command_error_abs(env, command_name) <= angle
    return near & aligned & ~env.termination_manager.terminated


@selects("body", "geom", "site")
def touched_in_step(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """One of the selected bodies was in contact at any of this step's sensor readings.

    A step spans many of the walker's, and `illegal_contact` would see only the last of them.

    Args:
        sensor_cfg: A contact sensor, and those of its bodies that must touch nothing.

    Returns:
        Booleans of shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    air_time = sensor.current_air_time[:, sensor_cfg.body_ids]
    whole_step = env.step_dt - env.physics_dt / 2  # Half a substep allows for rounding.
    return (air_time < whole_step).any(1)
