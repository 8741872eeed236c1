"""A robot's mirror image: which joint takes the place of which, found from its default pose."""

from collections.abc import Sequence
from typing import Literal

import mujoco
import numpy as np

from tenonlab.sim.default_state import DEFAULT_STATE, root_body
from tenonlab.sim.entity import Entity
from tenonlab.sim.sensors.mount import Mount

Plane = Literal["left_right", "front_back"]

_REFLECTIONS = {"left_right": (1.0, -1.0, 1.0), "front_back": (-1.0, 1.0, 1.0)}
_PLACE_TOLERANCE = 0.02  # of the robot's reach from its root
_ANGLE_TOLERANCE = 0.02  # rad, and m for a slide


class NotSymmetricError(Exception):
    """Something has no mirror image. The message is a clause that says what."""


class Reflection:
    """The reflection of an entity in a plane through its root, whose x is forward and y left.

    A mirror map is a matrix that takes a row of values to its image: `image = values @ map`.

    Attributes:
        vector: (3, 3) the map of a velocity or a force in the root's frame.
        rotation: (3, 3) that of an angular velocity or a torque, whose sense a mirror reverses.
        joints: (joints, joints) that of the joints' positions, velocities or torques.

    Raises:
        NotSymmetricError: A joint has no partner with its default pose and its range.
    """

    def __init__(self, model: mujoco.MjModel, entity: Entity, plane: Plane) -> None:
        self.vector = np.diag(_REFLECTIONS[plane])
        self.rotation = -self.vector
        self._entity = entity
        self._data = mujoco.MjData(model)
        self._data.qpos = model.key(DEFAULT_STATE).qpos
        mujoco.mj_kinematics(model, self._data)
        self._root = root_body(model, entity.ids["body"])
        self._origin = self._data.xpos[self._root]
        self._axes = self._data.xmat[self._root].reshape(3, 3)
        reach = np.linalg.norm(self._data.xpos[entity.ids["body"]] - self._origin, axis=1).max()
        self._tolerance = _PLACE_TOLERANCE * reach
        self.joints = self._pair_joints(model)

    def is_own_image(self, elements: Sequence[tuple[str, str]]) -> bool:
        """Whether these bodies, geoms and sites, as (kind, name), are their own mirror image."""
        prefix = f"{self._entity.name}/"
        found = [getattr(self._data, kind)(prefix + name) for kind, name in elements]
        places = np.reshape([element.xpos for element in found], (-1, 3))
        return bool(self._coinciding(places).any(axis=1).all())

    def keeps_frame(self, mount: Mount) -> bool:
        """Whether a frame is on the root, has its axes, and lies in the plane."""
        is_aligned = abs(mount.quat[0]) > np.cos(_ANGLE_TOLERANCE / 2)
        is_in_plane = np.linalg.norm(mount.pos @ self.vector - mount.pos) <= self._tolerance
        return bool(mount.body == self._root and is_aligned and is_in_plane)

    def _coinciding(self, places_w: np.ndarray) -> np.ndarray:
        """(P, P) booleans: whether the image of one point is at another."""
        places = (places_w - self._origin) @ self._axes
        return np.linalg.norm(places[:, None] @ self.vector - places, axis=2) <= self._tolerance

    def _pair_joints(self, model: mujoco.MjModel) -> np.ndarray:
        ids = self._entity.ids["joint"]
        axes = self._data.xaxis[ids] @ self._axes
        slides = model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_SLIDE
        images = np.where(slides[:, None], axes @ self.vector, axes @ self.rotation)
        cosines = images @ axes.T
        paired = self._coinciding(self._data.xanchor[ids]) & (slides[:, None] == slides)
        paired &= np.abs(cosines) > np.cos(_ANGLE_TOLERANCE)
        joints = np.sign(cosines) * paired
        self._require(paired.sum(axis=1) == 1, "has no partner across the plane")

        default = self._entity.data.default_joint_pos[0].cpu().numpy()
        pose_errors = np.abs(default @ joints - default)
        self._require(pose_errors < _ANGLE_TOLERANCE, "differs from its partner in its default")
        limits = model.jnt_range[ids].T * model.jnt_limited[ids]
        range_errors = np.abs(np.sort(limits @ joints, axis=0) - limits).max(axis=0, initial=0)
        self._require(range_errors < _ANGLE_TOLERANCE, "differs from its partner in range")
        return joints

    def _require(self, holds: np.ndarray, failure: str) -> None:
        """`holds` has a boolean for each joint."""
        if not holds.all():
            name = self._entity.joint_names[int(holds.argmin())]
            raise NotSymmetricError(f"the joint {name} {failure}")
