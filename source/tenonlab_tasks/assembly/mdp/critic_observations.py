"""Privileged observations for the asymmetric critic. No actor may read them."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import small_rotvec
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.skill import features


def true_pose(env: ManagerBasedRLEnv, scale: float = 0.002) -> Tensor:
    """The plug's true pose, laid out as the actor's estimate is, and its distance from the axis.

    Args:
        scale: The finer of the two scales at which lengths are squashed, in m.

    Returns:
        (num_envs, 12), in the socket's frame.
    """
    parts = env.scene.get("parts", Parts)
    pose = features.pose(parts.offset, small_rotvec(parts.rotation), parts.plan, scale)
    off_axis = parts.offset[:, :2].norm(dim=1, keepdim=True)
    return torch.cat([pose, (off_axis / scale).tanh()], dim=1)
