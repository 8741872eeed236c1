"""Scene components that keep the skill's state in the env, and advance it once a control step.

The maths is in `skill/`. Each component reads those before it, so a scene lists them in this order,
after the sensor model.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from tenonlab.base.moved import HasMovedAttributes
from tenonlab.math.masks import assign
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.skill import contact_features, descent, estimator
from tenonlab_tasks.assembly.skill.contact_features import ContactFeatures
from tenonlab_tasks.assembly.skill.descent import Descent
from tenonlab_tasks.assembly.skill.estimator import Estimate


class PoseEstimator(Component):
    """Keeps `estimate`: the plug's estimated pose and contact wrench, in the goal's frame."""

    def bind(self, scene: Scene) -> None:
        self._sensors = scene.get("sensor_model", SensorModel)
        self.plan = self._sensors.plan
        self.estimate = Estimate(
            offset=scene.state.zeros("offset", 3),
            tilt=scene.state.zeros("tilt", 3),
            shift=scene.state.zeros("shift", 6),
            wrench=scene.state.zeros("wrench", 6),
        )

    def end_step(self, dt: float) -> None:
        _store(self.estimate, estimator.advance(self.estimate, self._sensors.read(), self.plan))

    def refresh(self, mask: Tensor) -> None:
        moved = estimator.start(self._sensors.read(), self.plan)
        assign(self.estimate.offset, mask, moved.offset)
        assign(self.estimate.tilt, mask, moved.tilt)

    def reset(self, mask: Tensor) -> None:
        assign(self.estimate.shift, mask, 0.0)
        assign(self.estimate.wrench, mask, 0.0)


class DescentTracker(Component, HasMovedAttributes):
    """Keeps `descent`: the deepest point so far, and how long the plug has got no deeper.

    Args:
        least_progress: How far the plug must sink to count as deeper, in m.
    """

    def __init__(self, blueprint: Blueprint, least_progress: float = 0.0005) -> None:
        self._least_progress = least_progress

    def bind(self, scene: Scene) -> None:
        self.follow_moves_into(scene)  # For terms that use its released attributes.
        self._estimator = scene.get("pose_estimator", PoseEstimator)
        self.descent = Descent(
            deepest=scene.state.zeros("deepest", 3),
            stalled=scene.state.zeros("stalled"),
        )
        self._fresh = scene.state.zeros("fresh", dtype=torch.bool)

    @property
    def seems_seated(self) -> Tensor:
        """(num_envs,) booleans, by the estimated height alone."""
        return descent.seems_seated(self._estimator.estimate, self._estimator.plan)

    def end_step(self, dt: float) -> None:
        estimate = self._estimator.estimate
        plan = self._estimator.plan
        _store(
            self.descent, descent.advance(self.descent, estimate, plan, dt, self._least_progress)
        )

    def refresh(self, mask: Tensor) -> None:
        for kept, first in zip(self.descent, descent.start(self._estimator.estimate), strict=True):
            assign(kept, self._fresh, first)
        self._fresh.zero_()

    def reset(self, mask: Tensor) -> None:
        self._fresh.logical_or_(mask)  # The plug is yet to be placed. `refresh` follows that.


class ContactMemory(Component, HasMovedAttributes):
    """Keeps `features`: where and how the plug has been touched in this search."""

    def bind(self, scene: Scene) -> None:
        self.follow_moves_into(scene)  # For terms that use its released attributes.
        self._estimator = scene.get("pose_estimator", PoseEstimator)
        self._descent = scene.get("descent", DescentTracker).descent
        first = contact_features.start(self._estimator.estimate)
        registered = map(scene.state.register, ContactFeatures._fields, first)
        self.features = ContactFeatures(*registered)

    def end_step(self, dt: float) -> None:
        estimate = self._estimator.estimate
        plan = self._estimator.plan
        _store(
            self.features, contact_features.advance(self.features, estimate, self._descent, plan)
        )

    def reset(self, mask: Tensor) -> None:
        for kept in self.features:
            assign(kept, mask, 0.0)


def _store(state: Iterable[Tensor], new_state: Iterable[Tensor]) -> None:
    """Write in place, so that checkpoints and fault dumps carry it."""
    for kept, new in zip(state, new_state, strict=True):
        kept.copy_(new)
