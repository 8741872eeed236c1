"""Rewards: the weighted sum of the terms, times the step's duration unless the task turns that off."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.schema import CallCfg
from tenonlab.managers.log import Log
from tenonlab.managers.term import MakeWatch, Manager, Watch

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class RewardTermCfg(CallCfg):
    weight: float
    """Zero skips the term."""


class RewardManager(Manager[RewardTermCfg]):
    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, RewardTermCfg], key: str, scale: float
    ) -> None:
        super().__init__(env, cfgs, key)
        self.scale = scale
        self._watch: Watch | None = None
        self._log_keys = [f"Episode_Reward/{name}" for name in self.terms]
        self.values = torch.zeros(len(cfgs), env.num_envs, device=env.device)
        """What each term paid in this step, (terms, envs)."""
        with env.state.scope(key):
            self._episode_sums = env.state.table("episode_sums", len(cfgs))
            # A curriculum may change the weights, so they are state; on the host, so that reading them is free.
            weights = torch.tensor(
                [[cfg.weight for cfg in cfgs.values()]], dtype=torch.float64, device="cpu"
            )
            self._weights = env.state.register("weights", weights).numpy()[0]
        for term in self.terms.values():
            term.probe(ndim=1)

    def watch_with(self, make_watch: MakeWatch) -> None:
        self._watch = make_watch({term.key: 1 for term in self.terms.values()})

    def compute(self) -> Tensor:
        for term, weight, value in zip(
            self.terms.values(), self._weights.tolist(), self.values, strict=True
        ):
            if weight:
                torch.mul(term(), weight * self.scale, out=value)
            else:
                value.zero_()
        if self._watch is not None:
            self._watch(self.values.T, None)
        self._episode_sums += self.values
        return self.values.sum(0)

    def get_term_cfg(self, name: str) -> RewardTermCfg:
        cfg = super().get_term_cfg(name)
        cfg.weight = float(self._weights[self._row(name)])
        return cfg

    def set_term_cfg(self, name: str, cfg: RewardTermCfg) -> None:
        super().set_term_cfg(name, cfg)
        self._weights[self._row(name)] = cfg.weight

    def report(self, log: Log, ended: Tensor) -> None:
        log.add(self._log_keys, self._episode_sums / self._env.max_episode_length_s, ended)

    def reset(self, mask: Tensor) -> None:
        self._episode_sums.masked_fill_(mask, 0.0)
        super().reset(mask)
