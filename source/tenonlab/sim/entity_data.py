"""An entity's state, under Isaac Lab's names."""

from typing import NamedTuple

import mujoco
import torch
from torch import Tensor

from tenonlab.base.state import State
from tenonlab.math.masks import as_index
from tenonlab.math.rotation import to_local, to_world
from tenonlab.sim.backend import Backend
from tenonlab.sim.cfg import EntityCfg
from tenonlab.sim.default_state import DEFAULT_STATE, root_body


class FreeJoint(NamedTuple):
    """Live views of the state of a floating root."""

    qpos: Tensor
    """(N, 7) the position, m, and the wxyz quaternion, in the world frame."""
    qvel: Tensor
    """(N, 6) the linear velocity in the world frame, m/s, and the angular in the root's, rad/s."""


class EntityData:
    """What terms read of an entity, as `entity.data`.

    A name that ends in `_w` is in the world frame, and one in `_b` in the frame of the root body.
    N is the number of envs. Joints, bodies and sites are in the order of the entity's `names`.
    Quaternions are wxyz. Joint units are given for a hinge: a slide has m for rad, and N for N m.

    Only the joint targets and gains may be written to. The rest may be views of the simulation,
    so clone what you keep, and move the entity with its `write_*` methods.
    """

    def __init__(
        self, sim: Backend, cfg: EntityCfg, ids: dict[str, list[int]], state: State
    ) -> None:
        model = sim.model
        joints = ids["joint"]
        self._sim = sim
        self._root = root_body(model, ids["body"])
        self._root_column = ids["body"].index(self._root)
        self._tree_roots = torch.tensor(model.body_rootid[ids["body"]].tolist(), device=sim.device)

        self.body_ids = as_index(ids["body"], sim.device)
        """The entity's columns of the backend's fields of bodies, such as `xpos`."""
        self.site_ids = as_index(ids["site"], sim.device)
        """Its columns of the fields of sites."""
        self.qpos_ids = as_index(model.jnt_qposadr[joints].tolist(), sim.device)
        """Its joints' columns of `qpos`."""
        self.dof_ids = as_index(model.jnt_dofadr[joints].tolist(), sim.device)
        """Its joints' columns of `qvel`, `qacc` and `qfrc_actuator`."""
        self.free_joint = _free_joint_of(sim, self._root)
        """Live views of a floating root's `qpos` and `qvel`. None if it is fixed in place."""

        default_qpos = model.key(DEFAULT_STATE).qpos
        root_pose = [*model.body_pos[self._root], *model.body_quat[self._root]]
        if self.free_joint is not None:
            start = model.jnt_qposadr[model.body_jntadr[self._root]]
            root_pose = default_qpos[start : start + 7].tolist()
        self.default_root_pos = _for_every_env(sim, root_pose[:3])
        """(N, 3) the root's position after a reset, in the world frame, m."""
        self.default_root_quat = _for_every_env(sim, root_pose[3:])
        """(N, 4) the root's orientation after a reset, in the world frame."""
        default_joint_pos = default_qpos[model.jnt_qposadr[joints]].tolist()
        self.default_joint_pos = _for_every_env(sim, default_joint_pos)
        """(N, joints) the joint positions after a reset, rad."""

        limits, soft_limits = _joint_limits(sim, joints, cfg.soft_joint_pos_limit_factor)
        self.joint_pos_limits = _for_every_env(sim, limits)
        """(N, joints, 2) the lower and upper limits, rad. Infinite for a joint that has none."""
        self.soft_joint_pos_limits = _for_every_env(sim, soft_limits)
        """(N, joints, 2) those scaled about their middle by `soft_joint_pos_limit_factor`, rad."""

        self.joint_pos_target = state.zeros("joint_pos_target", len(joints))
        """(N, joints) the positions towards which the servos pull, rad."""
        self.joint_vel_target = state.zeros("joint_vel_target", len(joints))
        """(N, joints) the velocities towards which the servos damp, rad/s."""
        self.joint_effort_target = state.zeros("joint_effort_target", len(joints))
        """(N, joints) the feed-forward torques that the servos add, N m."""
        self.joint_stiffness = state.zeros("joint_stiffness", len(joints))
        """(N, joints) the servos' P gains, N m/rad. Call `Entity.write_gains` after a write."""
        self.joint_damping = state.zeros("joint_damping", len(joints))
        """(N, joints) the servos' D gains, N m s/rad. Call `Entity.write_gains` after a write."""

    # Joints.

    @property
    def joint_pos(self) -> Tensor:
        """(N, joints) positions, rad."""
        return self._sim.qpos[:, self.qpos_ids]

    @property
    def joint_vel(self) -> Tensor:
        """(N, joints) velocities, rad/s."""
        return self._sim.qvel[:, self.dof_ids]

    @property
    def joint_acc(self) -> Tensor:
        """(N, joints) accelerations in the last substep, rad/s^2."""
        return self._sim.qacc[:, self.dof_ids]

    @property
    def applied_torque(self) -> Tensor:
        """(N, joints) the actuators' torques in the last substep, within their limits, N m."""
        return self._sim.qfrc_actuator[:, self.dof_ids]

    @property
    def computed_torque(self) -> Tensor:
        """(N, joints) what the servos ask for in the present state, before any limit, N m."""
        spring = self.joint_stiffness * (self.joint_pos_target - self.joint_pos)
        damper = self.joint_damping * (self.joint_vel_target - self.joint_vel)
        return spring + damper + self.joint_effort_target

    # The root body.

    @property
    def root_pos_w(self) -> Tensor:
        """(N, 3) the root's origin in the world frame, m."""
        if self.free_joint is None:
            return self._sim.xpos[:, self._root]
        return self.free_joint.qpos[:, :3]

    @property
    def root_quat_w(self) -> Tensor:
        """(N, 4) the root's orientation in the world frame."""
        if self.free_joint is None:
            return self._sim.xquat[:, self._root]
        return self.free_joint.qpos[:, 3:]

    @property
    def root_mat_w(self) -> Tensor:
        """(N, 3, 3) a rotation matrix, whose columns are the root's axes in the world frame."""
        return self._sim.xmat[:, self._root]

    @property
    def root_lin_vel_w(self) -> Tensor:
        """(N, 3) the velocity of the root's origin (not its centre of mass), world frame, m/s."""
        if self.free_joint is None:
            return self.body_lin_vel_w[:, self._root_column]
        return self.free_joint.qvel[:, :3]

    @property
    def root_lin_vel_b(self) -> Tensor:
        """(N, 3) the velocity of the root's origin in the root's frame, m/s."""
        return to_local(self.root_mat_w, self.root_lin_vel_w)

    @property
    def root_ang_vel_w(self) -> Tensor:
        """(N, 3) the root's angular velocity in the world frame, rad/s."""
        return to_world(self.root_mat_w, self.root_ang_vel_b)

    @property
    def root_ang_vel_b(self) -> Tensor:
        """(N, 3) the root's angular velocity in its own frame, rad/s."""
        if self.free_joint is None:
            return to_local(self.root_mat_w, self.body_ang_vel_w[:, self._root_column])
        return self.free_joint.qvel[:, 3:]

    @property
    def projected_gravity_b(self) -> Tensor:
        """(N, 3) the world's -z as a unit vector in the root's frame: (0, 0, -1) when upright."""
        return -self.root_mat_w[:, 2]

    @property
    def heading_w(self) -> Tensor:
        """(N,) the angle about the world's z from its x axis to the root's, from -π to π rad."""
        return torch.atan2(self.root_mat_w[:, 1, 0], self.root_mat_w[:, 0, 0])

    # All bodies.

    @property
    def body_pos_w(self) -> Tensor:
        """(N, bodies, 3) the bodies' origins in the world frame, m."""
        return self._sim.xpos[:, self.body_ids]

    @property
    def body_quat_w(self) -> Tensor:
        """(N, bodies, 4) the bodies' orientations in the world frame."""
        return self._sim.xquat[:, self.body_ids]

    @property
    def body_ang_vel_w(self) -> Tensor:
        """(N, bodies, 3) the bodies' angular velocities in the world frame, rad/s."""
        return self._sim.cvel[:, self.body_ids, :3]

    @property
    def body_lin_vel_w(self) -> Tensor:
        """(N, bodies, 3) the velocities of the bodies' origins in the world frame, m/s."""
        # MuJoCo keeps a body's velocity at the centre of mass of its whole tree.
        velocity_at_centre = self._sim.cvel[:, self.body_ids, 3:]
        lever_arm = self.body_pos_w - self._sim.subtree_com[:, self._tree_roots]
        return velocity_at_centre + torch.linalg.cross(self.body_ang_vel_w, lever_arm)

    # Sites.

    @property
    def site_pos_w(self) -> Tensor:
        """(N, sites, 3) the sites' positions in the world frame, m."""
        return self._sim.site_xpos[:, self.site_ids]

    @property
    def site_mat_w(self) -> Tensor:
        """(N, sites, 3, 3) rotation matrices, whose columns are each site's axes in the world."""
        return self._sim.site_xmat[:, self.site_ids]


def _free_joint_of(sim: Backend, body: int) -> FreeJoint | None:
    model = sim.model
    joint = model.body_jntadr[body]
    if joint < 0 or model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_FREE:
        return None
    qpos = model.jnt_qposadr[joint]
    dof = model.jnt_dofadr[joint]
    return FreeJoint(sim.qpos[:, qpos : qpos + 7], sim.qvel[:, dof : dof + 6])


def _joint_limits(sim: Backend, joints: list[int], soft_factor: float) -> tuple[Tensor, Tensor]:
    """The hard and the soft limits, each (joints, 2)."""
    hard = sim.model_default("jnt_range")[joints]
    middle = hard.mean(-1, keepdim=True)
    soft = middle + (hard - middle) * soft_factor
    unlimited = torch.tensor(sim.model.jnt_limited[joints] == 0, device=sim.device).unsqueeze(-1)
    infinite = torch.tensor([-torch.inf, torch.inf], device=sim.device)
    return torch.where(unlimited, infinite, hard), torch.where(unlimited, infinite, soft)


def _for_every_env(sim: Backend, values: Tensor | list[float]) -> Tensor:
    row = torch.as_tensor(values, dtype=torch.float32, device=sim.device)
    return row.expand(sim.num_envs, *row.shape)
