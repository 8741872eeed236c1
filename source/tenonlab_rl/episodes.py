"""What the adapters share: how an episode ended, and the log of those that did."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab.managers.log import Log


class Step(NamedTuple):
    """The result of a step. Every tensor has a row for each env."""

    final_obs: Observations
    """Before any reset."""
    obs: Observations
    """After any reset."""
    reward: Tensor
    terminated: Tensor
    truncated: Tensor


class Episodes:
    """Steps an env for a library that bootstraps wherever `terminated` is false.

    Args:
        env: A Tenon Lab env, or a Gymnasium wrapper around one.
        auto_reset: Whether the env resets itself from now on.
    """

    def __init__(self, env: object, auto_reset: bool) -> None:
        unwrapped = getattr(env, "unwrapped", env)
        if not isinstance(unwrapped, ManagerBasedRLEnv):
            raise ConfigError(
                f"Expected a Tenon Lab env, got {env!r}. Build one with tenonlab.make('ant')."
            )
        self.env = unwrapped
        self.env.auto_reset = auto_reset
        self._log = Log()

    def step(self, action: Tensor) -> Step:
        obs, reward, terminated, truncated, extras = self.env.step(action)
        self._log.merge(extras["log"])
        if self.env.cfg.task.is_finite_horizon:  # The time limit is then a true end.
            terminated = terminated | truncated
            truncated = torch.zeros_like(truncated)
        return Step(extras["final_obs"], obs, reward, terminated, truncated)

    def reset(
        self, mask: Tensor | np.ndarray | None = None, seed: int | None = None
    ) -> Observations:
        obs, extras = self.env.reset(seed=seed, mask=mask)
        self._log.merge(extras["log"])
        return obs

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        log = self._log
        self._log = Log()
        return dict(log)
