"""What counts as assembled, and the other measures of an episode."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import to_world

# These define the benchmark, so they are no settings.
_SIDEWAYS, _ABOVE, _BELOW, _LEAN = 0.002, 0.002, 0.006, math.radians(3.0)
_KEYPOINT_SPAN, _KEYPOINT_ERROR = 0.15, 0.015
_TABLE_MARGIN = 0.0015  # AutoMate's disassembly distances are about this much more than the lift.


def displacement(env: ManagerBasedRLEnv) -> Tensor:
    """How far the plug mesh's origin is from its assembled position, in the socket's frame."""
    parts = env.scene["parts"]
    return parts.offset + to_world(parts.rotation, parts.origin) - parts.origin


def seated(env: ManagerBasedRLEnv) -> Tensor:
    """Within 2 mm sideways, at most 2 mm above and 6 mm below, and with the axis within 3°."""
    away = displacement(env)
    level = (away[:, 2] <= _ABOVE) & (away[:, 2] >= -_BELOW)
    return (
        level
        & (away[:, :2].norm(dim=1) <= _SIDEWAYS)
        & (env.scene["parts"].rotation[:, 2, 2] >= math.cos(_LEAN))
    )


def engaged(env: ManagerBasedRLEnv) -> Tensor:
    """Isaac Lab's looser test: lower than the disassembly distance, and four points on the axis within 15 mm."""
    parts, away = env.scene["parts"], displacement(env)
    along = torch.linspace(-_KEYPOINT_SPAN / 2, _KEYPOINT_SPAN / 2, 4, device=env.device).view(
        4, 1, 1
    )
    lean = parts.rotation[:, :, 2].clone()
    lean[:, 2] -= 1.0
    error = (away + along * lean).norm(dim=2).mean(0)
    return (away[:, 2] > 0) & (away[:, 2] < parts.lift + _TABLE_MARGIN) & (error < _KEYPOINT_ERROR)


def extracted(env: ManagerBasedRLEnv) -> Tensor:
    """The plug is clear of the socket."""
    parts = env.scene["parts"]
    return parts.offset[:, 2] >= parts.lift


class SecondsToSeat:
    """The time of the last step at which the plug was not seated, plus one step."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._steps, self._last_unseated = (
            env.state.zeros("steps"),
            env.state.zeros("last_unseated"),
        )

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        torch.where(seated(env), self._last_unseated, self._steps.add_(1), out=self._last_unseated)
        return (self._last_unseated + 1) * env.step_dt

    def reset(self, mask: Tensor) -> None:
        self._steps.masked_fill_(mask, 0.0)
        self._last_unseated.masked_fill_(mask, 0.0)


def contact_force(env: ManagerBasedRLEnv) -> Tensor:
    return env.scene["parts"].wrench[:, :3].norm(dim=1)


def settled(env: ManagerBasedRLEnv, mean_seconds: float, spare_every: int = 8) -> Tensor:
    """Cut a seated episode short after a random time, so that training spends its steps on the search.

    Some envs are spared, for the policy must also learn to stay seated to the end.
    """
    spared = torch.arange(1, env.num_envs + 1, device=env.device) % spare_every == 0
    return seated(env) & (env.rng.uniform(0.0, mean_seconds) < env.step_dt) & ~spared
