"""Joint positions that put a site at a pose, by damped least squares in one kernel launch.

Each iteration moves the joints by `J^T (J J^T + damping I)^-1 e`, where `J` is the site's Jacobian
and `e` its error in position and orientation.
"""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, compile_ahead, wp
from tenonlab.sim.backend import Backend
from tenonlab.sim.kinematics import RIGID, Link, chain, follow_link, jacobian_column, read_pose
from tenonlab.sim.linear_solve import solve_positive_definite

wp.set_module_options(KERNEL_OPTIONS)

_MAX_ITERATIONS = 40
_DAMPING = 1e-4
_TOLERANCE = 1e-6  # m or rad
_MAX_STEP = 0.4  # m or rad. The Jacobian holds only nearby, so a far target takes several steps.
_MAX_JOINT_STEP = 1.0  # rad or m, over all joints


@wp.func
def _pose_error(target: wp.transform, pose: wp.transform) -> wp.spatial_vector:
    """The translation, m, and the small rotation, rad, from `pose` to `target`, in world axes."""
    translation = wp.transform_get_translation(target) - wp.transform_get_translation(pose)
    turn = wp.transform_get_rotation(target) * wp.quat_inverse(wp.transform_get_rotation(pose))
    # The vector part is half of a small rotation. The sign takes the shorter way round.
    rotation = wp.vec3(turn[0], turn[1], turn[2]) * wp.where(turn[3] < 0.0, -2.0, 2.0)
    return wp.spatial_vector(translation, rotation)


@wp.func
def _is_blocked(position: float, step: float, limits: wp.vec2) -> bool:
    return (position <= limits[0] and step < 0.0) or (position >= limits[1] and step > 0.0)


@wp.kernel
def _reach(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    links: wp.array[Link],
    limits: wp.array[wp.vec2],
    site_offset: wp.transform,
    body_pos: wp.array2d[float],
    body_quat: wp.array2d[float],
    target_pos: wp.array2d[float],
    target_quat: wp.array2d[float],
    jacobian: wp.array2d[wp.spatial_vector],
    errors: wp.array[wp.spatial_vector],
    qpos: wp.array2d[float],
) -> None:
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    target = read_pose(target_pos, target_quat, world, 0)
    for iteration in range(_MAX_ITERATIONS + 1):
        # Where the site is.
        frame = wp.transform_identity()
        for index in range(links.shape[0]):
            frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
        site = frame * site_offset
        error = _pose_error(target, site)
        errors[world] = error

        # Its Jacobian, a column for each link, and J J^T + damping I.
        site_pos = wp.transform_get_translation(site)
        frame = wp.transform_identity()
        gram = wp.identity(6, dtype=float) * _DAMPING
        for index in range(links.shape[0]):
            frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
            if links[index].kind != RIGID:
                along, about = jacobian_column(frame, links[index], site_pos)
                jacobian[world, index] = wp.spatial_vector(along, about)
                gram += wp.outer(jacobian[world, index], jacobian[world, index])
        if wp.length(error) < _TOLERANCE or iteration == _MAX_ITERATIONS:
            break

        # A joint that would go on past its limit leaves its share to the others.
        clipped_error = error * wp.min(1.0, _MAX_STEP / wp.length(error))
        weights = solve_positive_definite(gram, clipped_error, 6)
        gram = wp.identity(6, dtype=float) * _DAMPING
        for index in range(links.shape[0]):
            if links[index].kind != RIGID:
                position = qpos[world, links[index].qpos_address]
                if _is_blocked(position, wp.dot(jacobian[world, index], weights), limits[index]):
                    jacobian[world, index] = wp.spatial_vector()
                gram += wp.outer(jacobian[world, index], jacobian[world, index])

        # The joints' step. Near a singularity, as on the way to a target out of reach, it would
        # fling the arm about unless the damping grew with the error.
        weights = solve_positive_definite(gram, clipped_error, 6)
        if wp.dot(weights, clipped_error) > _MAX_JOINT_STEP * _MAX_JOINT_STEP:
            gram += wp.identity(6, dtype=float) * wp.length_sq(clipped_error)
            weights = solve_positive_definite(gram, clipped_error, 6)
        for index in range(links.shape[0]):
            if links[index].kind != RIGID:
                address = links[index].qpos_address
                moved = qpos[world, address] + wp.dot(jacobian[world, index], weights)
                qpos[world, address] = wp.clamp(moved, limits[index][0], limits[index][1])


