"""Per-env countdowns of random length."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.math.masks import assign

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_MAX_STEPS = 1e15  # Stands for an infinite period, and still fits an int64.


def check_period(name: str, seconds: tuple[float, float]) -> None:
    """Refuse a range of periods that a timer cannot draw from. `name` is its config key."""
    if not 0 < seconds[0] <= seconds[1]:
        raise BadKeyError(
            name, f"expected [least, most] seconds with 0 < least <= most, got {list(seconds)}."
        )


class Timer:
    """Counts whole steps, so that a period of exactly n steps is never missed by rounding."""

    def __init__(self, env: ManagerBasedRLEnv, key: str) -> None:
        self._env = env
        self._key = f"{key}:timer"
        self._steps_left = env.state.zeros(self._key, dtype=torch.long)

    @property
    def is_in_last_step(self) -> Tensor:
        """The envs whose time is up at the next `advance`, booleans of shape (num_envs,)."""
        return self._steps_left <= 1

    def start(self, mask: Tensor, seconds: tuple[float, float]) -> None:
        """Draw a new period for the envs of `mask`, uniformly from a range in s."""
        least = min(seconds[0] / self._env.step_dt, _MAX_STEPS)
        most = min(seconds[1] / self._env.step_dt, _MAX_STEPS)
        self._env.rng.enter(self._key)
        steps = self._env.rng.uniform(least, most).round_().long()
        assign(self._steps_left, mask, steps)

    def advance(self, mask: Tensor | None = None) -> Tensor:
        """Count one step, for all envs or for some, and tell whose time is up."""
        if mask is None:
            self._steps_left -= 1
            return self._steps_left <= 0
        self._steps_left -= mask.long()
        return (self._steps_left <= 0) & mask
