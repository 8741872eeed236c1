"""Where one part is as seen from the other, and how it moves within a substep."""

from tenonlab.base.kernels import wp


@wp.struct
class Motion:
    """A frame seen from a reference frame, with its velocity times the time step."""

    rotation: wp.mat33
    position: wp.vec3  # m
    shift: wp.vec3  # m that the point at the reference frame's origin travels
    turn: wp.vec3  # rad


@wp.func
def travel(motion: Motion, point: wp.vec3) -> wp.vec3:
    """How far the moving frame takes `point` in a substep. Both are in the reference frame."""
    return motion.shift + wp.cross(motion.turn, point)


@wp.func
def carried(before: Motion, now: Motion, point: wp.vec3) -> wp.vec3:
    """Where the moving frame has taken what was at `point`."""
    local = (point - before.position) * before.rotation
    return now.rotation * local + now.position


@wp.func
def reversed_motion(motion: Motion, mount: wp.transform) -> Motion:
    """The reference frame, seen from a frame that is mounted on the moving one."""
    origin = motion.rotation * wp.transform_get_translation(mount) + motion.position
    mount_rotation = wp.quat_to_matrix(wp.transform_get_rotation(mount))
    back = Motion()
    back.rotation = wp.transpose(motion.rotation * mount_rotation)
    back.position = -(back.rotation * origin)
    back.shift = -(back.rotation * travel(motion, origin))
    back.turn = -(back.rotation * motion.turn)
    return back
