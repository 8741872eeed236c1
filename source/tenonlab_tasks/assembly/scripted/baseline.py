"""The spiral search as a policy for an env. It reads what an actor reads, and acts as one does."""

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.actions import action_mapping
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import DescentTracker, PoseEstimator
from tenonlab_tasks.assembly.mdp.turning_state import turns
from tenonlab_tasks.assembly.scripted.spiral import Tuning, spiral_step
from tenonlab_tasks.assembly.scripted.turning import SearchThenTurn, TurnTuning

TIGHT_TUNING = Tuning(
    radius=(0.00035, 0.0039),
    sweep_seconds=2.1,
    press=0.0044,
    gain=1.7,
    lean_degrees=3.0,
    twist_degrees=0.43,
)


class SpiralSearch:
    """Go to the goal, push down, and spiral outwards from the deepest point while that stalls.

    Args:
        turns_per_second: The spiral's pace.
        protocol: Which of the `tunings` holds.
        tunings: The spiral's parameters, by the protocol that they were tuned for.
        action_name: The task's `PlugStepAction`.
        turn_tuning: When a thread or a bayonet is turned, and how. None: the defaults.
        tight_tuning: What holds under `standard` if every fit is tight. None: the defaults.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        turns_per_second: float,
        protocol: str,
        tunings: dict[str, Tuning],
        action_name: str = "plug",
        turn_tuning: TurnTuning | None = None,
        tight_tuning: Tuning | None = None,
    ) -> None:
        if protocol not in tunings:
            raise ConfigError(
                f"the spiral is not tuned for the protocol '{protocol}'. Add it to params.tunings."
            )
        self._tuning = tunings[protocol]
        if protocol == "standard" and env.scene.get("sensor_model", SensorModel).all_tight_pushes():
            self._tuning = tight_tuning or TIGHT_TUNING
        self._turns_per_second = turns_per_second
        self._mapping = action_mapping(env, action_name)
        self._turn = None
        if turns(env):
            self._turn = SearchThenTurn(env, turn_tuning or TurnTuning(), action_name)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        estimator = env.scene.get("pose_estimator", PoseEstimator)
        step = spiral_step(
            estimator.estimate,
            env.scene.get("descent", DescentTracker).descent,
            estimator.plan,
            self._tuning,
            self._turns_per_second,
            longest_step_down=self._mapping.scale[2],
        )
        action = self._mapping.action_for(step)
        return action if self._turn is None else self._turn(action)
