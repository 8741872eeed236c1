"""Reward terms. Each gives (num_envs,) values from 0 to 1, and may read the true state."""

import math

import numpy as np
import torch
import trimesh
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.resources import require_memory
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import rows
from tenonlab.math.rotation import small_rotvec
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.cell.seat import LATERAL_TOLERANCE
from tenonlab_tasks.assembly.demonstrations.imitation import Imitation
from tenonlab_tasks.assembly.demonstrations.paths import insertion_paths
from tenonlab_tasks.assembly.demonstrations.poses import IN_METRES
from tenonlab_tasks.assembly.mdp.turning_state import TurnTracker
from tenonlab_tasks.assembly.skill import turning
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan

_BYTES_PER_POINT = 48  # for a point's float32 copies, and a step's temporaries


def _require_room(env: ManagerBasedRLEnv, points: int, parameter: str) -> None:
    """Refuse more points in each env than main memory holds. A GPU's allocator does that itself."""
    if env.device.type == "cpu":
        needed = env.num_envs * points * _BYTES_PER_POINT
        what = f"{points:,} points in each of {env.num_envs:,} envs"
        require_memory(needed, f"{env.state.key}.params.{parameter}", what)


class DistanceFieldReward:
    """How little the plug sticks out of the space that it fills when seated, on a log scale.

    That is the mean distance from points on its surface to the seated plug, so a symmetry of the
    part costs nothing.

    Args:
        points: How many points are taken.
        near: The distance below which the scale turns linear, in m.
        far: The distance at which the reward reaches 0, in m.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, points: int = 32, near: float = 0.0002, far: float = 0.1
    ) -> None:
        if points < 1 or not 0 < near < far:
            raise ConfigError(
                f"give points >= 1 and 0 < near < far, not {points}, {near} and {far}."
            )
        _require_room(env, points, "points")

        def surface_points(assembly: Assembly) -> np.ndarray:
            return trimesh.sample.sample_surface(assembly.plug, points, seed=0)[0]

        self._parts = env.scene.get("parts", Parts)
        self._points_in_plug = self._parts.per_env(surface_points)
        self._points_in_socket = torch.zeros_like(self._points_in_plug)
        self._distances = torch.zeros(env.num_envs, points, device=env.device)
        self._measure = self._parts.contact.distance_query(self._points_in_socket, self._distances)
        self._near = near
        self._log_span = math.log(far / near)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        self._points_in_socket.copy_(self._parts.offset.unsqueeze(1))
        for axis in range(3):  # A matrix product would wake Torch's threads, which costs more.
            along = self._points_in_plug[:, :, axis, None]
            self._points_in_socket.addcmul_(along, self._parts.rotation[:, None, :, axis])
        self._measure()
        outside = self._distances.clamp(min=0).mean(1)
        return (1 - torch.log1p(outside / self._near) / self._log_span).clamp_(min=0)


class SoftDTWReward:
    """How closely the plug's last positions follow a reversed disassembly, and how far along it.

    If any plug turns, whole poses are compared.

    Args:
        demonstrations: A recording, or a file or folder in Isaac Lab's format. None: they are
            found or made.
        window: The number of positions that are compared.
        gamma: SoftDTW's smoothing, in units of `length_scale` squared. 0 is exact DTW.
        length_scale: The distance from the demonstration that halves the reward, in m.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        demonstrations: str | None = None,
        window: int = 10,
        gamma: float = 0.0,
        length_scale: float = 0.01,
    ) -> None:
        _require_room(env, window, "window")
        self._parts = env.scene.get("parts", Parts)
        paths = insertion_paths(self._parts, demonstrations, env.sim.threads)
        size = paths.shape[3]
        self._in_metres = torch.tensor(IN_METRES[:size], device=env.device)
        self._tracker = env.scene.get("turning", TurnTracker) if size > 3 else None
        self._imitation = Imitation(
            paths.to(env.device) * self._in_metres,
            self._parts.assembly_of_env,
            window=window,
            gamma=gamma,
            length_scale=length_scale,
            threads=env.sim.threads,
        )
        self._recent = env.state.zeros("recent", window, size)
        self._fresh = env.state.zeros("fresh", dtype=torch.bool)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        now = (self._parts.offset if self._tracker is None else self._pose(self._tracker))[:, None]
        # A new episode has no past, so its first position fills the window.
        past = torch.where(rows(self._fresh, now), now, self._recent[:, 1:])
        torch.cat([past, now], dim=1, out=self._recent)
        self._fresh.zero_()
        return self._imitation(self._recent)

    def reset(self, mask: Tensor) -> None:
        self._fresh.logical_or_(mask)

    def _pose(self, tracker: TurnTracker) -> Tensor:
        """The true one. The count of the turn says which of the yaws a whole turn apart it has."""
        state = tracker.state
        plan = tracker.plan
        left_over = small_rotvec(self._parts.rotation @ turning.spin(state, plan).mT)
        left_over[:, 2] += plan.start_yaw + plan.way * state.in_this_try
        return torch.cat([self._parts.offset, left_over], dim=1) * self._in_metres


def threaded(env: ManagerBasedRLEnv) -> Tensor:
    """The share of its thread that a plug has come, from where its push ends. 0 for other mates."""
    parts = env.scene.get("parts", Parts)
    plan = parts.plan
    if not isinstance(plan, TurningPlan):
        return torch.zeros_like(plan.disassembly_distance)
    share = 1 - parts.offset[:, 2] / plan.entry_height.clamp(min=1e-6)
    is_on_axis = parts.offset[:, :2].norm(dim=1) < LATERAL_TOLERANCE
    return share.clamp(0.0, 1.0) * (plan.is_thread & is_on_axis)


def lifted(env: ManagerBasedRLEnv) -> Tensor:
    """The share of the disassembly distance that the plug has come."""
    parts = env.scene.get("parts", Parts)
    return (parts.offset[:, 2] / parts.plan.disassembly_distance).clamp(0.0, 1.0)


def excess_force(env: ManagerBasedRLEnv, max_force: float, allowed: float = 0.6) -> Tensor:
    """How far the step's peak force came from a share of `max_force`, in N, to all of it or more.

    Args:
        max_force: What the part can bear, in N.
        allowed: The share of that which costs nothing.
    """
    if not 0 <= allowed < 1:
        raise ConfigError(f"allowed is a share from 0 to below 1, and is {allowed}.")
    share = env.scene.get("parts", Parts).peak_force / max_force
    return ((share - allowed) / (1 - allowed)).clamp(0.0, 1.0)
