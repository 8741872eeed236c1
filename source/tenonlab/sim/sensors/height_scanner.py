"""The heights of the ground on a grid under a robot. It looks them up, and so casts no ray."""

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, wp
from tenonlab.base.schema import IntRange
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.mount import find_mount
from tenonlab.sim.sensors.patterns import GridPatternCfg
from tenonlab.sim.sensors.ray_frame import (
    POSE,
    RayFrame,
    RayPose,
    frame_pose,
    ray_frame,
    scratch_for,
    write_pose,
)
from tenonlab.sim.sensors.sampled import SampledSensor, require_sizes
from tenonlab.sim.terrain.grid import Grid, height_at

wp.set_module_options(KERNEL_OPTIONS)


class HeightScannerData(RayPose):
    """Live views. N is the number of envs, and R that of the points.

    Attributes:
        points: (R, 3) the grid, in level axes that turn with the carrier's heading, m.
        heights_w: (N, R) the z of the ground under each point, in the world frame, m.
    """

    def __init__(self, readings: Tensor, points: Tensor) -> None:
        super().__init__(readings)
        self.points = points
        self.heights_w = readings[:, POSE:]

    @property
    def ray_hits_w(self) -> Tensor:
        """(N, R, 3) the points on the ground, in the world frame, m."""
        above = self._in_world(self.points[None])
        return torch.cat([above[..., :2], self.heights_w.unsqueeze(2)], dim=2)


class HeightScanner(SampledSensor):
    """The height of the terrain, or of the flat ground, on a grid that turns with a body's heading.

    It cannot miss, and it finds ground that is higher than the body. It sees no entity.

    Args:
        size: The grid's length and width, m.
        resolution: Its spacing, m.
        body_name: The body or the site that carries it. None: the entity's root.
        centre: The grid's middle, forward and leftward of that, m.
        noise: The standard deviation of each height's Gaussian error, m.
        delay: The least and the most control steps by which a reading comes late.
        asset_name: The entity.

    Attributes:
        data: The readings, a `HeightScannerData`.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        size: tuple[float, float] = (1.6, 1.0),
        resolution: float = 0.1,
        body_name: str | None = None,
        centre: tuple[float, float] = (0.0, 0.0),
        noise: float = 0.0,
        delay: IntRange = (0, 0),
        asset_name: str = "robot",
    ) -> None:
        super().__init__(blueprint, asset_name, delay)
        require_sizes(noise=noise, centre=abs(centre[0]) + abs(centre[1]))
        try:
            grid = GridPatternCfg(size=size, resolution=resolution)
        except ConfigError as error:
            raise ConfigError(str(error)) from None  # So that it gets this component's key.
        self._points = grid.rays().starts + np.append(centre, 0.0)
        self.body_name = body_name
        self._noise = noise

    def bind(self, scene: Scene) -> None:
        sim = scene.sim
        ground = scene.ground_grid()
        if ground is None:
            raise ConfigError(
                "the scene has no ground to scan. Give task.scene.terrain or task.scene.ground. "
                "For the geoms of a model file, use a RayCaster."
            )
        readings = self.allocate(scene, POSE + len(self._points))
        self.data = HeightScannerData(readings, readings.new_tensor(self._points))
        self._mask, self._newest = scratch_for(readings)
        args = [
            wp.from_torch(self._mask),
            ray_frame(sim, find_mount(sim.model, self.asset_name, self.body_name), "yaw"),
            ground,
            wp.array(self._points, dtype=wp.vec3, device=str(sim.device)),
            wp.from_torch(self._newest),
        ]
        self._launch = Launch(_scan, sim.num_envs, args, str(sim.device), sim.threads)

    def measure(self, mask: Tensor) -> Tensor:
        self._mask.copy_(mask)
        self._launch()
        if self._noise:
            self._newest[:, POSE:] = self.noisy(self._newest[:, POSE:], self._noise)
        return self._newest


@wp.kernel
def _scan(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    frame: RayFrame,
    grid: Grid,
    points: wp.array[wp.vec3],
    readings: wp.array2d[float],
) -> None:
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    pose = frame_pose(frame, world)
    write_pose(pose, readings[world])
    forward = wp.transform_vector(pose, wp.vec3(1.0, 0.0, 0.0))
    for index in range(points.shape[0]):
        point = points[index]
        x = pose[0] + forward[0] * point[0] - forward[1] * point[1]
        y = pose[1] + forward[1] * point[0] + forward[0] * point[1]
        readings[world, POSE + index] = height_at(grid, x, y)
