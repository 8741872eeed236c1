"""Forward kinematics of chains of bodies inside a Warp kernel, straight from an engine's arrays.

The arrays are those of `Engine.array`: (rows, width) scalars of any float type, where a field with
one row is shared by all worlds. Results are float32 in Warp's own types, whose quaternions are
xyzw. Ball joints are not supported.
"""

from typing import Any

import mujoco

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)

# The kinds of link.
RIGID = -1
FREE = int(mujoco.mjtJoint.mjJNT_FREE)
SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)
HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)

_WORLD_BODY = 0


@wp.struct
class Link:
    """One step down a chain: a body's offset from its parent, then one joint."""

    body: int  # -1 for a body's second and later joints, which add no offset
    kind: int
    qpos_address: int
    dof_address: int
    anchor: wp.vec3  # m, in the body's frame
    axis: wp.vec3  # in the body's frame
    reference: float  # rad or m: the joint's position in the pose that the model describes


def chain(model: mujoco.MjModel, body: int, device: str) -> wp.array:
    """The `Link`s from the world down to the body of this id, on a Warp device."""
    links, _, _ = tree(model, [body])
    return wp.array(links, dtype=Link, device=device)


def tree(model: mujoco.MjModel, bodies: list[int]) -> tuple[list[Link], list[int], dict[int, int]]:
    """The chains of several bodies, with the links that they share listed once.

    Returns:
        The links, parents first; the index of the link before each, or -1; and that of each
        body's last link.
    """
    needed = set()
    for body in bodies:
        while body != _WORLD_BODY:
            needed.add(body)
            body = int(model.body_parentid[body])
    links: list[Link] = []
    parents = []
    last_links = {_WORLD_BODY: -1}
    for body in sorted(needed):
        before = last_links[int(model.body_parentid[body])]
        for link in _body_links(model, body):
            parents.append(before)
            before = len(links)
            links.append(link)
        last_links[body] = before
    return links, parents, last_links


def _body_links(model: mujoco.MjModel, body: int) -> list[Link]:
    if model.body_mocapid[body] >= 0:
        name = model.body(body).name
        raise ConfigError(f"The chain starts at the mocap body {name!r}. Root it in the world.")
    first_joint = model.body_jntadr[body]
    joints = range(first_joint, first_joint + model.body_jntnum[body])
    links = [_joint_link(model, joint) for joint in joints]
    if not links:
        weld = Link()
        weld.kind = RIGID
        links.append(weld)
    links[0].body = body
    return links


def _joint_link(model: mujoco.MjModel, joint: int) -> Link:
    kind = int(model.jnt_type[joint])
    if kind not in (FREE, SLIDE, HINGE):
        name = model.joint(joint).name
        raise ConfigError(f"The chain holds the ball joint {name!r}. Use three hinges instead.")
    link = Link()
    link.body = -1
    link.kind = kind
    link.qpos_address = int(model.jnt_qposadr[joint])
    link.dof_address = int(model.jnt_dofadr[joint])
    link.anchor = wp.vec3(*model.jnt_pos[joint])
    link.axis = wp.vec3(*model.jnt_axis[joint])
    link.reference = float(model.qpos0[link.qpos_address])
    return link


@wp.func
def read_vector(field: wp.array2d[Any], world: int, start: int) -> wp.vec3:
    """The three numbers that begin at column `start`."""
    row = world % field.shape[0]
    x = float(field[row, start])
    y = float(field[row, start + 1])
    z = float(field[row, start + 2])
    return wp.vec3(x, y, z)


@wp.func
def read_rotation(field: wp.array2d[Any], world: int, start: int) -> wp.quat:
    """The wxyz quaternion that begins at column `start`, normalised."""
    xyz = read_vector(field, world, start + 1)
    w = float(field[world % field.shape[0], start])
    return wp.normalize(wp.quat(xyz[0], xyz[1], xyz[2], w))


@wp.func
def read_pose(
    positions: wp.array2d[Any], rotations: wp.array2d[Any], world: int, index: int
) -> wp.transform:
    """Entry `index` of a pair of fields such as `body_pos` and `body_quat`."""
    position = read_vector(positions, world, 3 * index)
    rotation = read_rotation(rotations, world, 4 * index)
    return wp.transform(position, rotation)


@wp.func
def follow_link(
    frame: wp.transform,
    link: Link,
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    world: int,
) -> wp.transform:
    """The pose in the world frame after `link`, given the pose `frame` before it."""
    if link.kind == FREE:
        start = link.qpos_address
        return wp.transform(read_vector(qpos, world, start), read_rotation(qpos, world, start + 3))

    at_joint = frame
    if link.body >= 0:
        at_joint = frame * read_pose(body_pos, body_quat, world, link.body)
    if link.kind == RIGID:
        return at_joint

    travel = float(qpos[world, link.qpos_address]) - link.reference
    if link.kind == SLIDE:
        return at_joint * wp.transform(link.axis * travel, wp.quat_identity())
    turn = wp.quat_from_axis_angle(link.axis, travel)
    shift = link.anchor - wp.quat_rotate(turn, link.anchor)  # So that the anchor stays in place.
    return at_joint * wp.transform(shift, turn)


@wp.func
def jacobian_column(frame: wp.transform, link: Link, point: wp.vec3) -> tuple[wp.vec3, wp.vec3]:
    """The linear velocity at `point`, and the angular velocity, per unit speed of one joint.

    `link` is a hinge or a slide, and `frame` the pose after it. All is in the world frame.
    """
    axis = wp.transform_vector(frame, link.axis)
    if link.kind == SLIDE:
        return axis, wp.vec3()
    lever_arm = point - wp.transform_point(frame, link.anchor)
    return wp.cross(axis, lever_arm), axis


@wp.func
def chain_motion(
    links: wp.array[Link],
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    world: int,
) -> tuple[wp.transform, wp.vec3, wp.vec3]:
    """The last body's pose, the velocity of its origin and its angular velocity, in the world."""
    frame = wp.transform_identity()
    # Velocities are summed at the world's origin, since the body's own is not known until the end.
    linear = wp.vec3()
    angular = wp.vec3()
    for index in range(links.shape[0]):
        link = links[index]
        frame = follow_link(frame, link, body_pos, body_quat, qpos, world)
        if link.kind == FREE:
            angular = wp.transform_vector(frame, read_vector(qvel, world, link.dof_address + 3))
            root_velocity = read_vector(qvel, world, link.dof_address)
            linear = root_velocity - wp.cross(angular, wp.transform_get_translation(frame))
        elif link.kind != RIGID:
            along, about = jacobian_column(frame, link, wp.vec3())
            speed = float(qvel[world, link.dof_address])
            linear += along * speed
            angular += about * speed
    body_velocity = linear + wp.cross(angular, wp.transform_get_translation(frame))
    return frame, body_velocity, angular
