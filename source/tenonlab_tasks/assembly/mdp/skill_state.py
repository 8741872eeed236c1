"""The skill's stages, which keep its state in the env and in the exported graph.

The maths is in `skill/`. Each stage reads those before it, so a scene lists them in this order,
after the sensor model.
"""

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.moved import HasMovedAttributes
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.mdp.stage import Filter, SeatJudge, Stage
from tenonlab_tasks.assembly.skill import contact_features, descent, estimator, tare, verdict
from tenonlab_tasks.assembly.skill.contact_features import ContactFeatures
from tenonlab_tasks.assembly.skill.descent import Descent
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.readings import Readings
from tenonlab_tasks.assembly.skill.tare import Tare
from tenonlab_tasks.assembly.skill.verdict import Verdict


class WristTare(Filter[Tare]):
    """Takes the wrench of an episode's start off the later ones. List it before the estimator.

    Args:
        samples: How many of the first readings are averaged. The plug must be free that long.
    """

    def __init__(self, blueprint: Blueprint, samples: int = 1) -> None:
        if samples < 1:
            raise ConfigError(f"samples must be 1 or more, and is {samples}.")
        self._samples = samples

    def start(self) -> Tare:
        return tare.start(self.read())

    def advance(self, last: Tare, dt: float) -> Tare:
        return tare.advance(last, self.read(), self._samples)

    def apply(self, readings: Readings) -> Readings:
        return tare.apply(self.state, readings)


class PoseEstimator(Stage[Estimate]):
    """Keeps `estimate`: the plug's estimated pose and contact wrench, in the goal's frame."""

    follows_moves = ("offset", "tilt")

    @property
    def estimate(self) -> Estimate:
        return self.state

    def start(self) -> Estimate:
        return estimator.start(self.read(), self.plan)

    def advance(self, last: Estimate, dt: float) -> Estimate:
        return estimator.advance(last, self.read(), self.plan)


class DescentTracker(Stage[Descent], HasMovedAttributes):
    """Keeps `descent`: the deepest point so far, and how long the plug has got no deeper.

    Args:
        least_progress: How far the plug must sink to count as deeper, in m.
    """

    def __init__(self, blueprint: Blueprint, least_progress: float = 0.0005) -> None:
        self._least_progress = least_progress

    def bind(self, scene: Scene) -> None:
        self.follow_moves_into(scene)  # For terms that use its released attributes.
        self._estimate = scene.get("pose_estimator", PoseEstimator).estimate
        super().bind(scene)
        # No other stage stores its `_fresh`, but released checkpoints hold this one's.
        self._fresh = scene.state.register("fresh", self._fresh)

    @property
    def descent(self) -> Descent:
        return self.state

    @property
    def seems_seated(self) -> Tensor:
        """(num_envs,) booleans, by the estimated height alone."""
        return descent.seems_seated(self._estimate, self.plan)

    def start(self) -> Descent:
        return descent.start(self._estimate)

    def advance(self, last: Descent, dt: float) -> Descent:
        return descent.advance(last, self._estimate, self.plan, dt, self._least_progress)


class ContactMemory(Stage[ContactFeatures], HasMovedAttributes):
    """Keeps `features`: where and how the plug has been touched in this search."""

    def bind(self, scene: Scene) -> None:
        self.follow_moves_into(scene)  # For terms that use its released attributes.
        self._estimate = scene.get("pose_estimator", PoseEstimator).estimate
        self._descent = scene.get("descent", DescentTracker).descent
        super().bind(scene)

    @property
    def features(self) -> ContactFeatures:
        return self.state

    def start(self) -> ContactFeatures:
        return contact_features.start(self._estimate)

    def advance(self, last: ContactFeatures, dt: float) -> ContactFeatures:
        return contact_features.advance(last, self._estimate, self._descent, self.plan)


class SeatDetector(SeatJudge[Verdict]):
    """Keeps the skill's verdict on whether the plug is seated."""

    @property
    def seated(self) -> Tensor:
        return self.state.seated

    def bind(self, scene: Scene) -> None:
        self._estimate = scene.get("pose_estimator", PoseEstimator).estimate
        super().bind(scene)

    def start(self) -> Verdict:
        return verdict.start(self._estimate)

    def advance(self, last: Verdict, dt: float) -> Verdict:
        return verdict.advance(last, self._estimate, self.plan, dt)
