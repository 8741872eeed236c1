"""Joint positions that put a site at a pose: damped least squares, in one kernel launch and with no stepping."""

import torch
from torch import Tensor

from tenonlab.base.kernels import Launch, wp
from tenonlab.sim.backend import Backend
from tenonlab.sim.kinematics import RIGID, Link, chain, follow_link, jacobian_column, read_pose

wp.set_module_options({"enable_backward": False})

_MOST_ITERATIONS = 40
_DAMPING = 1e-4
_CLOSE_ENOUGH = 1e-6  # m or rad
_LONGEST_STRIDE = (
    0.4  # m or rad, so that a far target is approached along the linear model's own path
)


@wp.func
def _solve(matrix: wp.spatial_matrix, vector: wp.spatial_vector) -> wp.spatial_vector:
    """Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting."""
    rows, result = matrix * 1.0, vector * 1.0  # Copies.
    size = 6  # Not a constant, or the compiler would unroll all three loops.
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = rows[row, pivot] / rows[pivot, pivot]
                result[row] = result[row] - factor * result[pivot]
                for column in range(size):
                    rows[row, column] = rows[row, column] - factor * rows[pivot, column]
    return wp.cw_div(result, wp.get_diag(rows))


@wp.kernel
def _reach(  # type: ignore[no-untyped-def]
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    links: wp.array[Link],
    site: wp.transform,
    body_pos: wp.array2d[float],
    body_quat: wp.array2d[float],
    target_pos: wp.array2d[float],
    target_quat: wp.array2d[float],
    columns: wp.array2d[wp.spatial_vector],
    qpos: wp.array2d[float],
):
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    target = read_pose(target_pos, target_quat, world, 0)
    for _iteration in range(_MOST_ITERATIONS):
        frame = wp.transform_identity()
        for index in range(links.shape[0]):
            frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
        tip = frame * site
        point = wp.transform_get_translation(tip)
        turn = wp.transform_get_rotation(target) * wp.quat_inverse(wp.transform_get_rotation(tip))
        angle = wp.vec3(turn[0], turn[1], turn[2]) * wp.where(turn[3] < 0.0, -2.0, 2.0)
        error = wp.spatial_vector(wp.transform_get_translation(target) - point, angle)
        if wp.length(error) < _CLOSE_ENOUGH:
            break

        frame = wp.transform_identity()
        gram = wp.identity(6, dtype=float) * _DAMPING
        for index in range(links.shape[0]):
            frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
            if links[index].kind != RIGID:
                along, about = jacobian_column(frame, links[index], point)
                columns[world, index] = wp.spatial_vector(along, about)
                gram += wp.outer(columns[world, index], columns[world, index])
        wrench = _solve(gram, error * wp.min(1.0, _LONGEST_STRIDE / wp.length(error)))
        for index in range(links.shape[0]):
            if links[index].kind != RIGID:
                address = links[index].qpos_address
                qpos[world, address] = qpos[world, address] + wp.dot(columns[world, index], wrench)


class InverseKinematics:
    """For a site at the end of a chain of hinges and slides. It starts from `sim.qpos`, and writes to it."""

    def __init__(self, sim: Backend, site: str) -> None:
        model, device, envs = sim.model, str(sim.device), sim.num_envs
        found = model.site(site)
        links = chain(model, int(found.bodyid[0]), device)
        self._mask = torch.zeros(envs, dtype=torch.bool, device=sim.device)
        self._pos, self._quat = (
            torch.zeros(envs, 3, device=sim.device),
            torch.zeros(envs, 4, device=sim.device),
        )
        offsets = [sim.model_default(name).view(1, -1) for name in ("body_pos", "body_quat")]
        arguments = [
            wp.from_torch(self._mask),
            links,
            wp.transform(wp.vec3(*found.pos), wp.quat(*found.quat[[1, 2, 3, 0]])),
            *map(wp.from_torch, (*offsets, self._pos, self._quat)),
            wp.zeros((envs, len(links)), dtype=wp.spatial_vector, device=device),
            wp.from_torch(sim.qpos),
        ]
        self._launch = Launch(_reach, envs, arguments, device)

    def __call__(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        self._mask.copy_(mask)
        self._pos.copy_(pos)
        self._quat.copy_(quat)
        self._launch()
