"""Differential inverse kinematics by damped least squares, for all envs in one launch.

    Δq = Jᵀ (J Jᵀ + λ² I)⁻¹ e

J is the Jacobian of a frame by the chosen joints, and e the twist that the frame is to make.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, wp
from tenonlab.sim.backend import Backend
from tenonlab.sim.kinematics import HINGE, SLIDE, Link, chain, follow_link, jacobian_column, tree
from tenonlab.sim.linear_solve import solve_positive_definite

wp.set_module_options(KERNEL_OPTIONS)

_NOT_CHOSEN = -1


class DampedLeastSquares:
    """Finds the joint steps that move a point of a body.

    Args:
        sim: The simulation, whose present `qpos` each call reads.
        body: The model's id of the body.
        joints: The model's ids of the joints to use. Each must move that body.
        rows: 3 to move the point alone, or 6 to turn the body too.
        damping: λ. More keeps the steps small near a singularity, and makes them less exact.
    """

    def __init__(
        self, sim: Backend, body: int, joints: list[int], rows: int, damping: float
    ) -> None:
        device = str(sim.device)
        self._points = torch.zeros(sim.num_envs, 3, device=sim.device)
        self._twists = torch.zeros(sim.num_envs, rows, device=sim.device)
        self._steps = torch.zeros(sim.num_envs, len(joints), device=sim.device)
        jacobians = torch.zeros(sim.num_envs, len(joints), 6, device=sim.device)
        placements = [sim.model_default(name).reshape(1, -1) for name in ("body_pos", "body_quat")]
        args = [
            chain(sim.model, body, device),
            wp.array(_columns(sim, body, joints), dtype=int, device=device),
            *map(wp.from_torch, (*placements, sim.qpos)),
            wp.from_torch(self._points, dtype=wp.vec3),
            wp.from_torch(self._twists),
            damping,
            wp.from_torch(jacobians, dtype=wp.spatial_vector),
            wp.from_torch(self._steps),
        ]
        self._launch = Launch(_solve, sim.num_envs, args, device)

    def __call__(self, points: Tensor, twists: Tensor) -> Tensor:
        """The joint steps, (N, joints) in rad or m. The next call overwrites them.

        Args:
            points: (N, 3) where the point is, in the world frame, m.
            twists: (N, rows) its shift in m, and then a rotation vector in rad, in the world frame.
        """
        self._points.copy_(points)
        self._twists.copy_(twists)
        self._launch()
        return self._steps


def _columns(sim: Backend, body: int, joints: list[int]) -> list[int]:
    """For each link of the body's chain, its place among `joints`."""
    links, _, _ = tree(sim.model, [body])
    dofs = [link.dof_address if link.kind in (HINGE, SLIDE) else None for link in links]
    columns = [_NOT_CHOSEN] * len(links)
    for column, joint in enumerate(joints):
        dof = int(sim.model.jnt_dofadr[joint])
        if dof not in dofs:
            raise ConfigError(
                f"{sim.model.joint(joint).name} does not move {sim.model.body(body).name}. "
                "Leave it out of joint_names."
            )
        columns[dofs.index(dof)] = column
    return columns


@wp.kernel
def _solve(
    first: int,
    stride: int,
    links: wp.array[Link],
    columns: wp.array[int],
    body_pos: wp.array2d[float],
    body_quat: wp.array2d[float],
    qpos: wp.array2d[float],
    points: wp.array[wp.vec3],
    twists: wp.array2d[float],
    damping: float,
    jacobians: wp.array2d[wp.spatial_vector],
    steps: wp.array2d[float],
) -> None:
    world = first + stride * wp.tid()
    frame = wp.transform_identity()
    gram = damping * damping * wp.identity(6, dtype=float)
    for index in range(links.shape[0]):
        frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
        if columns[index] != _NOT_CHOSEN:
            linear, angular = jacobian_column(frame, links[index], points[world])
            column = wp.spatial_vector(linear, angular)
            jacobians[world, columns[index]] = column
            gram += wp.outer(column, column)

    twist = wp.spatial_vector()
    for row in range(twists.shape[1]):
        twist[row] = twists[world, row]
    weights = solve_positive_definite(gram, twist, twists.shape[1])
    for joint in range(steps.shape[1]):
        steps[world, joint] = wp.dot(jacobians[world, joint], weights)
