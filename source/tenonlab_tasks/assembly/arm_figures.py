"""The realistic protocol's defaults for an arm or a gripper that is not a Franka's."""

from tenonlab.base.notices import warn_once
from tenonlab.base.schema import ConfigData, ConfigValue, parse
from tenonlab.sim.cfg import EntityCfg
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND

SLIP_FORCE = (20.0, 40.0)  # N, in a Franka Hand
SLIP_TORQUE = (0.1, 0.2)  # N m

# A Franka's slowest joint, and about the mean of its friction.
_GUESSES = {"joint_speed": 2.175, "joint_friction": 0.85}


def arm_figures(robot: ConfigValue, given: ConfigData) -> ConfigData:
    """The keys of `task.realism` that follow from a robot file, beneath those that are `given`."""
    cfg = parse(EntityCfg, robot, "robot")
    figures: ConfigData = {
        key: value for key, value in vars(cfg.datasheet).items() if value is not None
    }
    if cfg.gripper is not None:
        share = cfg.gripper.grip_force / FRANKA_HAND.grip_force
        figures["slip_force"] = [share * force for force in SLIP_FORCE]
        figures["slip_torque"] = [share * torque for torque in SLIP_TORQUE]
    figures |= given
    for key, guess in _GUESSES.items():
        if cfg.tool is not None and key not in figures:
            warn_once(
                f"The robot has no datasheet.{key}, so every joint gets {guess}. Give it one."
            )
            figures[key] = guess
    return figures
