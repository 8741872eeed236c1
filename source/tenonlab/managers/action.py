"""Actions: each term takes its slice of the policy's output."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg, ConfigData, blame
from tenonlab.managers.term import Manager
from tenonlab.math.masks import assign
from tenonlab.sim.cfg import ComponentCfg, SceneCfg

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


class ActionTerm(ABC):
    """Turns raw actions into targets in the scene. It is built as `Class(env, **params)`.

    It may also have `reset(mask)`.
    """

    action_dim: int
    """How many values of the policy's output are this term's."""
    bounds: tuple[float | Tensor, float | Tensor] = (-math.inf, math.inf)
    """The raw actions beyond which nothing more happens. They become the action space."""
    apply_every: int | None = None
    """Substeps between calls of `apply_actions`. None is once a step, which is the fastest."""
    control_every: int | None = None
    """For a term that runs a policy of its own: the substeps in one control step of that policy."""

    @abstractmethod
    def process_actions(self, actions: Tensor) -> None:
        """Take this step's actions. Called once a control step.

        Args:
            actions: The term's slice of the raw action, shape (num_envs, action_dim).
        """

    def apply_actions(self) -> None:  # noqa: B027
        """Write targets to the scene, before the physics advances."""

    def processed_actions_of(self, actions: Tensor) -> Tensor:
        """For a recording: what became of this step's raw actions, such as joint targets."""
        return actions

    def describe(self) -> ConfigData:
        """Plain data for an exported policy's manifest: whatever turns its output into targets."""
        return {}

    @classmethod
    def needed_components(cls, key: str, params: Mapping[str, Any]) -> dict[str, ComponentCfg]:
        """Sensors to add to the scene, by name, unless it has them. It is asked before any build.

        Args:
            key: The term's place in the config.
            params: The arguments with which it will be built.
        """
        return {}


def with_needed_components(scene: SceneCfg, actions: Mapping[str, CallCfg], key: str) -> SceneCfg:
    """The scene, with what the action terms need of it."""
    components = dict(scene.components)
    for name, cfg in actions.items():
        target, params = cfg.bind(f"{key}.{name}")
        if isinstance(target, type) and issubclass(target, ActionTerm):
            with blame(f"{key}.{name}"):
                needed = target.needed_components(f"{key}.{name}", params)
            for sensor, component in needed.items():
                components.setdefault(sensor, component)
    return replace(scene, components=components)


class ActionManager(Manager[CallCfg]):
    """Deals the policy's output out to the action terms.

    Attributes:
        action: This step's raw action, shape (num_envs, total_action_dim).
        prev_action: That of the step before.
        columns: Each term's slice of the action.
        substeps_per_apply: How far the physics may advance before some term is due again.
        substeps_per_control: Those in a control step of the fastest policy, inner or outer.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, CallCfg], key: str, decimation: int
    ) -> None:
        super().__init__(env, cfgs, key)
        self._decimation = decimation
        self._configure()
        with env.state.scope(key):
            self.action = env.state.zeros("action", self.total_action_dim)
            self.prev_action = env.state.zeros("prev_action", self.total_action_dim)

    @property
    def sizes(self) -> dict[str, int]:
        """Each term's number of values."""
        return {name: term.instance.action_dim for name, term in self.terms.items()}

    def bounds(self) -> Tensor:
        """Lower and upper bounds of the raw action, shape (2, total_action_dim), on the CPU."""
        bounds = torch.empty(2, self.total_action_dim)
        for name, columns in self.columns.items():
            low, high = self.get_term(name).bounds
            bounds[0, columns] = low
            bounds[1, columns] = high
        return bounds

    def process(self, action: Tensor) -> None:
        """Give each term its slice of a new raw action, shape (num_envs, total_action_dim)."""
        self.prev_action.copy_(self.action)
        self.action.copy_(action)
        for name, term in self.terms.items():
            self._env.rng.enter(term.key)
            term.instance.process_actions(self.action[:, self.columns[name]])

    def apply(self, substep: int) -> None:
        """Apply the terms that are due, `substep` substeps into the step."""
        for term in self.terms.values():
            period = term.instance.apply_every or self._decimation
            if substep % period == 0:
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
        self.substeps_per_control = self._decimation
        for name, term in self.terms.items():
            if not isinstance(term.instance, ActionTerm):
                raise BadKeyError(
                    term.key, f"{term.cfg.func} must be a subclass of tenonlab.managers.ActionTerm."
                )
            period = term.instance.apply_every or self._decimation
            if self._decimation % period:
                raise BadKeyError(
                    term.key,
                    f"it acts every {period} substeps. Make the decimation a multiple of that.",
                )
            self.substeps_per_apply = math.gcd(self.substeps_per_apply, period)
            inner_step = term.instance.control_every or self._decimation
            self.substeps_per_control = math.gcd(self.substeps_per_control, inner_step)
            start = self.total_action_dim
            self.total_action_dim += term.instance.action_dim
            self.columns[name] = slice(start, self.total_action_dim)
