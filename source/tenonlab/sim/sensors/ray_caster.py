"""Rays in a grid, in a lidar's rings or through a pinhole, against the ground and moving bodies."""

import math
from typing import ClassVar

import mujoco
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, wp
from tenonlab.base.names import suggest
from tenonlab.base.schema import IntRange
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.ground import GROUND
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.mount import OffsetCfg, find_mount
from tenonlab.sim.sensors.patterns import GridPatternCfg, PinholePatternCfg, Rays, RingPatternCfg
from tenonlab.sim.sensors.ray_frame import (
    POSE,
    Alignment,
    RayFrame,
    RayPose,
    body_pose,
    frame_pose,
    ray_frame,
    scratch_for,
    write_pose,
)
from tenonlab.sim.sensors.ray_shapes import Shape, ray_to_shape, seen_geoms, shapes_of
from tenonlab.sim.sensors.sampled import SampledSensor, require_sizes
from tenonlab.sim.terrain.grid import Grid, level_grid
from tenonlab.sim.terrain.rays import ray_to_ground

wp.set_module_options(KERNEL_OPTIONS)

_GPU_BLOCK = 128  # threads


class RayCasterData(RayPose):
    """Live views. N is the number of envs, and R that of the rays.

    Attributes:
        distances: (N, R) the distance along each ray, m. A miss reads `max_distance`, which is far
            away and finite. A ray that starts inside the ground or a primitive reads zero.
    """

    def __init__(self, readings: Tensor, rays: Rays, max_distance: float) -> None:
        super().__init__(readings)
        self.distances = readings[:, POSE:]
        self._starts, self._directions = map(readings.new_tensor, rays)
        self._max_distance = max_distance

    @property
    def is_hit(self) -> Tensor:
        """(N, R) booleans: false for a miss."""
        return self.distances < self._max_distance

    @property
    def ray_hits_w(self) -> Tensor:
        """(N, R, 3) where each ray ends, in the world frame, m. A miss ends at `max_distance`."""
        return self._in_world(self._starts + self._directions * self.distances.unsqueeze(2))

    @property
    def heights_w(self) -> Tensor:
        """(N, R) the z of each ray's end, in the world frame, m."""
        return self.ray_hits_w[..., 2]


