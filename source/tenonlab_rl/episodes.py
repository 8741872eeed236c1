"""What the adapters share: how an episode ended, and the log of those that did."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab.guard.history import env_tensors
from tenonlab.managers.log import Log
from tenonlab.math.masks import assign

_HARMLESS_WRAPPERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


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
        env: A Tenon Lab env, or a Gymnasium wrapper around one, which is left out.
        auto_reset: Whether the env resets itself from now on.
    """

    def __init__(self, env: object, auto_reset: bool) -> None:
        unwrapped = getattr(env, "unwrapped", env)
        if not isinstance(unwrapped, ManagerBasedRLEnv):
            raise ConfigError(
                f"Expected a Tenon Lab env, got {env!r}. Build one with tenonlab.make('ant')."
            )
        _warn_of_wrappers(env)
        self.env = unwrapped
        self.env.auto_reset = auto_reset
        self._log = Log()

    def step(self, action: Tensor) -> Step:
        obs, reward, terminated, truncated, extras = self.env.step(action)
        self._log.merge(extras["log"])
        if self.env.cfg.task.is_finite_horizon:  # The time limit is then a true end.
            terminated = terminated | extras["at_horizon"]
            truncated = truncated & ~extras["at_horizon"]
        return Step(extras["final_obs"], obs, reward, terminated, truncated)

    @torch.no_grad()
    def step_only(self, action: Tensor, mask: Tensor) -> Step:
        """Step the envs of `mask`, shape (num_envs,). The others earn nothing and do not end.

        The batch steps as one, so the others take a zero action, and then get their state back.
        """
        env = self.env
        paused = ~mask
        tensors = env_tensors(env.sim, env.state).values()
        saved = [(tensor, tensor.clone()) for tensor in tensors if env.state.is_per_env(tensor)]
        env.paused = paused
        try:
            step = self.step(action.to(env.device).masked_fill(paused.unsqueeze(1), 0.0))
        finally:
            env.paused = None
            for tensor, before in saved:
                assign(tensor, paused.to(tensor.device), before)
            env.sim.update_model(paused)

        obs = env.get_observations()
        for name, value in obs.items():
            assign(step.final_obs[name], paused, value)
        reward = step.reward.masked_fill(paused, 0.0)
        return Step(step.final_obs, obs, reward, step.terminated & mask, step.truncated & mask)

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


def _warn_of_wrappers(env: object) -> None:
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        if not isinstance(env, _HARMLESS_WRAPPERS):
            warn_once(
                f"The wrapper {type(env).__name__} has no effect, because an adapter steps the env "
                "itself. Put wrappers around the adapter."
            )
        env = env.env
