"""The geoms that a ray caster sees, and where a ray meets each."""

import mujoco
import numpy as np

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.sensors.mount import Mount
from tenonlab.sim.terrain.rays import within_slab
from tenonlab.sim.touching import is_solid

wp.set_module_options(KERNEL_OPTIONS)

_PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
_HEIGHT_FIELD = int(mujoco.mjtGeom.mjGEOM_HFIELD)
_SPHERE = int(mujoco.mjtGeom.mjGEOM_SPHERE)
_CAPSULE = int(mujoco.mjtGeom.mjGEOM_CAPSULE)
_ELLIPSOID = int(mujoco.mjtGeom.mjGEOM_ELLIPSOID)
_CYLINDER = int(mujoco.mjtGeom.mjGEOM_CYLINDER)
_BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
_PARALLEL = 1.0e-12


@wp.struct
class Shape:
    kind: int  # MuJoCo's type of geom
    body: int
    pose: wp.transform  # on its body
    size: wp.vec3  # m, as MuJoCo has it
    mesh: wp.uint64


def seen_geoms(model: mujoco.MjModel, entity: str, carrier: int) -> list[int]:
    """An entity's colliding geoms, or else its visible ones, but not the carrier's own."""
    is_own = np.array(
        [model.geom(geom).name.startswith(f"{entity}/") for geom in range(model.ngeom)]
    )
    seen = is_own & is_solid(model)
    if not seen.any():
        seen = is_own & (model.geom_rgba[:, 3] > 0)
    if model.body(carrier).name.startswith(f"{entity}/"):
        is_welded = model.body_weldid[model.geom_bodyid] == model.body_weldid[carrier]
        seen &= ~is_welded | (model.geom_bodyid == 0)
    return np.flatnonzero(seen).tolist()


def shapes_of(
    model: mujoco.MjModel, geoms: list[int], device: str
) -> tuple[wp.array, list[wp.Mesh]]:
    """The shapes on a Warp device, and their meshes, which the caller must keep alive."""
    shapes = []
    meshes = []
    for geom in map(model.geom, geoms):
        shape = Shape()
        shape.kind = int(geom.type[0])
        shape.body = int(geom.bodyid[0])
        shape.pose = Mount(geom.name, shape.body, geom.pos, geom.quat).transform
        shape.size = wp.vec3(*geom.size)
        if geom.dataid[0] >= 0 and shape.kind not in (_SPHERE, _CAPSULE, _CYLINDER, _BOX):
            triangles = _field_triangles if shape.kind == _HEIGHT_FIELD else _mesh_triangles
            vertices, faces = triangles(model, int(geom.dataid[0]))
            points = wp.array(vertices, dtype=wp.vec3, device=device)
            meshes.append(wp.Mesh(points, wp.array(faces.ravel(), dtype=int, device=device)))
            shape.mesh = meshes[-1].id
        shapes.append(shape)
    return wp.array(shapes, dtype=Shape, device=device), meshes


def _mesh_triangles(model: mujoco.MjModel, index: int) -> tuple[np.ndarray, np.ndarray]:
    mesh = model.mesh(index)
    vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
    return vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]


def _field_triangles(model: mujoco.MjModel, index: int) -> tuple[np.ndarray, np.ndarray]:
    field = model.hfield(index)
    rows, columns = field.data.shape
    x, y = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    vertices = np.dstack([x, y, field.data]).reshape(-1, 3) * field.size[:3]
    firsts = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return vertices, firsts + np.array([0, 1, columns + 1, 0, columns + 1, columns])


@wp.func
def _within_ball(start: wp.vec3, rate: wp.vec3, span: wp.vec2) -> wp.vec2:
    """The part of `span` in which `start + rate t` is no longer than 1. If none, reversed."""
    nothing = wp.vec2(wp.inf, -wp.inf)
    speed_squared = wp.length_sq(rate)
    if speed_squared < _PARALLEL:
        return wp.where(wp.length_sq(start) <= 1.0, span, nothing)
    nearest = -wp.dot(start, rate) / speed_squared
    room = 1.0 - wp.length_sq(start + rate * nearest)
    if room < 0.0:
        return nothing
    half = wp.sqrt(room / speed_squared)
    return wp.vec2(wp.max(span[0], nearest - half), wp.min(span[1], nearest + half))


@wp.func
def _entry(span: wp.vec2) -> float:
    return wp.where(span[0] <= span[1], span[0], wp.inf)


@wp.func
def ray_to_shape(shape: Shape, start: wp.vec3, direction: wp.vec3, reach: float) -> float:
    """In the geom's frame. It is zero from inside a solid, and infinite for a miss."""
    size = shape.size
    span = wp.vec2(0.0, reach)
    if shape.mesh != wp.uint64(0):
        query = wp.mesh_query_ray(shape.mesh, start, direction, reach)
        return wp.where(query.result, query.t, wp.inf)
    if shape.kind == _PLANE:
        return _entry(within_slab(start[2], direction[2], -wp.inf, 0.0, span))
    if shape.kind == _SPHERE:
        return _entry(_within_ball(start / size[0], direction / size[0], span))
    if shape.kind == _ELLIPSOID:
        return _entry(_within_ball(wp.cw_div(start, size), wp.cw_div(direction, size), span))
    if shape.kind == _BOX:
        for axis in range(3):
            span = within_slab(start[axis], direction[axis], -size[axis], size[axis], span)
        return _entry(span)

    flat = wp.vec3(1.0, 1.0, 0.0) / size[0]
    in_tube = _within_ball(wp.cw_mul(start, flat), wp.cw_mul(direction, flat), span)
    distance = _entry(within_slab(start[2], direction[2], -size[1], size[1], in_tube))
    if shape.kind == _CAPSULE:
        for end in range(-1, 2, 2):
            from_end = start - wp.vec3(0.0, 0.0, float(end) * size[1])
            in_cap = _within_ball(from_end / size[0], direction / size[0], span)
            distance = wp.min(distance, _entry(in_cap))
    return distance
