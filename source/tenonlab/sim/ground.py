"""The one floor of a scene. Two would double every contact, so a file's floor gives way to it."""

import mujoco
import numpy as np

from tenonlab.sim.cfg import GroundCfg
from tenonlab.sim.model_file import ModelFile, listed

GROUND = "ground"
"""The name of the task's plane."""
FLAT = 1e-6
"""Less than this is no height, in m, and no tilt, in rad."""

_PLANE = mujoco.mjtGeom.mjGEOM_PLANE
_GEOM = mujoco.mjtObj.mjOBJ_GEOM
_BODY = mujoco.mjtObj.mjOBJ_BODY
_CONTACT_ATTRIBUTES = (
    "contype",
    "conaffinity",
    "condim",
    "priority",
    "friction",
    "solref",
    "solimp",
    "margin",
    "gap",
    "adhesion",
    "surfacevel",
)


class Floor:
    """The task's ground, or else the first floor that a file brings.

    Attributes:
        geom: The plane in the scene's spec, once there is one.
        friction: `task.scene.ground.friction`, if the task gives it.
    """

    def __init__(self, scene: mujoco.MjSpec) -> None:
        self.geom: mujoco.MjsGeom | None = None
        self.friction: float | None = None
        self._scene = scene
        self._is_from_file = False

    def add_ground(self, cfg: GroundCfg) -> None:
        self.geom = self._scene.worldbody.add_geom(name=GROUND, type=_PLANE, size=[0, 0, 1])
        self.friction = cfg.friction
        if cfg.friction is not None:
            self.geom.friction[0] = cfg.friction

    def take_over(self, file: ModelFile) -> None:
        """Take the place of the level planes at height 0 of a file that has been attached."""
        floors = self._floors_of(file)
        if self.geom is None and floors:
            self.geom = floors[0]
            self._is_from_file = True
            return
        for floor in floors:
            assert self.geom is not None
            if not self._is_from_file:
                self._inherit(self.geom, floor, file)
            _report_differences(self.geom, floor, file)
            self._redirect(floor, self.geom)
            self._redirect_exclusions(floor.parent.name, self.geom.parent.name, file)
            floor.contype = 0
            floor.conaffinity = 0
            floor.rgba[3] = 0

    def hand_over(self, body: str) -> None:
        """Leave the ground's contacts, and the sensors of those, to the geoms of a body."""
        assert self.geom is not None
        self.geom.contype = 0
        self.geom.conaffinity = 0
        self.geom = None
        for pair in list(self._scene.pairs):
            if GROUND in (pair.geomname1, pair.geomname2):
                self._scene.delete(pair)
        for sensor in self._scene.sensors:
            if sensor.type != mujoco.mjtSensor.mjSENS_CONTACT:
                continue
            if (sensor.objtype, sensor.objname) == (_GEOM, GROUND):
                sensor.objtype = _BODY
                sensor.objname = body
            if (sensor.reftype, sensor.refname) == (_GEOM, GROUND):
                sensor.reftype = _BODY
                sensor.refname = body

    def _floors_of(self, file: ModelFile) -> list[mujoco.MjsGeom]:
        planes = [
            geom
            for geom in self._scene.geoms
            if geom.type == _PLANE and geom.name.startswith(file.prefix)
        ]
        return [plane for plane in planes if _is_floor(plane, file)]

    def _inherit(self, ground: mujoco.MjsGeom, floor: mujoco.MjsGeom, file: ModelFile) -> None:
        if not self._collides(floor):  # It is only there to be seen.
            return
        self._is_from_file = True
        for attribute in _CONTACT_ATTRIBUTES:
            setattr(ground, attribute, getattr(floor, attribute))
        if self.friction is not None:
            ground.friction[0] = self.friction
        if np.any(floor.surfacevel):  # It is given in the floor's own frame.
            pos, axes = _pose_in_file(floor, file)
            ground.pos = pos
            mujoco.mju_mat2Quat(ground.quat, axes.ravel())

    def _collides(self, floor: mujoco.MjsGeom) -> bool:
        paired = any(floor.name in (pair.geomname1, pair.geomname2) for pair in self._scene.pairs)
        return bool(paired or floor.contype or floor.conaffinity)

    def _redirect(self, old: mujoco.MjsGeom, new: mujoco.MjsGeom) -> None:
        """Let the pairs and sensors that name the file's floor name the scene's."""
        for pair in self._scene.pairs:
            if pair.geomname1 == old.name:
                pair.geomname1 = new.name
            if pair.geomname2 == old.name:
                pair.geomname2 = new.name
        for sensor in self._scene.sensors:
            if sensor.objtype == _GEOM and sensor.objname == old.name:
                sensor.objname = new.name
            if sensor.reftype == _GEOM and sensor.refname == old.name:
                sensor.refname = new.name

    def _redirect_exclusions(self, old: str, new: str, file: ModelFile) -> None:
        """The same for an `<exclude>`, which names the bodies that hold the two planes."""
        if old == new:
            return
        holder = self._scene.body(new)
        has_more = any(geom.name.startswith(file.prefix) for geom in holder.geoms)
        for exclude in list(self._scene.excludes):
            bodies = [exclude.bodyname1, exclude.bodyname2]
            is_own = any(body.startswith(file.prefix) for body in bodies)
            if (is_own and new in bodies) or (has_more and old in bodies):
                file.warn(
                    f"its <exclude> of {listed(bodies)} cannot tell the ground from the file's "
                    "other fixed geoms. To keep the file's floor, set task.scene.ground=null."
                )
            if old in bodies:
                bodies.remove(old)
                self._scene.add_exclude(bodyname1=new, bodyname2=bodies[0])


def _pose_in_file(geom: mujoco.MjsGeom, file: ModelFile) -> tuple[np.ndarray, np.ndarray]:
    """The position (3,) and rotation matrix (3, 3), through all frames and bodies above it."""
    data = mujoco.MjData(file.alone)
    mujoco.mj_kinematics(file.alone, data)
    placed = data.geom(geom.name.removeprefix(file.prefix))
    return placed.xpos.copy(), placed.xmat.reshape(3, 3).copy()


def _is_floor(plane: mujoco.MjsGeom, file: ModelFile) -> bool:
    if plane.parent.mocap:  # A term may move it.
        return False
    pos, axes = _pose_in_file(plane, file)
    return bool(abs(pos[2]) < FLAT and np.allclose(axes[:, 2], [0, 0, 1], rtol=0, atol=FLAT))


def _report_differences(kept: mujoco.MjsGeom, floor: mujoco.MjsGeom, file: ModelFile) -> None:
    if not floor.contype and not floor.conaffinity:
        return
    dropped = [
        attribute
        for attribute in _CONTACT_ATTRIBUTES
        if not np.array_equal(getattr(kept, attribute), getattr(floor, attribute))
    ]
    name = floor.name.removeprefix(file.prefix)
    if dropped == ["friction"] and kept.name == GROUND and kept.friction[0] != floor.friction[0]:
        file.warn(
            f"the friction of its floor '{name}', {floor.friction[0]:g}, gives way to the "
            f"ground's, {kept.friction[0]:g}. That is task.scene.ground.friction, or if it is "
            "null, the friction of the first file's floor."
        )
    elif dropped:
        file.warn(
            f"the {', '.join(dropped)} of its floor '{name}' is dropped. A scene has one floor, "
            "which follows the first file in task.scene.entities that brings one."
        )
