"""The hand in the scene: the model's own, or one that is added at the robot's `tool`."""

import numpy as np
import trimesh

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.cfg import EntityCfg
from tenonlab.sim.tool import TOOL_BODY
from tenonlab_tasks.assembly.cell.gripper import Gripper
from tenonlab_tasks.assembly.cell.hand import shapes_of
from tenonlab_tasks.assembly.parts.polygons import Mesh

ADDED_FINGERS = ("left_finger", "right_finger")

_PALM = "gripper_hand"
_PALM_COLOUR = (0.55, 0.57, 0.6, 1.0)
_FINGER_COLOUR = (0.18, 0.19, 0.21, 1.0)
_FINGER_QUATS = ((1, 0, 0, 0), (0, 0, 0, 1))


def require_robot(blueprint: Blueprint, robot: str) -> EntityCfg:
    if robot not in blueprint.entities:
        raise ConfigError(f"the scene has no '{robot}'. {suggest(robot, blueprint.entities)}")
    return blueprint.entities[robot]


def provide_hand(
    blueprint: Blueprint, robot: str, site: str, fingers: tuple[str, str] | None, gripper: Gripper
) -> list[str]:
    """The names of the two fingers' bodies in the scene. A robot that has no hand is refused."""
    spec = blueprint.spec
    cfg = blueprint.entities[robot]
    names = [f"{robot}/{finger}" for finger in fingers or ADDED_FINGERS]
    if cfg.tool is not None:
        _add_hand(blueprint, robot, names, gripper)
    if spec.site(f"{robot}/{site}") is None or not all(map(spec.body, names)):
        bodies = f"the bodies '{fingers[0]}' and '{fingers[1]}'" if fingers else "two fingers"
        raise ConfigError(
            f"'{robot}' needs the site '{site}' and {bodies}. "
            "Correct robot.impedance.site or robot.selections.fingers, or give the robot a "
            "`tool: {link: LINK, pos: [X, Y, Z]}` to have them added."
        )
    return names


def _add_hand(blueprint: Blueprint, robot: str, fingers: list[str], gripper: Gripper) -> None:
    spec = blueprint.spec
    cfg = blueprint.entities[robot].gripper
    finger, palm = _boxes(gripper) if cfg is None else shapes_of(cfg)
    for name in fingers:
        if spec.body(name) is not None:  # The model's own, which are in the wrong place.
            spec.delete(spec.body(name))

    tool = spec.body(f"{robot}/{TOOL_BODY}")
    ends = gripper.tool_height
    tool.add_body(name=f"{robot}/{_PALM}", pos=[0, 0, ends - gripper.palm_height])
    blueprint.show_mesh(f"{robot}/{_PALM}", *palm, _PALM_COLOUR)
    for name, quat in zip(fingers, _FINGER_QUATS, strict=True):
        tool.add_body(name=name, pos=[0, 0, ends], quat=quat)
        blueprint.show_mesh(name, *finger, _FINGER_COLOUR)


def _boxes(gripper: Gripper) -> tuple[Mesh, Mesh]:
    """As `shapes_of`, for a gripper of one box each."""
    finger = trimesh.creation.box(gripper.finger_size)
    palm = trimesh.creation.box(gripper.palm_size)
    return (
        Mesh(finger.vertices + np.multiply(gripper.finger_size, (0, 0.5, -0.5)), finger.faces),
        Mesh(palm.vertices + np.multiply(gripper.palm_size, (0, 0, -0.5)), palm.faces),
    )
