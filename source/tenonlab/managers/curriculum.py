"""Curricula: terms that change the task as episodes end, before the reset events run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from tenonlab.base.schema import CallCfg, blame
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class CurriculumTermCfg(CallCfg):
    """Called with the mask of the episodes that ended. It returns what to log: None, a value, or a dict of values.

    A value is a number, or a tensor with one entry or one per env.
    """

    supplied: ClassVar[tuple[str, ...]] = ("env", "mask")


class CurriculumManager(Manager[CurriculumTermCfg]):
    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, CurriculumTermCfg], key: str
    ) -> None:
        super().__init__(env, cfgs, key)
        nobody = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        for (
            term
        ) in self.terms.values():  # So that a mistake shows now, not when the first episode ends.
            with blame(term.key):
                term(nobody)

    def compute(self, log: Log, ended: Tensor) -> None:
        for name, term in self.terms.items():
            result = term(ended)
            values = (
                {f"{name}/{k}": v for k, v in result.items()}
                if isinstance(result, Mapping)
                else {name: result}
            )
            for key, value in values.items():
                if value is not None:
                    per_env = torch.zeros(1, len(ended), device=ended.device).add_(value)
                    log.add([f"Curriculum/{key}"], per_env, ended)
