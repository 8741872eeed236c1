"""Resetting several loose objects, so that none begins inside another."""

import math

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import Write, writes_state
from tenonlab.math.rotation import quat_from_euler, quat_mul
from tenonlab.mdp import _state_writes
from tenonlab.mdp._ranges import AXES, sample_axes
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

_CANDIDATES = 64  # for each object. A loop until one fits would wait for the device.
_MOST_MISSES = 1e-4  # the chance that none of them fits


def _writes(
    env: ManagerBasedRLEnv,
    asset_names: list[str],
    pose_range: dict[str, Range],
    min_separation: float,
) -> list[Write]:
    if len(set(asset_names)) != len(asset_names) or not asset_names:
        raise ConfigError("asset_names must name one entity or more, and each once.")
    widths = [high - low for low, high in (pose_range.get(axis, (0, 0)) for axis in "xy")]
    if not 0 <= min_separation < math.inf:
        raise ConfigError("min_separation must be finite and 0 or more.")
    share_taken = _most_taken(widths, min_separation, len(asset_names) - 1)
    if share_taken > _MOST_MISSES ** (1 / _CANDIDATES):
        raise ConfigError(
            f"x and y of pose_range may leave no room for {len(asset_names)} objects that are "
            f"{min_separation:g} m apart. Widen them, or lower min_separation."
        )
    roots = [_state_writes.root_state(env, SceneEntityCfg(name)) for name in asset_names]
    return [write for writes in roots for write in writes]


@writes_state(_writes)
def reset_objects_uniform(
    env: ManagerBasedRLEnv,
    mask: Tensor,
    asset_names: list[str],
    pose_range: dict[str, Range],
    min_separation: float = 0.0,
) -> None:
    """Scatter loose objects over one area, at rest.

    Args:
        asset_names: The entities, which must be floating.
        pose_range: x and y in m from the env's origin; z in m, and roll, pitch and yaw in rad,
            from each object's default.
        min_separation: The least distance between two of their roots, in x and y, m.
    """
    placed: list[Tensor] = []
    for name in asset_names:
        candidates = sample_axes(env, "pose_range", pose_range, AXES, _CANDIDATES)
        # Clipped, so that the first which is far enough wins, and else the furthest.
        room = torch.full_like(candidates[..., 0], min_separation)
        for other in placed:
            room = room.minimum((candidates[..., :2] - other.unsqueeze(1)).norm(dim=2))
        drawn = candidates.take_along_dim(room.argmax(1).view(-1, 1, 1), dim=1)[:, 0]
        placed.append(drawn[:, :2])

        asset = env.scene.get(name, Entity)
        pos = drawn[:, :3] + env.scene.env_origins
        pos[:, 2] = drawn[:, 2] + asset.data.default_root_pos[:, 2] + env.scene.ground_height(pos)
        quat = quat_mul(asset.data.default_root_quat, quat_from_euler(drawn[:, 3:]))
        asset.write_root_pose(pos, quat, mask)
        asset.write_root_velocity(torch.zeros_like(pos), torch.zeros_like(pos), mask)


def _most_taken(widths: list[float], separation: float, others: int) -> float:
    """An upper bound on the share of a rectangle that is too near to one of some points."""
    if not separation:
        return 0.0
    square = math.prod(min(1.0, 2 * separation / width) if width else 1.0 for width in widths)
    disc = math.pi * separation**2 / math.prod(widths) if all(widths) else 1.0
    return others * min(square, disc)
