"""Why some joints have no servo to take targets or gains, and what would work instead."""

from collections.abc import Sequence

from tenonlab.base.errors import ConfigError
from tenonlab.sim.backend import Backend
from tenonlab.sim.entity import Entity
from tenonlab.sim.transmissions import coupled_joints, file_driven_joints

_ADD_A_GROUP = "name them in a group under the robot's `actuators`"


def require_servos(sim: Backend, asset: Entity, joints: Sequence[int]) -> None:
    passive = [joint for joint in joints if joint not in asset.servo_joints]
    if passive:
        raise ConfigError(explain_no_servo(sim, asset, passive, len(joints)))


def explain_no_servo(sim: Backend, asset: Entity, joints: Sequence[int], selected: int) -> str:
    """The cause and the cure.

    Args:
        sim: The simulation.
        asset: The entity.
        joints: Its own ids of the joints that have no servo.
        selected: How many joints the action has selected in all.
    """
    names = ", ".join(asset.joint_names[joint] for joint in joints)
    ids = {asset.ids["joint"][joint] for joint in joints}
    if asset.cfg.impedance is not None and not asset.servo_joints:
        return (
            f"'{asset.name}' is driven by its `impedance` springs, and has no joint servos. Use "
            "tenonlab.mdp.ImpedanceAction, or set `impedance: null` and give it `actuators`."
        )
    file_driven = file_driven_joints(sim.model)
    by_file = [asset.joint_names[j] for j in joints if asset.ids["joint"][j] in file_driven]
    if by_file:
        return (
            f"the model file's own actuators drive {', '.join(by_file)}, and this action needs "
            "servos. Use tenonlab.mdp.ActuatorAction with `file_actuators: true` in the robot "
            f"file, or {_ADD_A_GROUP}."
        )
    leave_out = ""
    if selected > len(joints):
        driven = [asset.joint_names[joint] for joint in asset.servo_joints]
        leave_out = f"Set this action's joint_names to [{', '.join(driven)}]"
    if leave_out and ids <= coupled_joints(sim.model):
        return f"an equality or a URDF mimic ties {names} to other joints. {leave_out}."
    if leave_out:
        return (
            f"joint_names also selects {names}, which the robot's `actuators` leave passive. "
            f"{leave_out}, or {_ADD_A_GROUP}."
        )
    return f"no actuator drives {names}. Select other joints, or {_ADD_A_GROUP}."
