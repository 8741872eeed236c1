"""Events: changes to the world at start-up, at a reset, or at intervals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg, blame
from tenonlab.managers.term import Manager
from tenonlab.managers.timer import Timer, check_period

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class EventTermCfg(CallCfg):
    """An event is called with a mask, and must leave the other envs as they are."""

    mode: Literal["startup", "reset", "interval"]
    interval_range_s: tuple[float, float] | None = None

    supplied: ClassVar[tuple[str, ...]] = ("env", "mask")

    def __post_init__(self) -> None:
        if (self.mode == "interval") != (self.interval_range_s is not None):
            raise BadKeyError(
                "interval_range_s", "goes with `mode: interval`. Give both or neither."
            )
        if self.interval_range_s is not None:
            check_period("interval_range_s", self.interval_range_s)


class EventManager(Manager[EventTermCfg]):
    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, EventTermCfg], key: str) -> None:
        super().__init__(env, cfgs, key)
        self._timers = {name: Timer(env, term.key) for name, term in self.terms.items()}
        nobody = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        for term in self.terms.values():  # So that a mistake shows now, not at the first push.
            with blame(term.key):
                term(nobody)

    def apply(self, mode: Literal["startup", "reset"], mask: Tensor) -> None:
        for term in self.terms.values():
            if term.cfg.mode == mode:
                term(mask)

    def apply_intervals(self) -> Tensor:
        """Run the interval events that are due, and tell which envs they touched."""
        touched = torch.zeros(self._env.num_envs, dtype=torch.bool, device=self._env.device)
        for name, term in self.terms.items():
            if term.cfg.interval_range_s is not None:
                due = self._timers[name].advance()
                if self._env.sim.may_be_any(due):
                    term(due)
                    self._timers[name].start(due, term.cfg.interval_range_s)
                    touched |= due
        return touched

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        for name, term in self.terms.items():
            if term.cfg.interval_range_s is not None:
                self._timers[name].start(mask, term.cfg.interval_range_s)
