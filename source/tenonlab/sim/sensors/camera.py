"""A camera in every env: colour, depth and segmentation, with no display and no OpenGL."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import in_parallel, on_torch_stream
from tenonlab.base.schema import IntRange, Range
from tenonlab.base.tape import between_graphs
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.camera_data import BACKGROUND, CameraData, DataType, layers_for
from tenonlab.sim.sensors.camera_optics import (
    CameraOffsetCfg,
    Lens,
    calibrated_lens,
    centred_lens,
    file_camera,
)
from tenonlab.sim.sensors.camera_scene import envs_that_look_alike, model_to_draw, owners
from tenonlab.sim.sensors.mount import Mount, MountPoses, find_mount
from tenonlab.sim.sensors.ray_frame import POSE
from tenonlab.sim.sensors.sampled import SampledSensor, require_sizes
from tenonlab.sim.sensors.sensor import WORLD

if TYPE_CHECKING:
    from tenonlab.sim.sensors.camera_render import Renderer

MOST_PIXELS = 2**21
_FAR_OFF = (0.0, 0.0, 1e6, 0.0, 1.0, 0.0, 0.0)  # A pose high above, looking up.
_PIXELS_PER_THREAD = 30_000  # Fewer are drawn in less time than it takes to hand them over.


class Camera(SampledSensor):
    """A pinhole camera that takes an image in every env at each control step.

    Its lens is given by `focal_length` and `horizontal_aperture`, by `intrinsics`, or by
    `camera_name`.

    Args:
        width: Of the image, in pixels.
        height: Of the image, in pixels.
        data_types: The images to take. `CameraData.image` lists them.
        asset_name: The entity that carries it, or `world` to fix it relative to the env's origin.
        body_name: The body or the site that carries it. None: the entity's root.
        offset: Its pose on that.
        focal_length: In any unit. None: 24.
        horizontal_aperture: The width of the image plane, in that unit. None: 20.955.
        intrinsics: fx, fy, cx and cy in pixels. The image's middle is at half its size.
        camera_name: A `<camera>` of the entity's MJCF file, which gives the pose and the lens.
        clipping_range: The least and the most depth that it sees, m.
        depth_clipping_behavior: The depth of a pixel that sees nothing: `none` is infinite, `max`
            the end of the clipping range, and `zero` 0.
        noise: The standard deviation of each depth's Gaussian error, m.
        delay: The least and the most control steps by which an image comes late.

    Attributes:
        data: The images.
    """

    may_be_fixed: ClassVar[bool] = True
    left_out: ClassVar[dict[str, str]] = {
        "spawn": "Give focal_length, horizontal_aperture and clipping_range beside width.",
        "prim_path": "Give asset_name and body_name, or asset_name: world.",
        "update_period": "It takes an image at every control step. Give `delay` for its latency.",
    }

    def __init__(
        self,
        blueprint: Blueprint,
        width: int,
        height: int,
        data_types: Sequence[DataType] = ("rgb",),
        asset_name: str = "robot",
        body_name: str | None = None,
        offset: CameraOffsetCfg | None = None,
        focal_length: float | None = None,
        horizontal_aperture: float | None = None,
        intrinsics: tuple[float, float, float, float] | None = None,
        camera_name: str | None = None,
        clipping_range: Range = (0.01, 100.0),
        depth_clipping_behavior: Literal["none", "max", "zero"] = "none",
        noise: float = 0.0,
        delay: IntRange = (0, 0),
    ) -> None:
        super().__init__(blueprint, asset_name, delay)
        require_sizes(noise=noise)
        if min(width, height) < 1 or width * height > MOST_PIXELS:
            raise ConfigError(
                f"an image must have 1 to {MOST_PIXELS:,} pixels, and width by height is "
                f"{width} by {height}."
            )
        if not 0 < clipping_range[0] < clipping_range[1] < math.inf:
            raise ConfigError(
                f"clipping_range must be two rising depths above 0, and is {list(clipping_range)}."
            )
        if not data_types:
            raise ConfigError("data_types is empty. Give one or more, such as [rgb, depth].")
        self._layers = layers_for(data_types)
        if noise and "depth" not in self._layers:
            raise ConfigError("noise is that of depth. For colour, give it to the observation.")

        lens_keys = {"focal_length": focal_length, "horizontal_aperture": horizontal_aperture}
        if camera_name is not None:
            others = {"body_name": body_name, "offset": offset, "intrinsics": intrinsics}
            _refuse_beside("camera_name", {**lens_keys, **others})
        elif asset_name == WORLD:
            _refuse_beside("asset_name: world", {"body_name": body_name})
        if intrinsics is None:
            self._lens = centred_lens(width, height, focal_length, horizontal_aperture)
        else:
            _refuse_beside("intrinsics", lens_keys)
            self._lens = calibrated_lens(width, height, intrinsics)

        self._data_types = data_types
        self._body_name = body_name
        self._offset = (offset or CameraOffsetCfg()).in_opengl()
        self._camera_name = camera_name
        self._clipping_range = clipping_range
        misses = {"none": math.inf, "max": clipping_range[1], "zero": 0.0}
        self._depth_of_miss = misses[depth_clipping_behavior]
        self._noise = noise
        self._may_wait_for_device = blueprint.backend == "cpu"

    def bind(self, scene: Scene) -> None:
        mount, lens = self._mount_and_lens(scene)
        self._device = str(scene.sim.device)
        self._poses = MountPoses(scene.sim, [mount])
        self._origins = scene.env_origins if self.asset_name == WORLD else None
        readings = self.allocate(scene, POSE + len(self._layers) * lens.width * lens.height)
        self._newest = torch.zeros_like(readings)
        self._far_off = readings.new_tensor(_FAR_OFF)
        self._images = self._newest[:, POSE:].unflatten(1, (len(self._layers), -1))
        self._renderers, bodies = self._build_renderers(scene, lens)
        self.data = CameraData(readings, lens, self._data_types, bodies, self._depth_of_miss)

    def measure(self, mask: Tensor) -> Tensor:
        pos, quat = self._poses()
        self._newest[:, :3] = pos[:, 0] if self._origins is None else pos[:, 0] + self._origins
        self._newest[:, 3:POSE] = quat[:, 0]

        poses = self._newest[:, :POSE]
        if not self._may_wait_for_device:  # All are drawn, but a ray that is far off ends at once.
            poses = torch.where(mask.unsqueeze(1), poses, self._far_off)

        drawn = {}
        for renderer in self._renderers:
            envs = renderer.envs
            if self._may_wait_for_device:  # After a reset, that leaves only a few to draw.
                envs = envs[mask[envs]]
            if len(envs):
                renderer.place(envs, poses)
                drawn[renderer] = envs
        self._draw(list(drawn))
        for renderer, envs in drawn.items():
            self._images.index_copy_(0, envs, renderer.read())

        if self._noise:
            depth = self._images[:, self._layers.index("depth")]
            noisy = self.noisy(depth, self._noise).clamp_(*self._clipping_range)
            depth.copy_(torch.where(depth > 0, noisy, depth))  # A miss stays a miss.
        return self._newest

    @between_graphs
    def _draw(self, renderers: list["Renderer"]) -> None:
        with on_torch_stream(self._device):
            if self._device == "cpu":
                in_parallel([renderer.draw for renderer in renderers])
                return
            for renderer in renderers:
                renderer.draw()

    def _mount_and_lens(self, scene: Scene) -> tuple[Mount, Lens]:
        model = scene.sim.model
        lens = self._lens
        if self._camera_name is not None:
            return file_camera(model, self.asset_name, self._camera_name, lens.width, lens.height)
        if self.asset_name == WORLD:
            mount = Mount(WORLD, 0, np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0]))
        else:
            mount = find_mount(model, self.asset_name, self._body_name)
        return mount.moved_by(self._offset), lens

    def _build_renderers(self, scene: Scene, lens: Lens) -> tuple[list["Renderer"], list[str]]:
        """One for each look of the envs, or more for more threads. Also the bodies' labels."""
        from tenonlab.sim.sensors.camera_render import Renderer

        sim = scene.sim
        groups = envs_that_look_alike(scene)
        models = [model_to_draw(scene, envs[0], lens, self._clipping_range) for envs in groups]
        seen = [owner for model in models for owner in owners(model) if owner]
        bodies = list(dict.fromkeys([BACKGROUND, *seen]))

        threads = sim.threads // len(groups) if self._device == "cpu" else 1
        renderers = []
        for envs, model in zip(groups, models, strict=True):
            worthwhile = len(envs) * lens.width * lens.height // _PIXELS_PER_THREAD
            shares = max(1, min(threads, worthwhile, len(envs)))
            for first in range(shares):
                renderers.append(Renderer(sim, model, envs[first::shares], self._layers, bodies))
        return renderers, bodies


def _refuse_beside(key: str, others: Mapping[str, object]) -> None:
    for name, value in others.items():
        if value is not None:
            raise ConfigError(f"{name} has no effect beside {key}. Give only one of them.")
