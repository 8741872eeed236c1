"""What each episode has drawn of the arm and the parts, for a critic or a teacher of one's own."""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.entity import Entity
from tenonlab.sim.latency import ImpedanceLatency
from tenonlab_tasks.assembly.cell.parts import Parts


class Dynamics(NamedTuple):
    """The true values of each env's episode. An actor may read none of them."""

    stiffness: Tensor
    """(num_envs, 2) N/m and N m/rad."""
    damping: Tensor
    """(num_envs, 2) N s/m and N m s/rad."""
    joint_friction: Tensor
    """(num_envs, joints) N m."""
    latency: Tensor
    """(num_envs,) s."""
    part_friction: Tensor
    """(num_envs,)."""
    grip: Tensor
    """(num_envs, 2) N and N m above which the plug slips. Zeros if the grasp is rigid."""


def true_dynamics(env: ManagerBasedRLEnv) -> Dynamics:
    """The values of this moment, under any protocol. Read them, and do not write to them."""
    parts = env.scene.get("parts", Parts)
    robot = env.scene.get(parts.robot, Entity)
    stiffness, damping = robot.impedance_gains()
    delay = env.scene.components.get("latency")
    latency = delay.seconds if isinstance(delay, ImpedanceLatency) else None
    grip = parts.grip[:, 1:] if parts.grip is not None else None
    return Dynamics(
        stiffness=stiffness,
        damping=damping,
        joint_friction=robot.joint_friction(),
        latency=torch.zeros_like(parts.friction) if latency is None else latency,
        part_friction=parts.friction,
        grip=torch.zeros_like(stiffness) if grip is None else grip,
    )
