"""The env as the low-level policy's terms see it."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.manifest import CommandInfo
from tenonlab.base.names import suggest
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import CommandTerm
from tenonlab.managers.action import ActionManager


class GivenCommand(CommandTerm):
    """A command that the high-level policy sets. It is zero after a reset."""

    def __init__(self, env: ManagerBasedRLEnv, info: CommandInfo) -> None:
        self.ranges = info.ranges or [(-math.inf, math.inf)] * info.size
        self._low, self._high = torch.tensor(self.ranges, device=env.device).T
        self._command = env.state.zeros(f"commands/{info.name}", info.size)

    @property
    def command(self) -> Tensor:
        return self._command

    def set(self, values: Tensor) -> None:
        """Take new values of shape (num_envs, size), and clip them to the ranges."""
        self._command.copy_(values).clamp_(self._low, self._high)

    def resample(self, mask: Tensor) -> None:
        self._command.masked_fill_(mask.unsqueeze(1), 0.0)


class GivenCommands:
    """Stands in for the command manager, and notes which commands the policy's terms ask for."""

    def __init__(self, env: ManagerBasedRLEnv, infos: Sequence[CommandInfo]) -> None:
        self._terms = {info.name: GivenCommand(env, info) for info in infos}
        self._asked_for: set[str] = set()

    @property
    def observed(self) -> dict[str, GivenCommand]:
        """The commands that have been asked for so far, in the order of the training task."""
        return {name: term for name, term in self._terms.items() if name in self._asked_for}

    @property
    def active_terms(self) -> list[str]:
        return list(self.observed)

    def get_term(self, name: str) -> GivenCommand:
        if name not in self._terms:
            raise ConfigError(
                f"the low-level policy has no command '{name}'. {suggest(name, self._terms)} "
                "For a plain TorchScript file, name its commands in low_level_commands."
            )
        self._asked_for.add(name)
        return self._terms[name]

    def get_command(self, name: str) -> Tensor:
        return self.get_term(name).command


class InnerEnv:
    """The clock, actions and commands are the inner loop's own. All else is the outer env's."""

    action_manager: ActionManager
    """Set by the owner, because building the action terms needs this object."""

    def __init__(
        self, env: ManagerBasedRLEnv, decimation: int, commands: Sequence[CommandInfo]
    ) -> None:
        self._outer = env
        self.step_dt = env.physics_dt * decimation
        steps_per_outer_step = round(env.step_dt / self.step_dt)
        self.max_episode_length = env.max_episode_length * steps_per_outer_step
        self.episode_length_buf = env.state.zeros("episode_length", dtype=torch.long)
        self.command_manager = GivenCommands(env, commands)

    def __getattr__(self, name: str) -> Any:
        if name in ("_outer", "action_manager"):  # Not set yet, and never the outer env's.
            raise AttributeError(name)
        return getattr(self._outer, name)
