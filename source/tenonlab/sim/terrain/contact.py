"""Before each substep, put the terrain's spheres where each geom comes nearest to the ground."""

# mypy: disable-error-code="no-untyped-def"

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.kernel_hook import Call, KernelHook
from tenonlab.sim.kinematics import Link, follow_link, read_pose, tree
from tenonlab.sim.substep_hook import Engine
from tenonlab.sim.terrain.grid import Grid, ceiling
from tenonlab.sim.terrain.nearest import (
    FLUSH,
    NOWHERE,
    Touch,
    nearest,
    nearest_outside,
    no_touch,
    on_segment,
)
from tenonlab.sim.terrain.proxies import PARKED, proxy_name
from tenonlab.sim.terrain.skeleton import Skeleton

_NEAR = 0.004  # m beyond a contact's own margin. It covers what a skeleton misses of its geom.
_LEAST_SPACING = 0.015  # m between the points at which a bone is tried


@wp.struct
class _Shape:
    geom: int
    link: int  # the last link of its body
    first_proxy: int
    proxies: int
    proxy_radius: float  # m
    points: wp.vec2i  # the first, and one past the last
    bones: wp.vec2i
    radius: float  # m, of its skeleton
    reach: float  # m from the skeleton, within which ground gets a sphere
    centre: wp.vec3  # of the box round the skeleton, in the geom's frame
    half_size: wp.vec3


@wp.struct
class _Robots:
    links: wp.array[Link]
    parents: wp.array[int]  # the link before each, or -1
    shapes: wp.array[_Shape]
    points: wp.array[wp.vec3]
    bones: wp.array[wp.vec2i]


class TerrainContact(KernelHook):
    """The hook that makes a terrain solid.

    Args:
        skeletons: The geoms that have spheres, by name.
        grid_on: Gives the terrain's grid on a Warp device.
    """

    model_fields = ("geom_pos",)
    reads_poses = False

    def __init__(self, skeletons: dict[str, Skeleton], grid_on: Callable[[str], Grid]) -> None:
        super().__init__()
        self._skeletons = skeletons
        self._grid_on = grid_on

    def before(self, engine: Engine) -> Call:
        robots = self._robots(engine.model, engine.device)
        envs = len(engine.envs)
        most_contacts = max(own.contacts for own in self._skeletons.values())
        args = [
            self._grid_on(engine.device),
            robots,
            wp.empty((envs, len(robots.links)), dtype=wp.transform, device=engine.device),
            wp.empty((envs, most_contacts), dtype=Touch, device=engine.device),
            *map(engine.array, ("body_pos", "body_quat", "qpos", "geom_quat", "geom_pos")),
        ]
        return Call(_place_spheres, args)

    def _robots(self, model: mujoco.MjModel, device: str) -> _Robots:
        geoms = [model.geom(name).id for name in self._skeletons]
        links, parents, link_of_body = tree(model, model.geom_bodyid[geoms].tolist())
        shapes = []
        points: list[np.ndarray] = []
        bones: list[np.ndarray] = []
        for geom, (name, own) in zip(geoms, self._skeletons.items(), strict=True):
            shape = _Shape()
            shape.geom = geom
            shape.link = link_of_body[int(model.geom_bodyid[geom])]
            shape.first_proxy = model.geom(proxy_name(name, 0)).id
            shape.proxies = own.contacts
            shape.proxy_radius = model.geom_size[shape.first_proxy, 0]
            shape.points = wp.vec2i(len(points), len(points) + len(own.points))
            shape.bones = wp.vec2i(len(bones), len(bones) + len(own.bones))
            shape.radius = own.radius
            is_own = (model.pair_geom1 == geom) | (model.pair_geom2 == geom)
            shape.reach = own.radius + _NEAR + model.pair_margin[is_own].max()
            shape.centre = wp.vec3(*(own.points.min(axis=0) + own.points.max(axis=0)) / 2)
            shape.half_size = wp.vec3(*np.ptp(own.points, axis=0) / 2)
            shapes.append(shape)
            bones += list(own.bones + len(points))
            points += list(own.points)

        robots = _Robots()
        robots.links = wp.array(links, dtype=Link, device=device)
        robots.parents = wp.array(parents, dtype=int, device=device)
        robots.shapes = wp.array(shapes, dtype=_Shape, device=device)
        robots.points = wp.array(np.array(points), dtype=wp.vec3, device=device)
        robots.bones = wp.array(np.reshape(bones, (-1, 2)), dtype=wp.vec2i, device=device)
        return robots


@wp.func
def _is_clear(grid: Grid, low: wp.vec3, high: wp.vec3, reach: float) -> bool:
    """Whether a box is surely farther than `reach` above the ground."""
    return not low[2] - reach < ceiling(grid, low - wp.vec3(reach), high + wp.vec3(reach))


