"""Observation terms. Those named `true_*` are for the critic alone."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.cell.parts import small_rotvec


def _pose(offset: Tensor, tilt: Tensor, lift: Tensor, scale: float) -> Tensor:
    """Sharp within `scale` of the axis, the seat and the rim, and bounded elsewhere."""
    lengths = torch.cat([offset, (offset[:, 2] - lift).unsqueeze(1)], dim=1) / scale
    return torch.cat([lengths.tanh(), (lengths / 5).tanh(), tilt / math.radians(3.0)], dim=1)


def seen_pose(env: ManagerBasedRLEnv, scale: float = 0.004) -> Tensor:
    """The plug's believed position from the goal and height above the rim, at two scales, and its tilt."""
    parts = env.scene["parts"]
    return _pose(parts.seen_offset, parts.seen_tilt, parts.lift, scale)


def true_pose(env: ManagerBasedRLEnv, scale: float = 0.002) -> Tensor:
    parts = env.scene["parts"]
    aside = (parts.offset[:, :2].norm(dim=1, keepdim=True) / scale).tanh()
    return torch.cat(
        [_pose(parts.offset, small_rotvec(parts.rotation), parts.lift, scale), aside], dim=1
    )


def seen_shift(env: ManagerBasedRLEnv, scale: float = 0.002) -> Tensor:
    """How far the plug moved and turned in the last step. A turn counts as the way of a point 0.1 m from its axis."""
    shift = env.scene["parts"].seen_shift / scale
    shift[:, 3:] *= 0.1
    return shift.tanh_()


def wrist_wrench(env: ManagerBasedRLEnv, force: float = 5.0, torque: float = 0.05) -> Tensor:
    """The force and torque on the plug, squashed at these scales."""
    wrench = env.scene["parts"].wrench
    return torch.cat([wrench[:, :3] / force, wrench[:, 3:] / torque], dim=1).asinh_()


def search_state(env: ManagerBasedRLEnv, turns_per_second: float, scale: float = 0.004) -> Tensor:
    """The way from the deepest point so far, the time since then, and a clock that has been turning for that time."""
    descent = env.scene["descent"]
    way = ((env.scene["parts"].seen_offset - descent.deepest) / scale).tanh()
    time = descent.stalled.unsqueeze(1)
    angle = 2 * math.pi * turns_per_second * time
    clock = torch.cat([angle.cos(), angle.sin()], dim=1)
    return torch.cat([way, (4 * time).tanh(), time, clock, clock * time.sqrt()], dim=1)


def touch(env: ManagerBasedRLEnv) -> Tensor:
    """Where the plug is touched now, what the last turns of the search have felt, and where it first landed."""
    felt = env.scene["touch"]
    return torch.cat([felt.now, felt.memory.flatten(1), felt.rim], dim=1)
