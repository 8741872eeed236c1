"""Mounting a robot's `tool`: a body on one link, with the tool's site and the wrist's sensors."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.sim.arm_cfg import ToolCfg
from tenonlab.sim.model_file import ModelFile, listed

TOOL_BODY = "tool_frame"
WRIST_FORCE = "wrist_force"
WRIST_TORQUE = "wrist_torque"

_GYRATION = 0.04  # m: the radius of a gripper's inertia
_HIDDEN_GROUP = 4


def add_tool(file: ModelFile, tool: ToolCfg, site: str) -> None:
    """Add the site `site` and both sensors, in place of any of their names that the file has."""
    spec = file.spec
    key = f"task.scene.entities.{file.name}.tool.link"
    link = spec.body(tool.link)
    if link is None:
        names = [body.name for body in spec.bodies[1:]]
        problem = f"{file.cfg.model} has no link '{tool.link}'. {suggest(tool.link, names)}"
        raise BadKeyError(key, problem)
    wrist = link
    while not wrist.joints:
        if wrist.parent is None:
            raise BadKeyError(key, f"no joint moves '{tool.link}'. Name the arm's last link.")
        wrist = wrist.parent
    _remove_moving_fingers(file, wrist)

    taken = [spec.sensor(WRIST_FORCE), spec.sensor(WRIST_TORQUE), spec.site(site)]
    for element in filter(None, taken):
        spec.delete(element)
    turn = Rotation.from_euler("xyz", tool.rpy_degrees, degrees=True)
    body = spec.body(tool.link).add_body(name=TOOL_BODY, pos=tool.pos)
    body.quat = np.roll(turn.as_quat(), 1)
    body.explicitinertial = True
    body.mass = tool.mass
    body.inertia = [tool.mass * _GYRATION**2] * 3
    body.ipos = turn.inv().apply(tool.pos) / -2  # Half way back to the link.
    body.add_site(name=site, pos=[0, 0, 0], size=[0.002] * 3, group=_HIDDEN_GROUP)
    kinds = {
        WRIST_FORCE: mujoco.mjtSensor.mjSENS_FORCE,
        WRIST_TORQUE: mujoco.mjtSensor.mjSENS_TORQUE,
    }
    for name, kind in kinds.items():
        spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)


def _remove_moving_fingers(file: ModelFile, wrist: mujoco.MjsBody) -> None:
    """A task's gripper takes their place, and nothing would drive them."""
    names = _moving_below(wrist)
    if names:
        file.warn(
            f"its links {listed(names)} move beyond `tool.link`, so they are taken for its own "
            "fingers and left out. If they belong to the arm, name a later link."
        )
    for name in names:
        file.spec.delete(file.spec.body(name))


def _moving_below(body: mujoco.MjsBody) -> list[str]:
    names: list[str] = []
    for child in body.bodies:
        names += [child.name] if child.joints else _moving_below(child)
    return names
