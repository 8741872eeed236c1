"""Per-env countdowns of random length."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.math.masks import assign

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


def check_period(name: str, seconds: tuple[float, float]) -> None:
    if not 0 < seconds[0] <= seconds[1]:
        raise BadKeyError(
            name, f"expected [least, most] seconds with 0 < least <= most, got {list(seconds)}."
        )


class Timer:
    """Counts whole steps, so that a period of exactly n steps is never missed by rounding."""

    def __init__(self, env: ManagerBasedRLEnv, key: str) -> None:
        self._env, self._key = env, f"{key}:timer"
        self._steps_left = env.state.zeros(self._key, dtype=torch.long)

    def start(self, mask: Tensor, seconds: tuple[float, float]) -> None:
        self._env.rng.enter(self._key)
        least, most = (min(limit / self._env.step_dt, 1e15) for limit in seconds)
        assign(self._steps_left, mask, self._env.rng.uniform(least, most).round_().long())

    def advance(self, mask: Tensor | None = None) -> Tensor:
        """Count one step, for all envs or for some, and tell whose time is up."""
        self._steps_left -= 1 if mask is None else mask.long()
        due = self._steps_left <= 0
        return due if mask is None else due & mask
