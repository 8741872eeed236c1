"""Curricula: terms that change the task as episodes end, before the reset events run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from tenonlab.base.schema import CallCfg
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class CurriculumTermCfg(CallCfg):
    """A curriculum is called with the mask of the episodes that ended.

    It returns what to log: None, a value, or a dict of values. A value is a number, or a tensor
    with one entry or one per env.

    A class may also have `follow_step_count()`, which runs before each `step` and `reset` of the
    env. No CUDA graph holds that call, so it may change other terms.
    """

    supplied: ClassVar[tuple[str, ...]] = ("env", "mask")


class CurriculumManager(Manager[CurriculumTermCfg]):
    """Calls the curricula, and logs what they return."""

    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, CurriculumTermCfg], key: str
    ) -> None:
        super().__init__(env, cfgs, key)
        for term in self.terms.values():
            term.probe_with_empty_mask()

    def follow_step_count(self) -> None:
        """Let the terms that go by `env.common_step_counter` catch up with it."""
        for term in self.terms.values():
            if hasattr(term.instance, "follow_step_count"):
                term.instance.follow_step_count()

    def compute(self, log: Log, ended: Tensor) -> None:
        """Tell each term which episodes ended, as booleans of shape (num_envs,)."""
        for name, term in self.terms.items():
            result = term(ended)
            if isinstance(result, Mapping):
                for part, value in result.items():
                    _log_value(log, f"Curriculum/{name}/{part}", value, ended)
            else:
                _log_value(log, f"Curriculum/{name}", result, ended)


def _log_value(log: Log, key: str, value: float | Tensor | None, ended: Tensor) -> None:
    if value is not None:
        per_env = torch.zeros(1, len(ended), device=ended.device).add_(value)
        log.add([key], per_env, ended)
