"""Actions: each term takes its slice of the policy's output."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg
from tenonlab.managers.term import Manager
from tenonlab.math.masks import assign

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


class ActionTerm(ABC):
    """Built as `Class(env, **params)`."""

    action_dim: int
    bounds: tuple[float | Tensor, float | Tensor] = (-math.inf, math.inf)
    """The raw actions beyond which nothing more happens. They become the action space."""
    apply_every: int | None = None
    """Substeps between calls of `apply_actions`. None calls it once a step, and lets the engine run undisturbed."""

    @abstractmethod
    def process_actions(self, actions: Tensor) -> None:
        """Take this step's raw actions, (num_envs, action_dim)."""

    def apply_actions(self) -> None:  # noqa: B027
        """Write targets to the scene, before the physics advances."""

    def describe(self) -> dict[str, Any]:
        """Plain data for an exported policy's manifest: whatever turns its output into targets."""
        return {}


class ActionManager(Manager[CallCfg]):
    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, CallCfg], key: str, decimation: int
    ) -> None:
        super().__init__(env, cfgs, key)
        self._decimation = decimation
        self._configure()
        with env.state.scope(key):
            self.action = env.state.zeros("action", self.total_action_dim)
            self.prev_action = env.state.zeros("prev_action", self.total_action_dim)

    def bounds(self) -> Tensor:
        """Lower and upper bounds of the raw action, (2, total_action_dim), on the CPU."""
        bounds = torch.empty(2, self.total_action_dim)
        for name, columns in self.columns.items():
            bounds[0, columns], bounds[1, columns] = self.get_term(name).bounds
        return bounds

    def process(self, action: Tensor) -> None:
        self.prev_action.copy_(self.action)
        self.action.copy_(action)
        for name, term in self.terms.items():
            self._env.rng.enter(term.key)
            term.instance.process_actions(self.action[:, self.columns[name]])

    def apply(self, substep: int) -> None:
        """Apply the terms that are due, `substep` substeps into the step."""
        for term in self.terms.values():
            if substep % (term.instance.apply_every or self._decimation) == 0:
                # Each substep of a step has its own random numbers.
                self._env.rng.enter(f"{term.key}:apply{substep or ''}")
                term.instance.apply_actions()

    def reset(self, mask: Tensor) -> None:
        assign(self.action, mask, 0.0)
        assign(self.prev_action, mask, 0.0)
        super().reset(mask)

    def _configure(self) -> None:
        self.columns: dict[str, slice] = {}
        self.total_action_dim = 0
        self.substeps_per_apply = self._decimation
        for name, term in self.terms.items():
            if not isinstance(term.instance, ActionTerm):
                raise BadKeyError(
                    term.key, f"{term.cfg.func} must be a subclass of tenonlab.managers.ActionTerm."
                )
            every = term.instance.apply_every or self._decimation
            if self._decimation % every:
                raise BadKeyError(
                    term.key,
                    f"it acts every {every} substeps. Make the decimation a multiple of that.",
                )
            self.substeps_per_apply = math.gcd(self.substeps_per_apply, every)
            self.columns[name] = slice(
                self.total_action_dim, self.total_action_dim + term.instance.action_dim
            )
            self.total_action_dim += term.instance.action_dim
