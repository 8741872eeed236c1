"""What counts as assembled. Each test gives (num_envs,) booleans, for a reward or a metric."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import to_world
from tenonlab_tasks.assembly.cell.parts import Parts

# Isaac Lab's test.
KEYPOINT_SPAN = 0.15  # m
KEYPOINT_TOLERANCE = 0.015  # m
AUTOMATE_MARGIN = 0.0015  # m by which AutoMate's disassembly distances exceed ours


def displacement(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs, 3) m by which the plug mesh's origin is off its seat, in the socket's frame."""
    parts = env.scene.get("parts", Parts)
    return parts.offset + to_world(parts.rotation, parts.origin) - parts.origin


def seated(env: ManagerBasedRLEnv) -> Tensor:
    """Within the tolerances of the plug's pose in the files, or of a pose that fits alike.

    By default they are 2 mm sideways, 2 mm above, 6 mm below, 3° of tilt and 10° of yaw.
    """
    parts = env.scene.get("parts", Parts)
    return parts.seat_gauge(parts.offset, parts.rotation)


def engaged(env: ManagerBasedRLEnv) -> Tensor:
    """Isaac Lab's looser test.

    The plug is between its seat and the rim, and four keypoints on its axis are within 15 mm of
    their assembled places on average.
    """
    parts = env.scene.get("parts", Parts)
    away = displacement(env)
    keypoints = torch.linspace(-KEYPOINT_SPAN / 2, KEYPOINT_SPAN / 2, 4, device=env.device)
    axis_error = parts.rotation[:, :, 2].clone()
    axis_error[:, 2] -= 1.0
    keypoint_error = (away + keypoints.view(4, 1, 1) * axis_error).norm(dim=2).mean(0)
    inside = (away[:, 2] > 0) & (away[:, 2] < parts.plan.disassembly_distance + AUTOMATE_MARGIN)
    return inside & (keypoint_error < KEYPOINT_TOLERANCE)


def extracted(env: ManagerBasedRLEnv) -> Tensor:
    """The plug is clear of the socket."""
    parts = env.scene.get("parts", Parts)
    return parts.offset[:, 2] >= parts.plan.disassembly_distance
