"""Tenon Lab envs for Stable-Baselines3, which comes with the `sb3` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import import_extra
from tenonlab.env import ManagerBasedRLEnv, warn_of_unknown_options
from tenonlab_rl.gymnasium import NumpyObs, NumpyVectorEnv

import_extra("stable_baselines3", "sb3")

from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices  # noqa: E402

__all__ = ["Sb3VecEnv"]


class Sb3VecEnv(VecEnv):
    """A Stable-Baselines3 `VecEnv`.

    An episode's last info has its `terminal_observation`, and `TimeLimit.truncated` says whether
    to bootstrap from that. The envs share one set of attributes and methods.

    Args:
        env: The env to wrap. Its auto-reset is set, and it is closed with this one.
        group: The observation group to give, as a `Box`. None gives a `Dict` of them all.
        action_limit: Actions are kept within ± this too. The library needs finite bounds, so give
            it if the task has none.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        group: str | None = "policy",
        action_limit: float | None = None,
    ) -> None:
        self._vector_env = NumpyVectorEnv(env, "same_step", group)
        self.env = self._vector_env.env
        action_space = _bounded(self.env.single_action_space, action_limit)
        super().__init__(self.env.num_envs, self._vector_env.single_observation_space, action_space)

    def reset(self) -> NumpyObs:
        for options in self._options:
            warn_of_unknown_options(options, known=())
        # Each env derives a stream of its own from the one seed.
        obs, _ = self._vector_env.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._reset_options()
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[NumpyObs, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        obs, reward, terminated, truncated, info = self._vector_env.step(self._actions)
        dones = terminated | truncated
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": cut} for cut in truncated.tolist()]
        for index in np.flatnonzero(dones):
            infos[index]["terminal_observation"] = info["final_obs"][index]
        return obs, reward.astype(np.float32), dones, infos

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        return self._vector_env.take_log()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self._vector_env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **keys: object
    ) -> list[Any]:
        self._require_all(indices)
        return [getattr(self.env, method_name)(*args, **keys)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._vector_env.close()

    def _require_all(self, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise ConfigError("The envs are one object, so this holds for all. Leave out indices.")


def _bounded(space: gym.spaces.Box, limit: float | None) -> gym.spaces.Box:
    if limit is not None:
        if not limit > 0:
            raise ConfigError(f"action_limit must be above 0, and is {limit}.")
        space = gym.spaces.Box(space.low.clip(-limit, limit), space.high.clip(-limit, limit))
    if not space.is_bounded():
        raise ConfigError(
            "Stable-Baselines3 needs finite bounds of the actions, and this task has none. "
            "Give action_limit, such as 3.0, or a `clip` to each action term."
        )
    return space
