"""The poses and velocities of bodies and sites, from the engine's state.

After a step, MuJoCo's own are a substep old. It can renew them only together with the next
substep's contacts and mass matrix, which a batch then throws away: a tenth of a walker's step.
"""

# mypy: disable-error-code="no-untyped-def, attr-defined"

from collections.abc import Mapping

import mujoco
import numpy as np

from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, wp
from tenonlab.sim.substep_hook import Engine

wp.set_module_options(KERNEL_OPTIONS)

POSE_FIELDS = ("xpos", "xquat", "xmat", "cvel", "subtree_com", "site_xpos", "site_xmat")

_FREE = int(mujoco.mjtJoint.mjJNT_FREE)
_BALL = int(mujoco.mjtJoint.mjJNT_BALL)
_SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)
_LEAST_MASS = mujoco.mjMINVAL  # kg
_ENVS_PER_THREAD = 128  # Fewer are done before a thread has woken.


@wp.struct
class _Tree:
    """The fields of `mjModel` that all envs share."""

    body_parentid: wp.array[int]
    body_rootid: wp.array[int]
    body_mocapid: wp.array[int]
    body_jntadr: wp.array[int]
    body_jntnum: wp.array[int]
    jnt_type: wp.array[int]
    jnt_qposadr: wp.array[int]
    jnt_dofadr: wp.array[int]
    site_bodyid: wp.array[int]


@wp.struct
class _Inputs:
    """Fields of `mjModel` and `mjData`, as `Engine.array` gives them."""

    body_pos: wp.array2d[wp.float64]
    body_quat: wp.array2d[wp.float64]
    body_ipos: wp.array2d[wp.float64]
    body_mass: wp.array2d[wp.float64]
    jnt_pos: wp.array2d[wp.float64]
    jnt_axis: wp.array2d[wp.float64]
    site_pos: wp.array2d[wp.float64]
    site_quat: wp.array2d[wp.float64]
    qpos0: wp.array2d[wp.float64]
    qpos: wp.array2d[wp.float64]
    qvel: wp.array2d[wp.float64]
    mocap_pos: wp.array2d[wp.float64]
    mocap_quat: wp.array2d[wp.float64]


@wp.struct
class _Outputs:
    """The `POSE_FIELDS` of the backend."""

    xpos: wp.array2d[wp.vec3]
    xquat: wp.array2d[wp.vec4]
    xmat: wp.array2d[wp.mat33]
    cvel: wp.array2d[wp.spatial_vector]
    subtree_com: wp.array2d[wp.vec3]
    site_xpos: wp.array2d[wp.vec3]
    site_xmat: wp.array2d[wp.mat33]


@wp.struct
class _Body:
    """In the world frame."""

    pos: wp.vec3d
    quat: wp.quatd
    angular: wp.vec3d
    linear: wp.vec3d  # of the body's point that is at the world's origin
    centre: wp.vec3d  # of its own mass at first, and then of its subtree's
    mass: wp.float64  # of its subtree
    moment: wp.vec3d  # that mass times its centre


@wp.func
def _number(field: wp.array2d[wp.float64], env: int, column: int) -> wp.float64:
    return field[wp.min(env, field.shape[0] - 1), column]


@wp.func
def _vector(field: wp.array2d[wp.float64], env: int, start: int) -> wp.vec3d:
    row = wp.min(env, field.shape[0] - 1)
    return wp.vec3d(field[row, start], field[row, start + 1], field[row, start + 2])


@wp.func
def _rotation(field: wp.array2d[wp.float64], env: int, start: int) -> wp.quatd:
    """From wxyz. Like the engine, it takes zeros for no rotation."""
    quat = wp.quatd(_vector(field, env, start + 1), _number(field, env, start))
    length = wp.length(quat)
    return wp.where(length == wp.float64(0.0), wp.quat_identity(wp.float64), quat / length)


@wp.func
def _past_joint(before: _Body, tree: _Tree, inputs: _Inputs, env: int, joint: int) -> _Body:
    """The body, once one more of its joints has moved it."""
    body = before
    kind = tree.jnt_type[joint]
    address = tree.jnt_qposadr[joint]
    dof = tree.jnt_dofadr[joint]
    if kind == _FREE:
        body.pos = _vector(inputs.qpos, env, address)
        body.quat = _rotation(inputs.qpos, env, address + 3)
        body.angular = wp.quat_rotate(body.quat, _vector(inputs.qvel, env, dof + 3))
        body.linear = _vector(inputs.qvel, env, dof) + wp.cross(body.pos, body.angular)
        return body

    axis = _vector(inputs.jnt_axis, env, 3 * joint)
    travel = inputs.qpos[env, address] - _number(inputs.qpos0, env, address)
    if kind == _SLIDE:
        along = wp.quat_rotate(body.quat, axis)
        body.pos += along * travel
        body.linear += along * inputs.qvel[env, dof]
        return body

    if kind == _BALL:
        turn = _rotation(inputs.qpos, env, address)
        own_rate = _vector(inputs.qvel, env, dof)
    else:
        turn = wp.quat_from_axis_angle(axis, travel)
        own_rate = axis * inputs.qvel[env, dof]
    own_anchor = _vector(inputs.jnt_pos, env, 3 * joint)
    anchor = body.pos + wp.quat_rotate(body.quat, own_anchor)
    body.quat = body.quat * turn
    body.pos = anchor - wp.quat_rotate(body.quat, own_anchor)
    rate = wp.quat_rotate(body.quat, own_rate)
    body.angular += rate
    body.linear += wp.cross(anchor, rate)
    return body


