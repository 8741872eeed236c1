"""Metrics: unweighted measurements of each episode, which an evaluation's summary reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.schema import CallCfg
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

METRIC_PREFIX = "Episode_Metrics/"


@dataclass(kw_only=True)
class MetricTermCfg(CallCfg):
    reduce: Literal["mean", "last", "max", "sum"] = "mean"
    """How the values of an episode's steps become one."""
    given: str | None = None
    """Another metric. Only the episodes in which it is not zero count towards this one's mean."""
    lower_is_better: bool | None = None
    """With either value, an evaluation counts a faulted episode as the worst outcome."""


class MetricsManager(Manager[MetricTermCfg]):
    """Reduces each metric over each env's episode."""

    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, MetricTermCfg], key: str) -> None:
        super().__init__(env, cfgs, key)
        self._log_keys = [METRIC_PREFIX + name for name in self.terms]
        with env.state.scope(key):
            self._values = env.state.table("values", len(cfgs))
            self._steps = env.state.zeros("steps")
        dtypes = {name: term.probe(ndim=1).dtype for name, term in self.terms.items()}
        self.flags = {name for name, dtype in dtypes.items() if dtype == torch.bool}
        """The metrics whose terms give booleans."""
        self._configure()

    def get_term(self, name: str) -> Tensor:
        """A metric of each env's episode so far, shape (num_envs,)."""
        return self._values[self._row(name)]

    def compute(self) -> None:
        """Take in this step's values."""
        self._steps += 1
        for term, so_far in zip(self.terms.values(), self._values, strict=True):
            value = term().float()
            if term.cfg.reduce == "mean":
                so_far += (value - so_far) / self._steps
            elif term.cfg.reduce == "sum":
                so_far += value
            elif term.cfg.reduce == "max":
                torch.where(self._steps > 1, torch.maximum(so_far, value), value, out=so_far)
            else:
                so_far.copy_(value)

    def report(self, log: Log, ended: Tensor) -> None:
        """Log the metrics of the episodes that ended."""
        if self.terms:
            counted = [self.counted(name, ended) for name in self.terms]
            log.add(self._log_keys, self._values, torch.stack(counted))

    def counted(self, name: str, ended: Tensor) -> Tensor:
        """Which of the episodes that ended count towards a metric, booleans (num_envs,)."""
        given = self.terms[name].cfg.given
        return ended & (self.get_term(given) != 0) if given else ended

    def reset(self, mask: Tensor) -> None:
        self._values.masked_fill_(mask, 0.0)
        self._steps.masked_fill_(mask, 0.0)
        super().reset(mask)

    def _configure(self) -> None:
        for term in self.terms.values():
            given = term.cfg.given
            if given is not None and given not in self.terms:
                raise BadKeyError(
                    f"{term.key}.given",
                    f"there is no metric '{given}'. {suggest(given, self.terms)}",
                )