@wp.func
def _keep(kept: wp.array[Touch], room: int, touch: Touch):
    """The deepest touches are kept."""
    shallowest = int(0)  # noqa: UP018, RUF046  A bare literal would be a constant to Warp.
    for slot in range(1, room):
        if kept[slot].distance > kept[shallowest].distance:
            shallowest = slot
    if touch.distance < kept[shallowest].distance:
        kept[shallowest] = touch


@wp.func
def _touch_point(grid: Grid, shape: _Shape, point: wp.vec3, kept: wp.array[Touch]):
    """A ball in a corner touches up to three faces."""
    if _is_clear(grid, point, point, shape.reach):
        return
    first = nearest(grid, point, shape.reach)
    _keep(kept, shape.proxies, first)
    if first.distance <= 0.0 or first.distance == NOWHERE:
        return
    second = nearest_outside(grid, point, shape.reach, first, first)
    if second.distance < NOWHERE:
        _keep(kept, shape.proxies, second)
        _keep(kept, shape.proxies, nearest_outside(grid, point, shape.reach, first, second))


@wp.func
def _touch_bone(grid: Grid, shape: _Shape, start: wp.vec3, end: wp.vec3, kept: wp.array[Touch]):
    """Between its ends, a bone can touch only an edge. On a face, an end would be as near."""
    if _is_clear(grid, wp.min(start, end), wp.max(start, end), shape.reach):
        return
    spacing = wp.max(shape.radius, _LEAST_SPACING)
    steps = int(wp.length(end - start) / spacing) + 2
    reach = wp.length(wp.vec2(shape.reach, 0.5 * spacing))
    best = no_touch()
    for step in range(1, steps):
        point = wp.lerp(start, end, float(step) / float(steps))
        if not _is_clear(grid, point, point, reach):
            touch = nearest(grid, point, wp.min(reach, wp.max(best.distance, 0.0)))
            if touch.distance < best.distance:
                best = touch
    if best.distance == NOWHERE:
        return
    if best.distance > 0.0:  # Slide along the bone to the edge, and then along the edge.
        best = nearest(grid, on_segment(start, end, best.point), reach)
    at_ends = wp.min(nearest(grid, start, reach).distance, nearest(grid, end, reach).distance)
    is_across = wp.abs(wp.dot(best.normal, end - start)) < 0.25 * wp.length(end - start)
    is_on_edge = wp.min(_height_over(best, start), _height_over(best, end)) < at_ends - FLUSH
    if is_on_edge and (is_across or best.distance <= 0.0):
        _keep(kept, shape.proxies, best)


@wp.func
def _height_over(touch: Touch, point: wp.vec3) -> float:
    return wp.dot(point - touch.point, touch.normal)


@wp.func
def _touch_shape(
    grid: Grid, robots: _Robots, shape: _Shape, pose: wp.transform, kept: wp.array[Touch]
):
    axes = wp.quat_to_matrix(wp.transform_get_rotation(pose))
    centre = wp.transform_point(pose, shape.centre)
    half_size = wp.vec3()
    for axis in range(3):
        half_size[axis] = wp.dot(wp.abs(axes[axis]), shape.half_size)
    if _is_clear(grid, centre - half_size, centre + half_size, shape.reach):
        return
    for index in range(shape.points[0], shape.points[1]):
        _touch_point(grid, shape, wp.transform_point(pose, robots.points[index]), kept)
    for index in range(shape.bones[0], shape.bones[1]):
        start = wp.transform_point(pose, robots.points[robots.bones[index][0]])
        end = wp.transform_point(pose, robots.points[robots.bones[index][1]])
        _touch_bone(grid, shape, start, end, kept)


# The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _place_spheres(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    grid: Grid,
    robots: _Robots,
    frames: wp.array2d[wp.transform],
    touches: wp.array2d[Touch],
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    geom_quat: wp.array2d[Any],
    geom_pos: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    # The engine's own poses are a substep old.
    for index in range(robots.links.shape[0]):
        before = wp.transform_identity()
        if robots.parents[index] >= 0:
            before = frames[world, robots.parents[index]]
        link = robots.links[index]
        frames[world, index] = follow_link(before, link, body_pos, body_quat, qpos, world)

    kept = touches[world]
    for index in range(robots.shapes.shape[0]):
        shape = robots.shapes[index]
        for slot in range(shape.proxies):
            kept[slot].distance = NOWHERE
        pose = frames[world, shape.link] * read_pose(geom_pos, geom_quat, world, shape.geom)
        _touch_shape(grid, robots, shape, pose, kept)
        for slot in range(shape.proxies):
            centre = wp.vec3(0.0, 0.0, PARKED)
            if kept[slot].distance < NOWHERE:
                # The sphere's centre must stay beyond the skeleton, or it would pull.
                behind = wp.max(shape.proxy_radius, 0.5 * shape.proxy_radius - kept[slot].distance)
                centre = kept[slot].point - kept[slot].normal * behind
            for axis in range(3):
                column = 3 * (shape.first_proxy + slot) + axis
                geom_pos[world, column] = geom_pos.dtype(centre[axis])
