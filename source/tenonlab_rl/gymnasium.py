"""Tenon Lab envs as standard Gymnasium envs, on NumPy arrays."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab_rl.episodes import Episodes

__all__ = ["NumpyEnv", "NumpyVectorEnv"]


class NumpyVectorEnv(VectorEnv):
    """A `VectorEnv` in any of Gymnasium's autoreset modes.

    The observation is the one `group`, as a `Box`; with `group=None` it is a `Dict` of them all.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        group: str | None = "policy",
    ) -> None:
        self.autoreset_mode = _mode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode}
        self._episodes = Episodes(env, auto_reset=self.autoreset_mode != AutoresetMode.DISABLED)
        self.env, self._group = self._episodes.env, group
        self.num_envs, groups = self.env.num_envs, self.env.single_observation_space
        if group is not None and group not in groups.spaces:
            raise ConfigError(
                f"The env has no observation group '{group}'. {suggest(group, groups.spaces)}"
            )
        self.single_observation_space = groups if group is None else groups[group]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.single_action_space, self.action_space = (
            self.env.single_action_space,
            self.env.action_space,
        )
        self._waiting = np.zeros(self.num_envs, dtype=bool)
        """The envs whose next step is their reset."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin new episodes in all envs, or in those of `options["reset_mask"]`."""
        if not isinstance(seed, int | None):
            raise ConfigError(
                f"seed must be one int, from which each env gets its own stream; got {seed!r}."
            )
        super().reset(seed=seed)
        mask = (options or {}).get("reset_mask")
        obs = self._episodes.reset(mask, seed)
        self._waiting[slice(None) if mask is None else mask] = False
        return self._numpy(obs), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = np.array(actions, dtype=np.float32)
        if actions.shape == self.action_space.shape:  # The env refuses any other shape, by name.
            actions[self._waiting] = 0.0
        last, obs, *results = self._episodes.step(torch.from_numpy(actions))
        reward, terminated, truncated = (result.cpu().numpy() for result in results)
        info: dict[str, Any] = {}
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            obs = self._begin_waiting(last)
            reward[self._waiting], terminated[self._waiting], truncated[self._waiting] = (
                0.0,
                False,
                False,
            )
            self._waiting = terminated | truncated
        elif (
            self.autoreset_mode == AutoresetMode.SAME_STEP
            and (ended := terminated | truncated).any()
        ):
            final = np.full(self.num_envs, None, dtype=object)
            for index, row in enumerate(iterate(self.observation_space, self._numpy(last))):
                final[index] = row if ended[index] else None
            info = {
                "final_obs": final,
                "_final_obs": ended,
                "final_info": {},
                "_final_info": ended.copy(),
            }
        return self._numpy(obs), reward.astype(np.float64), terminated, truncated, info

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        return self._episodes.take_log()

    def close_extras(self, **kwargs: Any) -> None:
        self.env.close()

    def _begin_waiting(self, obs: Observations) -> Observations:
        """Reset the envs that ended a step ago.

        The batch steps as one, so they could not sit this step out. They were reset when they ended, so that logs and
        curricula saw that episode once and whole, and the idle step since then is thrown away here.
        """
        if not self._waiting.any():
            return obs
        mask = torch.as_tensor(self._waiting, device=self.env.device)
        first = self._episodes.reset(mask)
        return {
            name: torch.where(mask.unsqueeze(1), first[name], value) for name, value in obs.items()
        }

    def _numpy(self, obs: Observations) -> Any:
        if self._group is None:
            return {name: value.cpu().numpy() for name, value in obs.items()}
        return obs[self._group].cpu().numpy()


class NumpyEnv(gym.Env):
    """A task built with `num_envs=1` as a single `Env`. `group` is that of `NumpyVectorEnv`."""

    def __init__(self, env: ManagerBasedRLEnv, group: str | None = "policy") -> None:
        if (count := getattr(env, "num_envs", 1)) != 1:
            raise ConfigError(
                f"NumpyEnv wraps one env, and this has {count}. Give num_envs=1, or use NumpyVectorEnv."
            )
        self._batch = NumpyVectorEnv(env, AutoresetMode.DISABLED, group)
        self.env, self.take_log = self._batch.env, self._batch.take_log
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._only(self._batch.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self._batch.step(np.asarray(action)[None])
        return self._only(obs), reward.item(), terminated.item(), truncated.item(), info

    def close(self) -> None:
        self._batch.close()

    def _only(self, obs: Any) -> Any:
        return next(iterate(self._batch.observation_space, obs))


def _mode(wanted: AutoresetMode | str) -> AutoresetMode:
    """A mode, or its name in Gymnasium's spelling or in snake case."""
    modes = {mode.name.lower(): mode for mode in AutoresetMode}
    for name, mode in modes.items():
        if wanted in (mode, mode.value, mode.name, name):
            return mode
    raise ConfigError(f"There is no autoreset mode {wanted!r}. {suggest(wanted, modes)}")
