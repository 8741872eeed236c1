"""An entity's state, under Isaac Lab's names: `_w` is the world frame and `_b` the root body's."""

import mujoco
import torch
from torch import Tensor

from tenonlab.base.names import spread
from tenonlab.base.state import State
from tenonlab.math.masks import as_index
from tenonlab.math.rotation import to_local, to_world
from tenonlab.sim.backend import Backend
from tenonlab.sim.cfg import EntityCfg


class EntityData:
    """Every tensor has the env as its first dimension. Properties may be views of the simulation: do not write to them.

    Linear velocities are those of a link's origin. The joint targets and gains are the entity's own, and writable.
    """

    def __init__(
        self,
        sim: Backend,
        cfg: EntityCfg,
        ids: dict[str, list[int]],
        joint_names: list[str],
        state: State,
    ) -> None:
        self._sim, model, joints = sim, sim.model, ids["joint"]
        self._root = ids["body"][0]
        self.body_ids, self.site_ids = (
            as_index(ids["body"], sim.device),
            as_index(ids["site"], sim.device),
        )
        self.qpos_ids = as_index(model.jnt_qposadr[joints].tolist(), sim.device)
        self.dof_ids = as_index(model.jnt_dofadr[joints].tolist(), sim.device)
        self._tree_roots = torch.tensor(model.body_rootid[ids["body"]].tolist(), device=sim.device)

        self.free_joint: tuple[Tensor, Tensor] | None = None
        first = model.body_jntadr[self._root]
        if first >= 0 and model.jnt_type[first] == mujoco.mjtJoint.mjJNT_FREE:
            qpos, dof = model.jnt_qposadr[first], model.jnt_dofadr[first]
            self.free_joint = sim.qpos[:, qpos : qpos + 7], sim.qvel[:, dof : dof + 6]

        def per_env(values: object) -> Tensor:
            one = torch.as_tensor(values, dtype=torch.float32, device=sim.device)
            return one.expand(sim.num_envs, *one.shape)

        self.default_root_pos = per_env(model.body_pos[self._root].tolist())
        self.default_root_quat = per_env(model.body_quat[self._root].tolist())
        self.default_joint_pos = per_env(spread(cfg.joint_pos, joint_names, "joint", 0.0))
        limits = sim.model_default("jnt_range")[joints]
        centre = limits.mean(-1, keepdim=True)
        unlimited = torch.tensor(model.jnt_limited[joints] == 0, device=sim.device).unsqueeze(-1)
        anywhere = torch.tensor([-torch.inf, torch.inf], device=sim.device)
        soft_limits = centre + (limits - centre) * cfg.soft_joint_pos_limit_factor
        self.joint_pos_limits = per_env(torch.where(unlimited, anywhere, limits))
        self.soft_joint_pos_limits = per_env(torch.where(unlimited, anywhere, soft_limits))

        self.joint_pos_target = state.zeros("joint_pos_target", len(joints))
        self.joint_vel_target = state.zeros("joint_vel_target", len(joints))
        self.joint_effort_target = state.zeros("joint_effort_target", len(joints))
        self.joint_stiffness = state.zeros("joint_stiffness", len(joints))
        self.joint_damping = state.zeros("joint_damping", len(joints))

    @property
    def joint_pos(self) -> Tensor:
        return self._sim.qpos[:, self.qpos_ids]

    @property
    def joint_vel(self) -> Tensor:
        return self._sim.qvel[:, self.dof_ids]

    @property
    def joint_acc(self) -> Tensor:
        return self._sim.qacc[:, self.dof_ids]

    @property
    def applied_torque(self) -> Tensor:
        return self._sim.qfrc_actuator[:, self.dof_ids]

    @property
    def root_pos_w(self) -> Tensor:
        return self.free_joint[0][:, :3] if self.free_joint else self._sim.xpos[:, self._root]

    @property
    def root_quat_w(self) -> Tensor:
        return self.free_joint[0][:, 3:] if self.free_joint else self._sim.xquat[:, self._root]

    @property
    def root_mat_w(self) -> Tensor:
        return self._sim.xmat[:, self._root]

    @property
    def root_lin_vel_w(self) -> Tensor:
        return self.free_joint[1][:, :3] if self.free_joint else self.body_lin_vel_w[:, 0]

    @property
    def root_lin_vel_b(self) -> Tensor:
        return to_local(self.root_mat_w, self.root_lin_vel_w)

    @property
    def root_ang_vel_w(self) -> Tensor:
        return to_world(self.root_mat_w, self.root_ang_vel_b)

    @property
    def root_ang_vel_b(self) -> Tensor:
        return (
            self.free_joint[1][:, 3:]
            if self.free_joint
            else to_local(self.root_mat_w, self.body_ang_vel_w[:, 0])
        )

    @property
    def projected_gravity_b(self) -> Tensor:
        """The world's down direction."""
        return -self.root_mat_w[:, 2]

    @property
    def heading_w(self) -> Tensor:
        return torch.atan2(self.root_mat_w[:, 1, 0], self.root_mat_w[:, 0, 0])

    @property
    def body_pos_w(self) -> Tensor:
        return self._sim.xpos[:, self.body_ids]

    @property
    def body_quat_w(self) -> Tensor:
        return self._sim.xquat[:, self.body_ids]

    @property
    def body_ang_vel_w(self) -> Tensor:
        return self._sim.cvel[:, self.body_ids, :3]

    @property
    def body_lin_vel_w(self) -> Tensor:
        # MuJoCo keeps a body's velocity at the centre of mass of its whole tree.
        arm = self.body_pos_w - self._sim.subtree_com[:, self._tree_roots]
        return self._sim.cvel[:, self.body_ids, 3:] + torch.linalg.cross(self.body_ang_vel_w, arm)

    @property
    def site_pos_w(self) -> Tensor:
        return self._sim.site_xpos[:, self.site_ids]

    @property
    def site_mat_w(self) -> Tensor:
        return self._sim.site_xmat[:, self.site_ids]
