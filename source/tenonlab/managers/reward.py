"""Rewards: the weighted sum of the terms, by default times the step's duration."""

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
    from tenonlab.guard.check import ValueCheck


@dataclass(kw_only=True)
class RewardTermCfg(CallCfg):
    weight: float
    """Zero skips the term."""


class RewardManager(Manager[RewardTermCfg]):
    """Weighs and sums the reward terms.

    Attributes:
        scale: Multiplies every weight: the step's duration in s, or 1.
        values: What each term paid in this step, shape (terms, num_envs).
        check: The guard's check of those values, or None if the guard is off.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, RewardTermCfg], key: str, scale: float
    ) -> None:
        super().__init__(env, cfgs, key)
        self.scale = scale
        self.check: ValueCheck | None = None
        self._log_keys = [f"Episode_Reward/{name}" for name in self.terms]
        self.values = torch.zeros(len(cfgs), env.num_envs, device=env.device)
        with env.state.scope(key):
            self._episode_sums = env.state.table("episode_sums", len(cfgs))
            # A curriculum may change the weights, so they are state. On the host they are read
            # without waiting for the device.
            weights = [cfg.weight for cfg in cfgs.values()]
            on_host = torch.tensor([weights], dtype=torch.float64, device="cpu")
            self._weights = env.state.register("weights", on_host).numpy()[0]
        for term in self.terms.values():
            term.probe(ndim=1)

    @property
    def sizes_by_key(self) -> dict[str, int]:
        """The columns that `check` is shown: one for each term, by its config key."""
        return {term.key: 1 for term in self.terms.values()}

    @property
    def weights(self) -> list[float]:
        """Each term's present weight."""
        return self._weights.tolist()

    def compute(self) -> Tensor:
        """This step's reward, shape (num_envs,)."""
        for term, weight, value in zip(self.terms.values(), self.weights, self.values, strict=True):
            if weight:
                torch.mul(term(), weight * self.scale, out=value)
            else:
                value.zero_()
        if self.check is not None:
            self.check(self.values.T)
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
        """Log what each term paid in the episodes that ended, per second of a full episode."""
        log.add(self._log_keys, self._episode_sums / self._env.max_episode_length_s, ended)

    def reset(self, mask: Tensor) -> None:
        self._episode_sums.masked_fill_(mask, 0.0)
        super().reset(mask)
