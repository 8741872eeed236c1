"""Commands: goals that the policy is given, drawn again from time to time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager
from tenonlab.managers.timer import Timer, check_period
from tenonlab.sim.view.markers import Marker

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


class CommandTerm(ABC):
    """Built as `Class(env, **params)`."""

    @property
    @abstractmethod
    def command(self) -> Tensor:
        """What the policy is told, (num_envs, size)."""

    @abstractmethod
    def resample(self, mask: Tensor) -> None:
        """Draw new goals for these envs. Their state is current."""

    def update(self, mask: Tensor | None) -> None:  # noqa: B027
        """Follow the state before it is observed, in all envs or in some."""

    def metrics(self) -> dict[str, Tensor]:
        """Values per env, whose means over an episode are logged."""
        return {}

    def describe(self) -> dict[str, Any]:
        """Plain data for an exported policy's manifest, such as the range of the command."""
        return {}

    def markers(self, index: int) -> list[Marker]:
        """What a video or the viewer draws for one env. Training never calls it."""
        return []


@dataclass(kw_only=True)
class CommandTermCfg(CallCfg):
    resampling_time_range: tuple[float, float]

    def __post_init__(self) -> None:
        check_period("resampling_time_range", self.resampling_time_range)


class CommandManager(Manager[CommandTermCfg]):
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
        self._log_keys = [
            f"Metrics/{name}/{metric}"
            for name in self.terms
            for metric in self.get_term(name).metrics()
        ]
        with env.state.scope(key):
            self._sums = env.state.table("sums", len(self._log_keys))
            self._steps = env.state.zeros("steps")

    def get_command(self, name: str) -> Tensor:
        return self._term(name).instance.command

    def measure(self) -> None:
        if self._log_keys:
            self._sums += torch.stack(
                [v for term in self.terms.values() for v in term.instance.metrics().values()]
            )
            self._steps += 1

    def advance(self, fresh: Tensor, stepped: bool) -> None:
        """Draw goals for the `fresh` envs. After a step, also count the others' time, and draw where it is up."""
        for name, term in self.terms.items():
            due = fresh | self._timers[name].advance(~fresh) if stepped else fresh
            if self._env.sim.may_be_any(due):
                self._timers[name].start(due, term.cfg.resampling_time_range)
                self._env.rng.enter(term.key)
                term.instance.resample(due)
            term.instance.update(None if stepped else fresh)

    def report(self, log: Log, ended: Tensor) -> None:
        log.add(self._log_keys, self._sums / self._steps.clamp(min=1), ended)

    def reset(self, mask: Tensor) -> None:
        self._sums.masked_fill_(mask, 0.0)
        self._steps.masked_fill_(mask, 0.0)
        super().reset(mask)
