"""The terms that read other managers to end an episode, or to price its end."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign


class command_resample:
    """A termination: the episode has had all its commands, and the time of the last one is up.

    Args:
        command_name: Its key in `task.commands`.
        num_resamples: How many commands an episode has. The one drawn at the reset counts.
    """

    def __init__(self, env: ManagerBasedRLEnv, command_name: str, num_resamples: int = 1) -> None:
        if num_resamples < 1:
            raise ConfigError(f"num_resamples must be 1 or more, and is {num_resamples}.")
        self._command_name = command_name
        self._num_resamples = num_resamples
        self._expired = env.state.zeros("expired", dtype=torch.long)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """Booleans of shape (num_envs,)."""
        is_expiring = env.command_manager.is_expiring(self._command_name)
        self._expired += is_expiring
        return is_expiring & (self._expired >= self._num_resamples)

    def reset(self, mask: Tensor) -> None:
        assign(self._expired, mask, 0)


class is_terminated_term:
    """A penalty for some of the ways to terminate. A time-out is no termination.

    Args:
        term_keys: Patterns of keys in `task.terminations` and `task.training_terminations`.
    """

    def __init__(self, env: ManagerBasedRLEnv, term_keys: str | list[str] = ".*") -> None:
        task = env.cfg.task
        # An evaluation leaves the training terminations out, and keeps the rewards that name them.
        cfgs = task.training_terminations | task.terminations
        names = list(cfgs)
        matched = [names[index] for index in match(term_keys, names, "termination")]
        true_ends = [name for name in matched if not cfgs[name].time_out]
        if not true_ends:
            raise ConfigError(
                "term_keys selects no termination but time-outs, which never count. "
                "Select one without `time_out: true`."
            )
        self._names = [name for name in true_ends if name in env.termination_manager.terms]

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """How many of those terms end the episode in this step. Shape (num_envs,)."""
        count = torch.zeros(env.num_envs, device=env.device)
        for name in self._names:
            count += env.termination_manager.get_term(name)
        return count
