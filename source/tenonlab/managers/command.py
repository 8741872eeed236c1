"""Commands: goals that the policy is given, drawn again from time to time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg, ConfigData, Range
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager
from tenonlab.managers.timer import Timer, check_period
from tenonlab.sim.view.markers import Marker

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


class CommandTerm(ABC):
    """A goal for each env, such as a velocity. It is built as `Class(env, **params)`.

    It may also have `reset(mask)`.
    """

    @property
    @abstractmethod
    def command(self) -> Tensor:
        """What the policy is told, shape (num_envs, size)."""

    @abstractmethod
    def resample(self, mask: Tensor) -> None:
        """Draw new goals, after a reset or when the time is up. The envs' state is current.

        Args:
            mask: The envs to draw for, booleans of shape (num_envs,). Leave the others alone.
        """

    def update(self, mask: Tensor | None) -> None:  # noqa: B027
        """Follow the state before it is observed, as by turning a goal into the robot's frame.

        Args:
            mask: The envs to update, booleans of shape (num_envs,). None means all.
        """

    def metrics(self) -> dict[str, Tensor]:
        """Named values of shape (num_envs,), whose means over an episode are logged."""
        return {}

    def describe(self) -> ConfigData:
        """Plain data for an exported policy's manifest, such as the range of the command."""
        return {}

    def markers(self, index: int) -> list[Marker]:
        """What a video or the viewer draws. Training never calls it.

        Args:
            index: The env that is shown.

        Returns:
            Lines in the world frame, in m.
        """
        return []


@dataclass(kw_only=True)
class CommandTermCfg(CallCfg):
    resampling_time_range: Range
    """The least and the most time between two draws, in s."""

    def __post_init__(self) -> None:
        check_period("resampling_time_range", self.resampling_time_range)


class CommandManager(Manager[CommandTermCfg]):
    """Draws each command again when its time is up, and logs the commands' own metrics."""

    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, CommandTermCfg], key: str
    ) -> None:
        super().__init__(env, cfgs, key)
        for term in self.terms.values():
            if not isinstance(term.instance, CommandTerm):
                raise BadKeyError(
                    term.key,
                    f"{term.cfg.func} must be a subclass of tenonlab.managers.CommandTerm.",
                )
        self._timers = {name: Timer(env, term.key) for name, term in self.terms.items()}
        self._log_keys: list[str] = []
        for name, term in self.terms.items():
            self._log_keys += [f"Metrics/{name}/{metric}" for metric in term.instance.metrics()]
        with env.state.scope(key):
            self._sums = env.state.table("sums", len(self._log_keys))
            self._steps = env.state.zeros("steps")

    def get_command(self, name: str) -> Tensor:
        """The present command of a term, shape (num_envs, size)."""
        return self._term(name).instance.command

    def is_expiring(self, name: str) -> Tensor:
        """The envs whose command is drawn again after this step, booleans of shape (num_envs,)."""
        self._term(name)  # Refuses an unknown name.
        return self._timers[name].is_in_last_step

    def measure(self) -> None:
        """Add this step's metrics to the episodes' sums."""
        if not self._log_keys:
            return
        values: list[Tensor] = []
        for term in self.terms.values():
            values += term.instance.metrics().values()
        self._sums += torch.stack(values)
        self._steps += 1

    def advance(self, was_reset: Tensor, stepped: bool) -> None:
        """Draw goals for the envs that were reset, and after a step for those whose time is up."""
        for name, term in self.terms.items():
            timer = self._timers[name]
            due = was_reset
            if stepped:
                due = was_reset | timer.advance(~was_reset)
            if self._env.sim.may_be_any(due):
                timer.start(due, term.cfg.resampling_time_range)
                self._env.rng.enter(term.key)
                term.instance.resample(due)
            term.instance.update(None if stepped else was_reset)

    def report(self, log: Log, ended: Tensor) -> None:
        """Log the mean metrics of the episodes that ended."""
        log.add(self._log_keys, self._sums / self._steps.clamp(min=1), ended)

    def reset(self, mask: Tensor) -> None:
        self._sums.masked_fill_(mask, 0.0)
        self._steps.masked_fill_(mask, 0.0)
        super().reset(mask)