class RayCaster(SampledSensor):
    """Measures the distance along each ray of one pattern: `grid`, `ring` or `pinhole`.

    Args:
        grid: Parallel rays, as for a height scan.
        ring: Rings of rays, as a lidar has.
        pinhole: A ray for each pixel, as a depth camera has.
        body_name: The body or the site that carries it. None: the entity's root.
        offset: The pattern's pose on that.
        ray_alignment: The rays turn with the `base`, with its `yaw` alone, or stay in the `world`.
        max_distance: How far a ray reaches, m.
        targets: `ground`, and names of entities. None: the ground and all other entities. The
            sensor's own entity may be named, and its own link is then left out.
        noise: The standard deviation of each hit's Gaussian error along its ray, m.
        delay: The least and the most control steps by which a reading comes late.
        asset_name: The entity.

    Attributes:
        data: The readings, a `RayCasterData`.
    """

    left_out: ClassVar[dict[str, str]] = {"attach_yaw_only": "Give ray_alignment: yaw."}

    def __init__(
        self,
        blueprint: Blueprint,
        grid: GridPatternCfg | None = None,
        ring: RingPatternCfg | None = None,
        pinhole: PinholePatternCfg | None = None,
        body_name: str | None = None,
        offset: OffsetCfg | None = None,
        ray_alignment: Alignment = "base",
        max_distance: float = 50.0,
        targets: list[str] | None = None,
        noise: float = 0.0,
        delay: IntRange = (0, 0),
        asset_name: str = "robot",
    ) -> None:
        super().__init__(blueprint, asset_name, delay)
        require_sizes(noise=noise)
        patterns = [pattern for pattern in (grid, ring, pinhole) if pattern]
        if len(patterns) != 1:
            raise ConfigError("give one of grid, ring and pinhole.")
        if not 0 < max_distance < math.inf:
            raise ConfigError(f"max_distance must be finite and above 0, and is {max_distance}.")
        self._rays = _moved(patterns[0].rays(), offset or OffsetCfg())
        self._body_name = body_name
        self._alignment = ray_alignment
        self._max_distance = max_distance
        self._targets = targets
        self._noise = noise

    def bind(self, scene: Scene) -> None:
        sim = scene.sim
        device = str(sim.device)
        mount = find_mount(sim.model, self.asset_name, self._body_name)
        ground = scene.ground_grid()
        targets = self._checked_targets([*[GROUND] * (ground is not None), *scene.entities])
        geoms = [geom for name in targets for geom in seen_geoms(sim.model, name, mount.body)]
        if not geoms and GROUND not in targets:
            raise ConfigError("its rays can hit nothing. Add a ground, or name other `targets`.")
        shapes, self._meshes = shapes_of(sim.model, geoms, device)  # Kept alive for Warp.

        count = len(self._rays.starts)
        readings = self.allocate(scene, POSE + count)
        self.data = RayCasterData(readings, self._rays, self._max_distance)
        self._mask, self._newest = scratch_for(readings)
        args = [
            wp.from_torch(self._mask),
            ray_frame(sim, mount, self._alignment),
            GROUND in targets,
            ground or level_grid(device),
            shapes,
            *(wp.array(part, dtype=wp.vec3, device=device) for part in self._rays),
            self._max_distance,
            wp.from_torch(self._newest),
        ]
        self._launch = Launch(_cast, sim.num_envs * count, args, device, sim.threads, _GPU_BLOCK)

    def measure(self, mask: Tensor) -> Tensor:
        self._mask.copy_(mask)
        self._launch()
        if self._noise:
            true = self._newest[:, POSE:]
            # A hit stays a hit, and a miss a miss.
            noisy = self.noisy(true, self._noise).clamp_(0.0, self._max_distance * (1 - 1e-6))
            true.copy_(torch.where(true < self._max_distance, noisy, true))
        return self._newest

    def _checked_targets(self, known: list[str]) -> list[str]:
        if self._targets is None:
            return [name for name in known if name != self.asset_name]
        for name in self._targets:
            if name not in known:
                raise ConfigError(f"targets: the scene has no '{name}'. {suggest(name, known)}")
        return self._targets


def _moved(rays: Rays, offset: OffsetCfg) -> Rays:
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, np.divide(offset.rot, math.hypot(*offset.rot)))
    turn = axes.reshape(3, 3).T
    return Rays(rays.starts @ turn + offset.pos, rays.directions @ turn)


@wp.kernel
def _cast(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    frame: RayFrame,
    sees_ground: bool,
    grid: Grid,
    shapes: wp.array[Shape],
    starts: wp.array[wp.vec3],
    directions: wp.array[wp.vec3],
    reach: float,
    readings: wp.array2d[float],
) -> None:
    item = first + stride * wp.tid()
    world = item // starts.shape[0]
    ray = item % starts.shape[0]
    if not mask[world]:
        return
    pose = frame_pose(frame, world)
    if ray == 0:
        write_pose(pose, readings[world])
    start = wp.transform_point(pose, starts[ray])
    direction = wp.transform_vector(pose, directions[ray])

    distance = reach
    if sees_ground:
        distance = wp.min(distance, ray_to_ground(grid, start, direction, reach))
    for index in range(shapes.shape[0]):
        shape = shapes[index]
        to_shape = wp.transform_inverse(body_pose(frame, world, shape.body) * shape.pose)
        own_start = wp.transform_point(to_shape, start)
        own_direction = wp.transform_vector(to_shape, direction)
        distance = wp.min(distance, ray_to_shape(shape, own_start, own_direction, distance))
    readings[world, POSE + ray] = distance
