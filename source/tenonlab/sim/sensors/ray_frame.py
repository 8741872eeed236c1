"""The frame from which a sensor casts its rays, as the kernels of the ray sensors find it."""

from typing import Literal

import torch
from torch import Tensor

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.math.rotation import quat_apply
from tenonlab.sim.backend import Backend
from tenonlab.sim.sensors.mount import Mount

wp.set_module_options(KERNEL_OPTIONS)

Alignment = Literal["base", "yaw", "world"]
"""The rays turn with their body, with its heading alone, or not at all."""
POSE = 7  # A reading begins with the frame's position and its wxyz quaternion.
_YAW = 1
_WORLD = 2


@wp.struct
class RayFrame:
    xpos: wp.array2d[wp.vec3]
    xquat: wp.array2d[wp.vec4]
    body: int
    mount: wp.transform
    alignment: int


def ray_frame(sim: Backend, mount: Mount, alignment: Alignment) -> RayFrame:
    frame = RayFrame()
    frame.xpos = wp.from_torch(sim.xpos, dtype=wp.vec3)
    frame.xquat = wp.from_torch(sim.xquat, dtype=wp.vec4)
    frame.body = mount.body
    frame.mount = mount.transform
    frame.alignment = {"base": 0, "yaw": _YAW, "world": _WORLD}[alignment]
    return frame


class RayPose:
    """The first fields of a ray sensor's `data`: live views, with a row for each env.

    Attributes:
        pos_w: (N, 3) the position of the body or the site that carries the rays, without their
            offset, in the world frame, m.
        quat_w: (N, 4) its wxyz orientation in the world frame, as far as the rays turn with it.
    """

    def __init__(self, readings: Tensor) -> None:
        self.pos_w = readings[:, :3]
        self.quat_w = readings[:, 3:POSE]

    def _in_world(self, points: Tensor) -> Tensor:
        """Points of shape (N or 1, R, 3) in this frame."""
        return self.pos_w.unsqueeze(1) + quat_apply(self.quat_w.unsqueeze(1), points)


def scratch_for(readings: Tensor) -> tuple[Tensor, Tensor]:
    """A mask and readings for a kernel to work on."""
    return torch.zeros_like(readings[:, 0], dtype=torch.bool), torch.zeros_like(readings)


@wp.func
def body_pose(frame: RayFrame, world: int, body: int) -> wp.transform:
    wxyz = frame.xquat[world, body]
    return wp.transform(frame.xpos[world, body], wp.quat(wxyz[1], wxyz[2], wxyz[3], wxyz[0]))


@wp.func
def frame_pose(frame: RayFrame, world: int) -> wp.transform:
    pose = body_pose(frame, world, frame.body) * frame.mount
    turn = wp.transform_get_rotation(pose)
    if frame.alignment == _YAW:
        forward = wp.quat_rotate(turn, wp.vec3(1.0, 0.0, 0.0))
        turn = wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), wp.atan2(forward[1], forward[0]))
    elif frame.alignment == _WORLD:
        turn = wp.quat_identity()
    return wp.transform(wp.transform_get_translation(pose), turn)


@wp.func
def write_pose(pose: wp.transform, reading: wp.array[float]) -> None:
    for axis in range(3):
        reading[axis] = pose[axis]
        reading[4 + axis] = pose[3 + axis]
    reading[3] = pose[6]
