"""Forward kinematics of one serial chain inside a Warp kernel, straight from an engine's arrays.

The arrays are 2-D scalar views, (rows, width), of any float type; a field with one row is shared by all worlds.
Results are float32 in Warp's own types, whose quaternions are xyzw. Ball joints are not supported.
"""

from typing import Any

import mujoco

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import wp

wp.set_module_options({"enable_backward": False})

RIGID = -1
FREE = int(mujoco.mjtJoint.mjJNT_FREE)
SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)
HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)


@wp.struct
class Link:
    """One step down a chain: a body's offset from its parent, then one joint."""

    body: int  # -1 for a body's second and later joints, which add no offset
    kind: int
    qpos_address: int
    dof_address: int
    anchor: wp.vec3
    axis: wp.vec3
    reference: float


def chain(model: mujoco.MjModel, body: int, device: str) -> wp.array:
    """The links from the world down to `body`."""
    links: list[Link] = []
    while body:
        if model.body_mocapid[body] >= 0:
            raise ConfigError(
                f"The chain starts at the mocap body {model.body(body).name!r}. Root it in the world."
            )
        first = model.body_jntadr[body]
        own = [_joint_link(model, joint) for joint in range(first, first + model.body_jntnum[body])]
        if not own:
            own = [Link()]
            own[0].kind = RIGID
        own[0].body = body
        links = own + links
        body = int(model.body_parentid[body])
    return wp.array(links, dtype=Link, device=device)


def _joint_link(model: mujoco.MjModel, joint: int) -> Link:
    link = Link()
    link.body, link.kind = -1, int(model.jnt_type[joint])
    if link.kind not in (FREE, SLIDE, HINGE):
        raise ConfigError(
            f"The chain holds the ball joint {model.joint(joint).name!r}. Use three hinges instead."
        )
    link.qpos_address, link.dof_address = (
        int(model.jnt_qposadr[joint]),
        int(model.jnt_dofadr[joint]),
    )
    link.anchor, link.axis = wp.vec3(*model.jnt_pos[joint]), wp.vec3(*model.jnt_axis[joint])
    link.reference = float(model.qpos0[link.qpos_address])
    return link


@wp.func
def read_vector(field: wp.array2d[Any], world: int, start: int) -> wp.vec3:
    row = world % field.shape[0]
    return wp.vec3(
        float(field[row, start]), float(field[row, start + 1]), float(field[row, start + 2])
    )


@wp.func
def read_rotation(field: wp.array2d[Any], world: int, start: int) -> wp.quat:
    """The wxyz quaternion that begins at column `start`."""
    xyz = read_vector(field, world, start + 1)
    return wp.normalize(
        wp.quat(xyz[0], xyz[1], xyz[2], float(field[world % field.shape[0], start]))
    )


@wp.func
def read_pose(
    positions: wp.array2d[Any], rotations: wp.array2d[Any], world: int, index: int
) -> wp.transform:
    """Entry `index` of a pair of fields such as `body_pos` and `body_quat`."""
    return wp.transform(
        read_vector(positions, world, 3 * index), read_rotation(rotations, world, 4 * index)
    )


@wp.func
def follow_link(
    frame: wp.transform,
    link: Link,
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    world: int,
) -> wp.transform:
    """The world frame after `link`, given the frame before it."""
    if link.kind == FREE:
        start = link.qpos_address
        return wp.transform(read_vector(qpos, world, start), read_rotation(qpos, world, start + 3))
    after = frame
    if link.body >= 0:
        after = frame * read_pose(body_pos, body_quat, world, link.body)
    if link.kind == RIGID:
        return after
    travel = float(qpos[world, link.qpos_address]) - link.reference
    if link.kind == SLIDE:
        return after * wp.transform(link.axis * travel, wp.quat_identity())
    turn = wp.quat_from_axis_angle(link.axis, travel)
    return after * wp.transform(link.anchor - wp.quat_rotate(turn, link.anchor), turn)


@wp.func
def jacobian_column(frame: wp.transform, link: Link, point: wp.vec3):  # type: ignore[no-untyped-def]
    """Linear velocity at `point`, and angular velocity, per unit speed of a hinge or slide. `frame` is after `link`."""
    axis = wp.transform_vector(frame, link.axis)
    if link.kind == SLIDE:
        return axis, wp.vec3()
    return wp.cross(axis, point - wp.transform_point(frame, link.anchor)), axis


@wp.func
def chain_motion(  # type: ignore[no-untyped-def]
    links: wp.array[Link],
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    world: int,
):
    """The last body's frame, the linear velocity of its origin, and its angular velocity, all in the world frame."""
    frame = wp.transform_identity()
    linear = (
        wp.vec3()
    )  # Summed at the world's origin, since the body's own is not known until the end.
    angular = wp.vec3()
    for index in range(links.shape[0]):
        link = links[index]
        frame = follow_link(frame, link, body_pos, body_quat, qpos, world)
        if link.kind == FREE:
            angular = wp.transform_vector(frame, read_vector(qvel, world, link.dof_address + 3))
            linear = read_vector(qvel, world, link.dof_address) - wp.cross(
                angular, wp.transform_get_translation(frame)
            )
        elif link.kind != RIGID:
            along, about = jacobian_column(frame, link, wp.vec3())
            speed = float(qvel[world, link.dof_address])
            linear += along * speed
            angular += about * speed
    return frame, linear + wp.cross(angular, wp.transform_get_translation(frame)), angular
