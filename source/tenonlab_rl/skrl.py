"""Tenon Lab envs for skrl, which comes with the `skrl` extra."""

from collections.abc import Callable
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import import_extra, suggest
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab_rl.episodes import Episodes

import_extra("skrl", "skrl")

from skrl.envs.wrappers.torch import Wrapper  # noqa: E402

__all__ = ["SkrlEnv", "use_final_observations"]

_STATE_GROUP = "critic"


class _Agent(Protocol):
    cfg: object
    record_transition: Callable[..., None]


class SkrlEnv(Wrapper):
    """A wrapper for skrl's torch trainers. Give each agent to `use_final_observations` too.

    Its `state` is the observation group `critic`, if the task has one.

    Args:
        env: The env to wrap. Its auto-reset is set, and it is closed with this one.
        group: The observation group to give. None gives a `Dict` of them all but `critic`. As skrl
            expects, a `Dict` or an image comes flat, for `unflatten_tensorized_space`.
    """

    def __init__(self, env: ManagerBasedRLEnv, group: str | None = "policy") -> None:
        self._episodes = Episodes(env, auto_reset=True)
        self.env = self._episodes.env
        super().__init__(self.env)
        self._spaces = self.env.single_observation_space.spaces
        if group is not None and group not in self._spaces:
            raise ConfigError(
                f"The env has no observation group '{group}'. {suggest(group, self._spaces)}"
            )
        self._group = group
        # skrl flattens a `Dict` in the order of its sorted keys.
        self._groups = [group] if group else sorted(self._spaces.keys() - {_STATE_GROUP})
        self._obs = self.env.get_observations()

    @property
    def observation_space(self) -> gym.Space:
        if self._group is None:
            return gym.spaces.Dict({name: self._spaces[name] for name in self._groups})
        return self._spaces[self._group]

    @property
    def state_space(self) -> gym.Space | None:
        return self._spaces.get(_STATE_GROUP)

    @property
    def action_space(self) -> gym.Space:
        return self.env.single_action_space

    def reset(self) -> tuple[Tensor, dict[str, Any]]:
        self._obs = self._episodes.reset()
        return self._observation(self._obs), {}

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, dict[str, Any]]:
        """For an env whose episode ends, the observation is the next one's first.

        The info has the last as `final_observations` and `final_states`, and the averages of the
        episodes that ended as `episode`, which the trainer logs.
        """
        step = self._episodes.step(actions)
        self._obs = step.obs
        log = self._episodes.take_log()
        info = {
            "final_observations": self._observation(step.final_obs),
            "final_states": _state(step.final_obs),
            "episode": {key: torch.tensor(value) for key, value in log.items()},
        }
        reward, terminated, truncated = (
            each.unsqueeze(1) for each in (step.reward, step.terminated, step.truncated)
        )
        return self._observation(step.obs), reward, terminated, truncated, info

    def state(self) -> Tensor | None:
        return _state(self._obs)

    def render(self, *args: object, **keys: object) -> np.ndarray | None:
        return self.env.render() if self.env.render_mode else None

    def close(self) -> None:
        self.env.close()

    def _observation(self, obs: Observations) -> Tensor:
        return torch.cat([obs[name].flatten(1) for name in self._groups], dim=1)


def _state(obs: Observations) -> Tensor | None:
    return obs[_STATE_GROUP].flatten(1) if _STATE_GROUP in obs else None


def use_final_observations(agent: _Agent) -> None:
    """Have an agent learn from each episode's true last observation.

    skrl's trainers take one tensor both as what a step led to and as what the next begins with.
    So at a time-out, an agent would bootstrap from the start of another episode.
    """
    if getattr(agent.cfg, "time_limit_bootstrap", None) is False:
        raise ConfigError(
            "Set time_limit_bootstrap=True in the agent's config. Without it, skrl's returns run "
            "on from an episode that times out into the next."
        )
    record_transition = agent.record_transition

    def record_with_final_observations(*, infos: dict[str, Any], **transition: object) -> None:
        transition["next_observations"] = infos["final_observations"]
        transition["next_states"] = infos["final_states"]
        record_transition(infos=infos, **transition)

    agent.record_transition = record_with_final_observations
