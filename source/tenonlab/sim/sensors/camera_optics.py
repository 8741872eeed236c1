"""Where a camera looks, and its lens."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import require_finite
from tenonlab.sim.sensors.mount import Mount, OffsetCfg

Convention = Literal["ros", "opengl", "world"]
"""The axes of a camera's frame. `CameraOffsetCfg` gives those of each."""
Quaternion = tuple[float, float, float, float]

OPENGL_AXES: dict[Convention, Quaternion] = {
    "opengl": (1.0, 0.0, 0.0, 0.0),
    "ros": (0.0, 1.0, 0.0, 0.0),
    "world": (0.5, 0.5, -0.5, -0.5),
}
"""The orientation of a camera's OpenGL frame, which is MuJoCo's, in its frame of each kind."""

_FOCAL_LENGTH = 24.0  # These two are Isaac Lab's defaults.
_HORIZONTAL_APERTURE = 20.955
_PARALLEL = 1e-6


@dataclass(kw_only=True)
class CameraOffsetCfg(OffsetCfg):
    """A camera's pose on its mount. Aim it with either `rot` or `look_at`."""

    convention: Convention = "ros"
    """The axes that `rot` turns. Forward and up are +z and -y in `ros`, -z and +y in `opengl`,
    and +x and +z in `world`."""
    look_at: tuple[float, float, float] | None = None
    """A point on the optical axis, in the mount's frame, m."""
    up: tuple[float, float, float] = (0.0, 0.0, 1.0)
    """With `look_at`: the direction in the mount's frame that is up in the image."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_finite(self, "up")
        if self.look_at is None:
            if tuple(self.up) != CameraOffsetCfg.up:
                raise BadKeyError("up", "means nothing without look_at. Give that, or remove this.")
            return
        require_finite(self, "look_at")
        if (tuple(self.rot), self.convention) != (OffsetCfg.rot, CameraOffsetCfg.convention):
            problem = "and `rot` with its `convention` both aim the camera. Give one of them."
            raise BadKeyError("look_at", problem)
        if math.dist(self.look_at, self.pos) < _PARALLEL:
            raise BadKeyError("look_at", "is where the camera is. Give a point in front of it.")
        if np.linalg.norm(np.cross(self.up, self._backward())) < _PARALLEL:
            raise BadKeyError("up", "lies along the camera's axis. Give another, such as [1,0,0].")

    def in_opengl(self) -> OffsetCfg:
        quat = np.empty(4)
        if self.look_at is None:
            mujoco.mju_mulQuat(quat, np.array(self.rot), np.array(OPENGL_AXES[self.convention]))
        else:
            backward = self._backward()
            right = np.cross(self.up, backward)
            right /= np.linalg.norm(right)
            axes = np.column_stack([right, np.cross(backward, right), backward])
            mujoco.mju_mat2Quat(quat, axes.ravel())
        w, x, y, z = quat
        return OffsetCfg(pos=self.pos, rot=(w, x, y, z))

    def _backward(self) -> np.ndarray:
        assert self.look_at is not None
        return np.subtract(self.pos, self.look_at) / math.dist(self.pos, self.look_at)


class Lens(NamedTuple):
    """A pinhole, in pixels. The image's top left corner is (0, 0), and that pixel's middle 0.5."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def ray_lengths(self) -> np.ndarray:
        """(height, width): the distance to each pixel's point at a depth of 1."""
        right = (np.arange(self.width) + 0.5 - self.cx) / self.fx
        down = (np.arange(self.height) + 0.5 - self.cy) / self.fy
        return np.sqrt(1 + right**2 + down[:, None] ** 2)


def calibrated_lens(width: int, height: int, intrinsics: tuple[float, ...]) -> Lens:
    if not all(map(math.isfinite, intrinsics)) or min(intrinsics[:2]) <= 0:
        raise ConfigError(
            f"intrinsics must be [fx, fy, cx, cy] in pixels, with fx and fy above 0, and is "
            f"{list(intrinsics)}."
        )
    lens = Lens(width, height, *intrinsics)
    if not (0 <= lens.cx <= width and 0 <= lens.cy <= height):
        raise ConfigError(
            f"the cx and cy of intrinsics lie outside an image of {width} by {height}. Scale all "
            "four from the size that was calibrated to this one."
        )
    return lens


def centred_lens(
    width: int, height: int, focal_length: float | None, horizontal_aperture: float | None
) -> Lens:
    length = _FOCAL_LENGTH if focal_length is None else focal_length
    aperture = _HORIZONTAL_APERTURE if horizontal_aperture is None else horizontal_aperture
    if not (0 < length < math.inf and 0 < aperture < math.inf):
        raise ConfigError("focal_length and horizontal_aperture must be finite and above 0.")
    pixels = width * length / aperture
    return Lens(width, height, pixels, pixels, width / 2, height / 2)


def file_camera(
    model: mujoco.MjModel, asset_name: str, name: str, width: int, height: int
) -> tuple[Mount, Lens]:
    """The pose and the lens of a `<camera>` in an entity's MJCF file."""
    prefix = f"{asset_name}/"
    every = [model.camera(index).name for index in range(model.ncam)]
    names = [each.removeprefix(prefix) for each in every if each.startswith(prefix)]
    if name not in names:
        raise ConfigError(
            f"camera_name: the file of '{asset_name}' has no camera '{name}'. "
            f"{suggest(name, names)}"
        )
    index = every.index(prefix + name)
    is_fixed = model.cam_mode[index] == mujoco.mjtCamLight.mjCAMLIGHT_FIXED
    is_pinhole = model.cam_projection[index] == mujoco.mjtProjection.mjPROJ_PERSPECTIVE
    if not (is_fixed and is_pinhole) or model.cam_distortion[index].any():
        raise ConfigError(
            f"camera_name: '{name}' must have mode='fixed', a perspective projection and no "
            "distortion. Change it in the file, or give body_name and offset instead."
        )
    body = int(model.cam_bodyid[index])
    mount = Mount(name, body, model.cam_pos[index].copy(), model.cam_quat[index].copy())

    size = np.array([width, height])
    sensor_size = model.cam_sensorsize[index]
    if not sensor_size.all():
        focal = height / 2 / math.tan(math.radians(model.cam_fovy[index] / 2))
        return mount, Lens(width, height, focal, focal, *size / 2)
    focals, shifts = model.cam_intrinsic[index].reshape(2, 2) * size / sensor_size
    return mount, Lens(width, height, *focals, *(size / 2 - shifts))