@wp.func
def _child_of(parent: _Body, tree: _Tree, inputs: _Inputs, env: int, index: int) -> _Body:
    mocap = tree.body_mocapid[index]
    if mocap < 0:
        offset = _vector(inputs.body_pos, env, 3 * index)
        turn = _rotation(inputs.body_quat, env, 4 * index)
    else:
        offset = _vector(inputs.mocap_pos, env, 3 * mocap)
        turn = _rotation(inputs.mocap_quat, env, 4 * mocap)
    body = parent
    body.pos += wp.quat_rotate(body.quat, offset)
    body.quat = body.quat * turn
    for joint in range(tree.body_jntnum[index]):
        body = _past_joint(body, tree, inputs, env, tree.body_jntadr[index] + joint)
    body.centre = body.pos + wp.quat_rotate(body.quat, _vector(inputs.body_ipos, env, 3 * index))
    body.mass = _number(inputs.body_mass, env, index)
    body.moment = body.centre * body.mass
    return body


@wp.kernel
def _locate(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    tree: _Tree,
    inputs: _Inputs,
    scratch: wp.array2d[_Body],
    out: _Outputs,
):
    env = first + stride * wp.tid()
    if not mask[env]:
        return
    bodies = scratch[first]
    count = bodies.shape[0]
    world = _Body()
    world.quat = wp.quat_identity(wp.float64)
    bodies[0] = world
    for index in range(1, count):  # A parent comes before its children.
        bodies[index] = _child_of(bodies[tree.body_parentid[index]], tree, inputs, env, index)

    for index in range(count - 1, -1, -1):
        body = bodies[index]
        if body.mass >= wp.float64(_LEAST_MASS):
            bodies[index].centre = body.moment / body.mass
        if index > 0:
            parent = tree.body_parentid[index]
            bodies[parent].mass = bodies[parent].mass + body.mass
            bodies[parent].moment = bodies[parent].moment + body.moment

    for index in range(count):
        body = bodies[index]
        quat = wp.quat(body.quat)
        linear = body.linear + wp.cross(body.angular, bodies[tree.body_rootid[index]].centre)
        out.xpos[env, index] = wp.vec3(body.pos)
        out.xquat[env, index] = wp.vec4(quat[3], quat[0], quat[1], quat[2])
        out.xmat[env, index] = wp.mat33(wp.quat_to_matrix(body.quat))
        out.cvel[env, index] = wp.spatial_vector(wp.vec3(body.angular), wp.vec3(linear))
        out.subtree_com[env, index] = wp.vec3(body.centre)

    for site in range(tree.site_bodyid.shape[0]):
        body = bodies[tree.site_bodyid[site]]
        offset = wp.quat_rotate(body.quat, _vector(inputs.site_pos, env, 3 * site))
        turn = body.quat * _rotation(inputs.site_quat, env, 4 * site)
        out.site_xpos[env, site] = wp.vec3(body.pos + offset)
        out.site_xmat[env, site] = wp.mat33(wp.quat_to_matrix(turn))


def has_only_force_sensors(model: mujoco.MjModel) -> bool:
    """Whether no sensor needs the engine to renew positions and velocities after a step."""
    return bool((model.sensor_needstage == mujoco.mjtStage.mjSTAGE_ACC).all())


class Poses:
    """Writes the `POSE_FIELDS` of an engine's envs to `outputs`, in float32."""

    def __init__(self, engine: Engine, outputs: Mapping[str, np.ndarray], threads: int) -> None:
        envs = len(engine.envs)
        tree = _Tree()
        for name in _Tree.vars:
            setattr(tree, name, wp.array(getattr(engine.model, name), dtype=int, device="cpu"))
        inputs = _Inputs()
        for name in _Inputs.vars:
            setattr(inputs, name, engine.array(name))
        out = _Outputs()
        for name, field in _Outputs.vars.items():
            values = outputs[name]
            view = wp.array(
                ptr=values.ctypes.data, dtype=field.type.dtype, shape=values.shape[:2], device="cpu"
            )
            setattr(out, name, view)

        mask = wp.zeros(envs, dtype=wp.bool, device="cpu")
        self._mask = mask.numpy()
        threads = max(1, min(threads, envs // _ENVS_PER_THREAD))
        scratch = wp.empty((threads, engine.model.nbody), dtype=_Body, device="cpu")
        args = [mask, tree, inputs, scratch, out]
        self._on_one_thread = Launch(_locate, envs, args)
        self._on_all_threads = Launch(_locate, envs, args, threads=threads)

    def update(self, ids: slice | np.ndarray) -> None:
        self._mask[:] = False
        self._mask[ids] = True
        if np.count_nonzero(self._mask) > _ENVS_PER_THREAD:
            self._on_all_threads()
        else:
            self._on_one_thread()
