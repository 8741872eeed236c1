"""Rewards: the weighted sum of the terms, times the step's duration unless the task turns that off."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.schema import CallCfg
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass(kw_only=True)
class RewardTermCfg(CallCfg):
    weight: float
    """Zero skips the term."""


class RewardManager(Manager[RewardTermCfg]):
    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, RewardTermCfg], key: str, scale: float) -> None:
        super().__init__(env, cfgs, key)
        self._scale = scale
        self._log_keys = [f"Episode_Reward/{name}" for name in self.terms]
        self.values = torch.zeros(len(cfgs), env.num_envs, device=env.device)
        """What each term paid in this step, (terms, envs)."""
        with env.state.scope(key):
            self._episode_sums = env.state.register("episode_sums", torch.zeros_like(self.values))
            # A curriculum may change the weights, so they are state; on the host, so that reading them is free.
            weights = torch.tensor([cfg.weight for cfg in cfgs.values()], dtype=torch.float64, device="cpu")
            self._weights = env.state.register("weights", weights).numpy()
        for term in self.terms.values():
            term.probe(ndim=1)

    def compute(self) -> Tensor:
        for term, weight, value in zip(self.terms.values(), self._weights.tolist(), self.values, strict=True):
            if weight:
                torch.mul(term(), weight * self._scale, out=value)
            else:
                value.zero_()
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
