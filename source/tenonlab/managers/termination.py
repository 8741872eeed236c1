"""Terminations: which episodes end, and whether they were cut short or came to a true end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg
from tenonlab.managers.first_step import FirstStepWatch
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class TerminationTermCfg(CallCfg):
    time_out: bool = False
    """The episode is truncated, not terminated: its future would still have had value."""


class TerminationManager(Manager[TerminationTermCfg]):
    """Finds the episodes that end.

    Attributes:
        terminated: The envs that came to a true end in this step, shape (num_envs,).
        time_outs: Those that were cut short. The two never hold together: a true end wins.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, TerminationTermCfg], key: str
    ) -> None:
        super().__init__(env, cfgs, key)
        self._log_keys = [f"Episode_Termination/{name}" for name in self.terms]
        with env.state.scope(key):
            self._values = env.state.table("values", len(cfgs), torch.bool)
            self.terminated = env.state.zeros("terminated", dtype=torch.bool)
            self.time_outs = env.state.zeros("time_outs", dtype=torch.bool)
        self._first_steps = FirstStepWatch(env.sim, [term.key for term in self.terms.values()])
        for term in self.terms.values():
            dtype = term.probe(ndim=1).dtype
            if dtype != torch.bool:
                raise BadKeyError(
                    term.key,
                    f"{term.cfg.func} returned {dtype}. A termination must return booleans.",
                )

    @property
    def dones(self) -> Tensor:
        """The envs whose episode ended in this step, either way, shape (num_envs,)."""
        return self.terminated | self.time_outs

    @property
    def is_watching_first_steps(self) -> bool:
        """Whether the host still follows how the first episodes end."""
        return not self._first_steps.is_over

    def get_term(self, name: str) -> Tensor:
        """What one term said in this step, booleans of shape (num_envs,)."""
        return self._values[self._row(name)]

    def compute(self) -> None:
        """Ask every term, and set `terminated` and `time_outs`."""
        self.terminated.zero_()
        self.time_outs.zero_()
        for term, value in zip(self.terms.values(), self._values, strict=True):
            value.copy_(term())
            flags = self.time_outs if term.cfg.time_out else self.terminated
            flags.logical_or_(value)
        self.time_outs &= ~self.terminated
        if self.is_watching_first_steps:
            self._first_steps.count(self._env.episode_length_buf, self._values)

    def truncate(self, mask: Tensor) -> None:
        """Cut these episodes short, whatever the terms said."""
        self.terminated &= ~mask
        self.time_outs |= mask

    def report(self, log: Log, ended: Tensor) -> None:
        """Log which terms ended the episodes that ended."""
        log.add(self._log_keys, self._values.float(), ended)

    def reset(self, mask: Tensor) -> None:
        for flags in (self._values, self.terminated, self.time_outs):
            flags.masked_fill_(mask, False)
        super().reset(mask)
