"""Joint positions that put a site at a pose, by damped least squares in one kernel launch.

Each iteration moves the joints by `J^T (J J^T + damping I)^-1 e`, where `J` is the site's Jacobian
and `e` its error in position and orientation.
"""

import torch
from torch import Tensor

from tenonlab.base.kernels import Launch, wp
from tenonlab.sim.backend import Backend
from tenonlab.sim.kinematics import RIGID, Link, chain, follow_link, jacobian_column, read_pose

wp.set_module_options({"enable_backward": False})

_MAX_ITERATIONS = 40
_DAMPING = 1e-4
_TOLERANCE = 1e-6  # m or rad
_MAX_STEP = 0.4  # m or rad. The Jacobian holds only nearby, so a far target takes several steps.


@wp.func
def _solve(matrix: wp.spatial_matrix, vector: wp.spatial_vector) -> wp.spatial_vector:
    """Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting."""
    rows = matrix * 1.0  # Multiplying makes a copy.
    result = vector * 1.0
    size = 6  # Not a constant, or the compiler would unroll all three loops.
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = rows[row, pivot] / rows[pivot, pivot]
                result[row] = result[row] - factor * result[pivot]
                for column in range(size):
                    rows[row, column] = rows[row, column] - factor * rows[pivot, column]
    return wp.cw_div(result, wp.get_diag(rows))


@wp.func
def _pose_error(target: wp.transform, pose: wp.transform) -> wp.spatial_vector:
    """The translation, m, and the small rotation, rad, from `pose` to `target`, in world axes."""
    translation = wp.transform_get_translation(target) - wp.transform_get_translation(pose)
    turn = wp.transform_get_rotation(target) * wp.quat_inverse(wp.transform_get_rotation(pose))
    # The vector part is half of a small rotation. The sign takes the shorter way round.
    rotation = wp.vec3(turn[0], turn[1], turn[2]) * wp.where(turn[3] < 0.0, -2.0, 2.0)
    return wp.spatial_vector(translation, rotation)


@wp.kernel
def _reach(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    links: wp.array[Link],
    site_offset: wp.transform,
    body_pos: wp.array2d[float],
    body_quat: wp.array2d[float],
    target_pos: wp.array2d[float],
    target_quat: wp.array2d[float],
    jacobian: wp.array2d[wp.spatial_vector],
    qpos: wp.array2d[float],
) -> None:
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    target = read_pose(target_pos, target_quat, world, 0)
    for _iteration in range(_MAX_ITERATIONS):
        # Where the site is.
        frame = wp.transform_identity()
        for index in range(links.shape[0]):
            frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
        site = frame * site_offset
        error = _pose_error(target, site)
        if wp.length(error) < _TOLERANCE:
            break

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

        # The joints' step.
        clipped_error = error * wp.min(1.0, _MAX_STEP / wp.length(error))
        weights = _solve(gram, clipped_error)
        for index in range(links.shape[0]):
            if links[index].kind != RIGID:
                address = links[index].qpos_address
                joint_step = wp.dot(jacobian[world, index], weights)
                qpos[world, address] = qpos[world, address] + joint_step


class InverseKinematics:
    """Moves the joints of a chain of hinges and slides so that a site reaches a pose.

    It starts from `sim.qpos`, and writes its result there. It knows no joint limits, and does not
    tell when a target is out of reach.

    Args:
        sim: The simulation.
        site: The site's name in the model, such as `robot/fingertip`.
    """

    def __init__(self, sim: Backend, site: str) -> None:
        device = str(sim.device)
        model_site = sim.model.site(site)
        links = chain(sim.model, int(model_site.bodyid[0]), device)
        w, x, y, z = model_site.quat
        site_offset = wp.transform(wp.vec3(*model_site.pos), wp.quat(x, y, z, w))

        self._mask = torch.zeros(sim.num_envs, dtype=torch.bool, device=sim.device)
        self._target_pos = torch.zeros(sim.num_envs, 3, device=sim.device)
        self._target_quat = torch.zeros(sim.num_envs, 4, device=sim.device)
        jacobian = wp.zeros((sim.num_envs, len(links)), dtype=wp.spatial_vector, device=device)
        arguments = [
            wp.from_torch(self._mask),
            links,
            site_offset,
            wp.from_torch(sim.model_default("body_pos").view(1, -1)),
            wp.from_torch(sim.model_default("body_quat").view(1, -1)),
            wp.from_torch(self._target_pos),
            wp.from_torch(self._target_quat),
            jacobian,
            wp.from_torch(sim.qpos),
        ]
        self._launch = Launch(_reach, sim.num_envs, arguments, device)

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
