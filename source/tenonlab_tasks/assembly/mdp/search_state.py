"""The stages that the search on a real arm adds to those of `skill_state.py`, in their order."""

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import PoseEstimator
from tenonlab_tasks.assembly.mdp.stage import SeatJudge, Stage
from tenonlab_tasks.assembly.skill import belief, grip_frame, hole_verdict, progress
from tenonlab_tasks.assembly.skill.belief import Belief, Model, Summary
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.hole_verdict import HoleVerdict
from tenonlab_tasks.assembly.skill.progress import Progress


class GripEstimator(Stage[Estimate]):
    """Keeps the estimate in the grip's frame, where the fingers close along y."""

    follows_moves = PoseEstimator.follows_moves

    def bind(self, scene: Scene) -> None:
        self._estimate = scene.get("pose_estimator", PoseEstimator).estimate
        super().bind(scene)

    def start(self) -> Estimate:
        return grip_frame.turned(self._estimate, self.plan)

    def advance(self, last: Estimate, dt: float) -> Estimate:
        return self.start()


class ProgressTracker(Stage[Progress]):
    """Keeps the first landing, and running means of the wrench and the motion."""

    def bind(self, scene: Scene) -> None:
        self._estimate = scene.get("grip_estimator", GripEstimator).state
        super().bind(scene)

    def start(self) -> Progress:
        return progress.start(self._estimate)

    def advance(self, last: Progress, dt: float) -> Progress:
        return progress.advance(last, self._estimate, dt)


class HoleFilter(Stage[Belief]):
    """Keeps the belief about where the hole is, from the heights at which the plug has rested.

    Args:
        model: What the filter assumes of the errors. None: the defaults.
    """

    def __init__(self, blueprint: Blueprint, model: Model | None = None) -> None:
        self._model = model or Model()

    def bind(self, scene: Scene) -> None:
        self._estimate = scene.get("grip_estimator", GripEstimator).state
        self._height_map = scene.get("sensor_model", SensorModel).height_map()
        super().bind(scene)

    def start(self) -> Belief:
        return belief.start(self._estimate, self._model)

    def advance(self, last: Belief, dt: float) -> Belief:
        return belief.advance(last, self._estimate, self.plan, self._height_map, self._model)


class HoleEstimator(Stage[Summary]):
    """Keeps that belief in a few numbers.

    Args:
        near: The distance, in m, at which a place counts for 1/e as the one to try next.
    """

    def __init__(self, blueprint: Blueprint, near: float = 0.0042) -> None:
        if near <= 0:
            raise ConfigError(f"near must be above 0 m, and is {near}.")
        self._near = near

    def bind(self, scene: Scene) -> None:
        self._estimate = scene.get("grip_estimator", GripEstimator).state
        self._belief = scene.get("hole_filter", HoleFilter).state
        super().bind(scene)

    def start(self) -> Summary:
        return belief.summarise(self._belief, self._estimate, self._near)

    def advance(self, last: Summary, dt: float) -> Summary:
        return self.start()


class HoleSeatDetector(SeatJudge[HoleVerdict]):
    """Keeps the skill's verdict on whether the plug is seated, by the hole filter's belief."""

    @property
    def seated(self) -> Tensor:
        return self.state.seated

    def bind(self, scene: Scene) -> None:
        self._estimate = scene.get("grip_estimator", GripEstimator).state
        self._belief = scene.get("hole_filter", HoleFilter).state
        self._summary = scene.get("hole_estimator", HoleEstimator).state
        self._play = scene.get("sensor_model", SensorModel).height_map().play[:, 0]
        super().bind(scene)

    def start(self) -> HoleVerdict:
        return hole_verdict.start(self._estimate)

    def advance(self, last: HoleVerdict, dt: float) -> HoleVerdict:
        return hole_verdict.advance(
            last, self._estimate, self._belief, self._summary, self.plan, self._play, dt
        )
