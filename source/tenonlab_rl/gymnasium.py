"""Tenon Lab envs as standard Gymnasium envs, on NumPy arrays."""

import secrets
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import ArrayLike

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.config.build import make
from tenonlab.env import ManagerBasedRLEnv, Observations, warn_of_unknown_options
from tenonlab.math.masks import rows
from tenonlab.observer import Observer
from tenonlab_rl.episodes import Episodes

__all__ = ["NumpyEnv", "NumpyVectorEnv"]

NumpyObs = np.ndarray | dict[str, np.ndarray]
"""One observation group, or all of them by name."""


class NumpyVectorEnv(VectorEnv):
    """A Gymnasium `VectorEnv`, in any of its autoreset modes.

    Args:
        env: The env to wrap. Its auto-reset is set, and it is closed with this one.
        autoreset_mode: An `AutoresetMode`, or `"next_step"`, `"same_step"` or `"disabled"`.
        group: The observation group to give, as a `Box`. None gives a `Dict` of them all.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        group: str | None = "policy",
    ) -> None:
        self.autoreset_mode = _parse_mode(autoreset_mode)
        self._episodes = Episodes(env, auto_reset=self.autoreset_mode != AutoresetMode.DISABLED)
        self.env = self._episodes.env
        self.num_envs = self.env.num_envs
        self.metadata = self.env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = self.env.render_mode

        groups = self.env.single_observation_space
        if group is not None and group not in groups.spaces:
            raise ConfigError(
                f"The env has no observation group '{group}'. {suggest(group, groups.spaces)}"
            )
        self._group = group
        self.single_observation_space = groups if group is None else groups[group]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.single_action_space = self.env.single_action_space
        self.action_space = self.env.action_space
        self._awaiting_reset = np.zeros(self.num_envs, dtype=bool)
        """In next-step mode, the envs whose next step is their reset."""
        self._last_pictures = _LastPictures()
        hides_last_pose = self.autoreset_mode == AutoresetMode.NEXT_STEP and self.render_mode
        self._observers = [self._last_pictures] if hides_last_pose else []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NumpyObs, dict[str, Any]]:
        """Begin new episodes.

        Args:
            seed: One integer, from which each env gets its own random stream.
            options: Its `"reset_mask"`, booleans of shape (num_envs,), resets those envs alone.

        Returns:
            The observations, (num_envs, size), and an empty info.
        """
        if not isinstance(seed, int | None):
            raise ConfigError(
                f"seed must be one int, from which each env gets its own stream; got {seed!r}."
            )
        super().reset(seed=seed)
        warn_of_unknown_options(options, known=("reset_mask",))
        mask = (options or {}).get("reset_mask")
        obs = self._episodes.reset(mask, seed)
        if mask is None:
            self._awaiting_reset[:] = False
        else:
            self._awaiting_reset[mask] = False
        return self._to_numpy(obs), {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[NumpyObs, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Advance every env by one step.

        Args:
            actions: Shape (num_envs, actions).

        Returns:
            The observations, (num_envs, size); the reward, `terminated` and `truncated`, each
            (num_envs,); and an info, which in same-step mode holds the final observations.
        """
        batch = np.array(actions, dtype=np.float32)
        if batch.shape == self.action_space.shape:  # The env refuses any other shape, by name.
            batch[self._awaiting_reset] = 0.0
        with self.env.observed_by(*self._observers):
            step = self._episodes.step(torch.from_numpy(batch))
        obs = step.obs
        reward = step.reward.cpu().numpy()
        terminated = step.terminated.cpu().numpy()
        truncated = step.truncated.cpu().numpy()
        info = {}
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            obs = self._reset_awaiting(step.final_obs)
            reward[self._awaiting_reset] = 0.0
            terminated[self._awaiting_reset] = False
            truncated[self._awaiting_reset] = False
            self._awaiting_reset = terminated | truncated
        elif self.autoreset_mode == AutoresetMode.SAME_STEP:
            info = self._final_obs_info(step.final_obs, terminated | truncated)
        return self._to_numpy(obs), reward.astype(np.float64), terminated, truncated, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        """A picture of each env, (height, width, 3) RGB bytes, if the env has a `render_mode`."""
        running = np.flatnonzero(~self._awaiting_reset).tolist()
        pictures = self.env.pictures(running)
        if pictures is None:
            return None
        by_env = self._last_pictures.by_env | dict(zip(running, pictures, strict=True))
        return tuple(by_env[index] for index in range(self.num_envs))

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        return self._episodes.take_log()

    def close_extras(self, **kwargs: object) -> None:
        self.env.close()

    def _reset_awaiting(self, obs: Observations) -> Observations:
        """Reset the envs that ended a step ago, and put their first observations into `obs`.

        The batch steps as one, so they could not sit this step out. They were already reset when
        they ended, so that logs and curricula saw that episode once and whole. This second reset
        throws away the idle step since then.
        """
        if not self._awaiting_reset.any():
            return obs
        mask = torch.as_tensor(self._awaiting_reset, device=self.env.device)
        first_obs = self._episodes.reset(mask)
        return {
            name: torch.where(rows(mask, value), first_obs[name], value)
            for name, value in obs.items()
        }

    def _final_obs_info(self, final_obs: Observations, ended: np.ndarray) -> dict[str, object]:
        """In Gymnasium's form: an object array, and beside each key its mask as `_key`."""
        if not ended.any():
            return {}
        by_env = np.full(self.num_envs, None, dtype=object)
        for index, row in enumerate(iterate(self.observation_space, self._to_numpy(final_obs))):
            if ended[index]:
                by_env[index] = row
        return {
            "final_obs": by_env,
            "_final_obs": ended,
            "final_info": {},
            "_final_info": ended.copy(),
        }

    def _to_numpy(self, obs: Observations) -> NumpyObs:
        if self._group is None:
            return {name: value.cpu().numpy() for name, value in obs.items()}
        return obs[self._group].cpu().numpy()


