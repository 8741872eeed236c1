"""Reward terms. Each lies between 0 and 1."""

import math

import torch
import trimesh
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import rows
from tenonlab_tasks.assembly.demonstrations.imitation import Imitation
from tenonlab_tasks.assembly.demonstrations.recording import insertion_paths


class DistanceFieldReward:
    """How little the plug sticks out of the space that it fills when seated, on a log scale from `far` to `near`.

    That is the mean distance of points on its surface to the seated plug, so a symmetry of the part costs nothing.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, points: int = 32, near: float = 0.0002, far: float = 0.1
    ) -> None:
        if points < 1 or not 0 < near < far:
            raise ConfigError(
                f"give points >= 1 and 0 < near < far, not {points}, {near} and {far}."
            )
        self._parts = parts = env.scene["parts"]
        self._surface = parts.per_env(
            lambda assembly: trimesh.sample.sample_surface(assembly.plug, points, seed=0)[0]
        )
        self._points, self._distances = (
            torch.zeros_like(self._surface),
            torch.zeros_like(self._surface[:, :, 0]),
        )
        self._query = parts.contact.distance_query(self._points, self._distances)
        self._near, self._span = near, math.log(far / near)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts = self._parts
        self._points.copy_(parts.offset.unsqueeze(1))
        for axis in range(
            3
        ):  # A matrix product of this size would wake Torch's threads, which costs more.
            self._points.addcmul_(self._surface[:, :, axis, None], parts.rotation[:, None, :, axis])
        self._query()
        return (
            1 - torch.log1p(self._distances.clamp(min=0).mean(1) / self._near) / self._span
        ).clamp_(min=0)


class SoftDTWReward:
    """How closely the plug's last `window` positions follow a reversed disassembly, and how far along it they are.

    `demonstrations` names a file or folder in Isaac Lab's format. Without it, they are found or made.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        demonstrations: str | None = None,
        window: int = 10,
        gamma: float = 0.0,
        length_scale: float = 0.01,
    ) -> None:
        self._parts = parts = env.scene["parts"]
        paths = insertion_paths(parts, demonstrations, env.sim.threads).to(env.device)
        options = {"gamma": gamma, "length_scale": length_scale, "threads": env.sim.threads}
        self._imitation = Imitation(paths, parts.assembly_of_env, window=window, **options)  # type: ignore[arg-type]
        self._recent, self._fresh = (
            env.state.zeros("recent", window, 3),
            env.state.zeros("fresh", dtype=torch.bool),
        )

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        now, past = self._parts.offset.unsqueeze(1), self._recent[:, 1:]
        torch.cat([torch.where(rows(self._fresh, past), now, past), now], dim=1, out=self._recent)
        self._fresh.zero_()
        return self._imitation(self._recent)

    def reset(self, mask: Tensor) -> None:
        self._fresh.logical_or_(mask)


def lifted(env: ManagerBasedRLEnv) -> Tensor:
    """The share of the way out that the plug has come."""
    parts = env.scene["parts"]
    return (parts.offset[:, 2] / parts.lift).clamp(0.0, 1.0)