def compile_solver() -> None:
    """Have another core compile the solver's kernel for the CPU."""
    compile_ahead(_reach)


class Request(NamedTuple):
    """The Warp arrays that a solver reads at each launch."""

    qpos: wp.array
    """(N, nq). It starts from these, and writes its result to them."""
    pos: wp.array
    """(N, 3) the site's targets in the world frame, m."""
    quat: wp.array
    """(N, 4) wxyz."""
    mask: wp.array
    """(N,) booleans: the rows to move."""


class Solver:
    """Brings a site to a pose by the hinges and slides above it, within their limits.

    Args:
        model: The compiled scene.
        site: The site's name in it, such as `robot/fingertip`.
        request: What to solve.
        device: Warp's name for the device of those arrays.
        margin: What each joint keeps from its limits, in rad or m, if its range is wide enough.

    Attributes:
        launch: Call it to solve.
        joints: The model's ids of the chain's joints, from the base on.
        error: (N,) the six m and rad that were then left to go, in the world's axes.
        jacobian: (N, links) the site's velocity there for each link. A weld's is zero.
    """

    def __init__(
        self, model: mujoco.MjModel, site: str, request: Request, device: str, margin: float = 0.0
    ) -> None:
        model_site = model.site(site)
        links = chain(model, int(model_site.bodyid[0]), device)
        w, x, y, z = model_site.quat
        site_offset = wp.transform(wp.vec3(*model_site.pos), wp.quat(x, y, z, w))

        described = links.numpy()
        joint_of_link = model.dof_jntid[described["dof_address"]]
        self.joints: list[int] = joint_of_link[described["kind"] != RIGID].tolist()
        limits = np.array([_limits(model, joint, margin) for joint in joint_of_link])

        count = len(request.mask)
        self.error = wp.zeros(count, dtype=wp.spatial_vector, device=device)
        self.jacobian = wp.zeros((count, len(links)), dtype=wp.spatial_vector, device=device)
        arguments = [
            request.mask,
            links,
            wp.array(limits, dtype=wp.vec2, device=device),
            site_offset,
            wp.array(model.body_pos.reshape(1, -1), dtype=float, device=device),
            wp.array(model.body_quat.reshape(1, -1), dtype=float, device=device),
            request.pos,
            request.quat,
            self.jacobian,
            self.error,
            request.qpos,
        ]
        self.launch = Launch(_reach, count, arguments, device)


class InverseKinematics:
    """A `Solver` on `sim.qpos`. It does not tell when a target is out of reach: `Reach` does."""

    def __init__(self, sim: Backend, site: str) -> None:
        self._mask = torch.zeros(sim.num_envs, dtype=torch.bool, device=sim.device)
        self._target_pos = torch.zeros(sim.num_envs, 3, device=sim.device)
        self._target_quat = torch.zeros(sim.num_envs, 4, device=sim.device)
        tensors = (sim.qpos, self._target_pos, self._target_quat, self._mask)
        request = Request(*map(wp.from_torch, tensors))
        self._launch = Solver(sim.model, site, request, str(sim.device)).launch

    def __call__(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        """Move the joints. The poses of the bodies follow at the next step or forward pass.

        Args:
            pos: (N, 3) the site's target position in the world frame, m.
            quat: (N, 4) its target orientation in the world frame, wxyz.
            mask: (N,) booleans, the envs to move.
        """
        self._mask.copy_(mask)
        self._target_pos.copy_(pos)
        self._target_quat.copy_(quat)
        self._launch()


def _limits(model: mujoco.MjModel, joint: int, margin: float) -> tuple[float, float]:
    if not model.jnt_limited[joint]:
        return -np.inf, np.inf
    low, high = model.jnt_range[joint]
    margin = min(margin, (high - low) / 20)
    return low + margin, high - margin
