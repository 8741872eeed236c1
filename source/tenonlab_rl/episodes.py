"""What the adapters for other libraries share: how an episode ended, and the log of those that did."""

from typing import Any

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab.managers.log import Log


class Episodes:
    """Steps an env, whose auto-reset it sets, on behalf of a library that bootstraps wherever `terminated` is false."""

    def __init__(self, env: Any, auto_reset: bool) -> None:
        self.env: ManagerBasedRLEnv = getattr(env, "unwrapped", env)
        if not isinstance(self.env, ManagerBasedRLEnv):
            raise ConfigError(
                f"Expected a Tenon Lab env, got {env!r}. Build one with tenonlab.make('ant')."
            )
        self.env.auto_reset = auto_reset
        self._log = Log()

    def step(self, action: Tensor) -> tuple[Observations, Observations, Tensor, Tensor, Tensor]:
        """The observations before and after any reset, then the reward, `terminated` and `truncated`."""
        obs, reward, terminated, truncated, extras = self.env.step(action)
        self._log.merge(extras["log"])
        if self.env.cfg.task.is_finite_horizon:  # The time limit is then a true end.
            terminated, truncated = terminated | truncated, torch.zeros_like(truncated)
        return extras["final_obs"], obs, reward, terminated, truncated

    def reset(self, mask: Any = None, seed: int | None = None) -> Observations:
        obs, extras = self.env.reset(seed=seed, mask=mask)
        self._log.merge(extras["log"])
        return obs

    def take_log(self) -> dict[str, float]:
        log, self._log = self._log, Log()
        return dict(log)