class NumpyEnv(gym.Env):
    """A single Gymnasium `Env`, whose observations and actions have no batch dimension.

    Args:
        env: The env to wrap, built with `num_envs=1`. It is closed with this one.
        group: The observation group to give, as a `Box`. None gives a `Dict` of them all.
    """

    def __init__(self, env: ManagerBasedRLEnv, group: str | None = "policy") -> None:
        num_envs = getattr(getattr(env, "unwrapped", env), "num_envs", 1)
        if num_envs != 1:
            raise ConfigError(
                f"NumpyEnv wraps one env, and this has {num_envs}. "
                "Give num_envs=1, or use NumpyVectorEnv."
            )
        self._vector_env = NumpyVectorEnv(env, AutoresetMode.DISABLED, group)
        self.env = self._vector_env.env
        self.observation_space = self._vector_env.single_observation_space
        self.action_space = self._vector_env.single_action_space
        self.metadata = {key: self.env.metadata[key] for key in ("render_modes", "render_fps")}
        self.render_mode = self.env.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NumpyObs, dict[str, Any]]:
        """Begin a new episode, and return its first observation and an empty info."""
        super().reset(seed=seed)
        warn_of_unknown_options(options, known=())
        obs, _ = self._vector_env.reset(seed=seed)
        return self._only_row(obs), {}

    def step(self, action: ArrayLike) -> tuple[NumpyObs, float, bool, bool, dict[str, Any]]:
        """Take an action of shape (actions,). Once the episode has ended, call `reset`."""
        obs, reward, terminated, truncated, info = self._vector_env.step(np.asarray(action)[None])
        return self._only_row(obs), reward.item(), terminated.item(), truncated.item(), info

    def render(self) -> np.ndarray | None:
        """A picture, (height, width, 3) RGB bytes, if the env has a `render_mode`."""
        pictures = self.env.pictures([0])
        return None if pictures is None else pictures[0]

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        return self._vector_env.take_log()

    def close(self) -> None:
        self._vector_env.close()

    def _only_row(self, obs: NumpyObs) -> NumpyObs:
        return next(iterate(self._vector_env.observation_space, obs))


def make_single(
    task: str,
    overrides: Sequence[str] = (),
    group: str | None = "policy",
    render_mode: str | None = None,
) -> NumpyEnv:
    """A member of the batch that `gym.make_vec` builds in its sync and async modes."""
    env = make(task, 1, overrides, render_mode=render_mode)
    try:
        # The members have one config, so until they are seeded they would all run the same episode.
        env.reset(seed=secrets.randbits(63))
        return NumpyEnv(env, group)
    except BaseException:
        env.close()
        raise


class _LastPictures(Observer):
    """Draws the envs that end in a step, before the step resets them."""

    def __init__(self) -> None:
        self.by_env: dict[int, np.ndarray] = {}

    def step(self, env: ManagerBasedRLEnv) -> None:
        ended = env.termination_manager.dones.nonzero().flatten().tolist()
        self.by_env = dict(zip(ended, env.pictures(ended) or [], strict=True))


def _parse_mode(wanted: AutoresetMode | str) -> AutoresetMode:
    """A mode, or its name in Gymnasium's spelling or in snake case."""
    modes = {mode.name.lower(): mode for mode in AutoresetMode}
    for name, mode in modes.items():
        if wanted in (mode, mode.value, mode.name, name):
            return mode
    raise ConfigError(f"There is no autoreset mode {wanted!r}. {suggest(wanted, modes)}")
