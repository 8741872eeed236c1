"""The goal of an arm: a pose in its root's frame."""

from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.schema import ConfigData, Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import CommandTerm
from tenonlab.math.masks import assign
from tenonlab.math.rotation import (
    matrix_from_quat,
    quat_from_euler,
    quat_inv,
    quat_mul,
    quat_unique,
    rotvec_from_quat,
    to_world,
)
from tenonlab.mdp._ranges import check_ranges, sample_axes
from tenonlab.sim.entity import Entity
from tenonlab.sim.sensors.mount import MountPoses, find_mount
from tenonlab.sim.view.markers import Marker, line

AXIS_LENGTH = 0.06  # m, as a goal is drawn
_AXIS_COLORS = ((0.9, 0.2, 0.2), (0.1, 0.72, 0.3), (0.15, 0.45, 0.95))


@dataclass(kw_only=True)
class PoseRanges:
    """The ranges of a `UniformPoseCommand`, in the frame of the robot's root."""

    pos_x: Range
    """Along x, m."""
    pos_y: Range
    """Along y, m."""
    pos_z: Range
    """Along z, m."""
    roll: Range = (0.0, 0.0)
    """The first turn, about the root's x axis, rad."""
    pitch: Range = (0.0, 0.0)
    """The second, about its y axis, rad."""
    yaw: Range = (0.0, 0.0)
    """The third, about its z axis, rad."""


class UniformPoseCommand(CommandTerm):
    """A pose for an end effector, drawn uniformly in the frame of the robot's root.

    The command has shape (num_envs, 7): a position in m, and a wxyz quaternion. Its metrics are
    `position_error`, m, and `orientation_error`, rad.

    Args:
        ranges: The [low, high] of the goal's position and angles.
        body_name: The body or the site whose errors are logged.
        make_quat_unique: Of the two quaternions of a rotation, give the one with w ≥ 0.
        asset_name: The robot.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        ranges: PoseRanges,
        body_name: str,
        make_quat_unique: bool = False,
        asset_name: str = "robot",
    ) -> None:
        self._env = env
        self._data = env.scene.get(asset_name, Entity).data
        self._ranges = check_ranges(asdict(ranges))
        self._make_quat_unique = make_quat_unique
        self._pose = MountPoses(env.sim, [find_mount(env.sim.model, asset_name, body_name)])
        self.pose_command_b = env.state.zeros("pose_command_b", 7)

    @property
    def command(self) -> Tensor:
        return self.pose_command_b

    def resample(self, mask: Tensor) -> None:
        drawn = sample_axes(self._env, "ranges", self._ranges, list(self._ranges))
        quat = quat_from_euler(drawn[:, 3:])
        if self._make_quat_unique:
            quat = quat_unique(quat)
        assign(self.pose_command_b, mask, torch.cat([drawn[:, :3], quat], dim=1))

    def metrics(self) -> dict[str, Tensor]:
        pos, quat = self._pose()
        goal_pos, goal_quat = self._goal_w()
        turn = rotvec_from_quat(quat_mul(goal_quat, quat_inv(quat[:, 0])))
        return {
            "position_error": (goal_pos - pos[:, 0]).norm(dim=1),
            "orientation_error": turn.norm(dim=1),
        }

    def describe(self) -> ConfigData:
        positions = [list(self._ranges[axis]) for axis in ("pos_x", "pos_y", "pos_z")]
        return {"ranges": positions + [[-1.0, 1.0]] * 4}

    def markers(self, index: int) -> list[Marker]:
        """The goal's x, y and z axes, in red, green and blue."""
        pos, quat = self._goal_w()
        origin = np.array(pos[index].tolist())
        axes = np.array(matrix_from_quat(quat[index]).T.tolist())
        return [
            Marker(line([origin, origin + AXIS_LENGTH * axis]), color, keep_in_view=True)
            for axis, color in zip(axes, _AXIS_COLORS, strict=True)
        ]

    def _goal_w(self) -> tuple[Tensor, Tensor]:
        pos = self._data.root_pos_w + to_world(self._data.root_mat_w, self.pose_command_b[:, :3])
        return pos, quat_mul(self._data.root_quat_w, self.pose_command_b[:, 3:])
