"""Whether a robot has reached its pose command, and whether it fell on the way."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.mdp import SceneEntityCfg, generated_commands, heading_command_error_abs
from tenonlab.mdp.terminations import contact_sensor


def goal_distance(env: ManagerBasedRLEnv, command_name: str) -> Tensor:
    """Along the ground, in metres."""
    return generated_commands(env, command_name)[:, :2].norm(dim=1)


def at_goal(env: ManagerBasedRLEnv, command_name: str, distance: float, angle: float) -> Tensor:
    """Within `distance` metres and `angle` radians of the goal, and not fallen."""
    near = (goal_distance(env, command_name) <= distance) & (
        heading_command_error_abs(env, command_name) <= angle
    )
    return near & ~env.termination_manager.terminated


def touched_in_step(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> Tensor:
    """One of the bodies was in contact at any of this step's readings.

    A step spans many of the walker's, and `illegal_contact` would see the last of them alone.
    """
    air_time = contact_sensor(env, sensor_cfg).current_air_time[:, sensor_cfg.body_ids]
    return (air_time < env.step_dt - env.physics_dt / 2).any(1)
