"""What takes the place of the search's filter, action and verdict, where some plugs turn."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.mdp.search_state import HoleFilter, HoleSeatDetector
from tenonlab_tasks.assembly.mdp.stage import choose
from tenonlab_tasks.assembly.mdp.turning_state import TurnTracker
from tenonlab_tasks.assembly.mdp.wobble_action import WobbleAction
from tenonlab_tasks.assembly.skill import turning_verdict
from tenonlab_tasks.assembly.skill.action import Target
from tenonlab_tasks.assembly.skill.belief import Belief
from tenonlab_tasks.assembly.skill.hole_verdict import HoleVerdict
from tenonlab_tasks.assembly.skill.turning import HOLDING, UNDER_WAY
from tenonlab_tasks.assembly.skill.wobble import Servo, Tuning


class TurnedHoleFilter(HoleFilter):
    """The map holds only at the yaw at which the plug enters, so the belief rests in the turn.

    It begins anew for a thread that was missed.
    """

    def bind(self, scene: Scene) -> None:
        self._turning = scene.get("turning", TurnTracker).state
        super().bind(scene)

    def advance(self, last: Belief, dt: float) -> Belief:
        angle = self._turning.in_this_try
        resting = choose(angle > 0, last, self.start())
        return choose(angle.abs() > UNDER_WAY, resting, super().advance(last, dt))


class TurnedWobbleAction(WobbleAction):
    """Its servo begins anew after a regrip, in which it would wind up against nothing."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        strokes_per_second: float,
        max_force: float,
        tuning: Tuning | None = None,
    ) -> None:
        self._turning = env.scene.get("turning", TurnTracker).state
        super().__init__(env, strokes_per_second, max_force, tuning)

    def yields(self, env: ManagerBasedRLEnv) -> Tensor:
        # The stage `turning` yields to a thread's torque. Two such loops would make a nut rattle.
        is_thread = env.scene.get("turning", TurnTracker).plan.is_thread
        return super().yields(env) * ~is_thread.unsqueeze(1)

    def act(self, last: Servo, actions: Tensor) -> tuple[Target, Servo]:
        target, servo = super().act(last, actions)
        return target, choose(self._turning.phase == HOLDING, servo, self.start())


class TurnedHoleSeatDetector(HoleSeatDetector):
    """The skill's verdict. A plug that does not turn keeps that of the base class."""

    def bind(self, scene: Scene) -> None:
        self._tracker = scene.get("turning", TurnTracker)
        super().bind(scene)

    def advance(self, last: HoleVerdict, dt: float) -> HoleVerdict:
        pushed = super().advance(last, dt)
        plan = self._tracker.plan
        turned = turning_verdict.is_seated(pushed.rested, self._tracker.state, self._estimate, plan)
        return pushed._replace(seated=torch.where(plan.turns, last.seated | turned, pushed.seated))
