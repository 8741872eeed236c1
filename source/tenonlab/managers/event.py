"""Events: changes to the world, such as domain randomisation, start states and pushes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg
from tenonlab.managers.term import Manager
from tenonlab.managers.timer import Timer, check_period

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class EventTermCfg(CallCfg):
    """An event is called with a mask, and must leave the other envs as they are."""

    mode: Literal["startup", "reset", "interval"]
    interval_range_s: tuple[float, float] | None = None
    """The least and the most time between two calls for an env, in s."""

    supplied: ClassVar[tuple[str, ...]] = ("env", "mask")

    def __post_init__(self) -> None:
        if (self.mode == "interval") != (self.interval_range_s is not None):
            raise BadKeyError(
                "interval_range_s", "goes with `mode: interval`. Give both or neither."
            )
        if self.interval_range_s is not None:
            check_period("interval_range_s", self.interval_range_s)


class EventManager(Manager[EventTermCfg]):
    """Runs each event at start-up, at a reset, or at intervals."""

    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, EventTermCfg], key: str) -> None:
        super().__init__(env, cfgs, key)
        self._timers = {name: Timer(env, term.key) for name, term in self.terms.items()}
        for term in self.terms.values():
            term.probe_with_empty_mask()

    def apply(self, mode: Literal["startup", "reset"], mask: Tensor) -> None:
        """Run the events of one mode for the envs of `mask`."""
        for term in self.terms.values():
            if term.cfg.mode == mode:
                term(mask)

    def apply_intervals(self) -> Tensor:
        """Run the interval events that are due, and tell which envs they touched."""
        touched = torch.zeros(self._env.num_envs, dtype=torch.bool, device=self._env.device)
        for name, term in self.terms.items():
            if term.cfg.interval_range_s is None:
                continue
            timer = self._timers[name]
            due = timer.advance()
            if self._env.sim.may_be_any(due):
                term(due)
                timer.start(due, term.cfg.interval_range_s)
                touched |= due
        return touched

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        for name, term in self.terms.items():
            if term.cfg.interval_range_s is not None:
                self._timers[name].start(mask, term.cfg.interval_range_s)
