"""The turn of a thread or a bayonet, for the scripts whose action is a `WobbleAction`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.search_state import GripEstimator
from tenonlab_tasks.assembly.mdp.turning_state import TurnTracker
from tenonlab_tasks.assembly.mdp.wobble_action import WobbleAction
from tenonlab_tasks.assembly.scripted.pace import ramp
from tenonlab_tasks.assembly.skill.turning import UNDER_WAY
from tenonlab_tasks.assembly.skill.wobble import Command

CENTRE_GAIN = 0.3  # the share of the way to upright that the wobble's centre goes in a step


@dataclass(kw_only=True)
class Turn:
    press: float = 7.0
    """N along the axis, by which a nut's chamfer centres it."""
    speed: float = 0.017
    """m/s downwards, while nothing bears the plug."""
    pace: float = 0.45
    """The share of the action's greatest speed. A faster turn tilts a soft arm's hand."""
    give: float = 0.00005
    """m a step by which the plug yields to each N from the side."""
    search_press: float = 5.0
    """N at most on a nut that seeks its bolt. More would tip it over in the hand."""
    search_stroke: float = 1.4
    """A factor on its strokes."""
    search_lean: float = 0.04
    """rad at most, likewise. Its chamfer finds the bolt, and a wide swing would throw it off."""


class WobbleTurn:
    """Stop the wobble, press, and turn. The plug yields sideways, since its grasp is off-centre."""

    def __init__(self, env: ManagerBasedRLEnv, action: WobbleAction, turn: Turn) -> None:
        tracker = env.scene.get("turning", TurnTracker)
        self.plan = tracker.plan
        self._state = tracker.state
        self._estimate = env.scene.get("grip_estimator", GripEstimator).state
        self._action = action
        self._turn = turn

    def __call__(self, search: Command, is_in: Tensor) -> Tensor:
        """(num_envs, 12): the turn where a plug `is_in` (N, 1), and the `search` elsewhere."""
        away = self._state.in_this_try.abs().unsqueeze(1)
        under_way = ramp(away, UNDER_WAY / 2, UNDER_WAY) * self.plan.is_thread.unsqueeze(1)
        share = is_in.maximum(under_way) * self.plan.turns.unsqueeze(1)
        blend = self._gentler(search).lerp(self._held(), share)
        return torch.cat([self._action.action_for(blend), self._turn.pace * (2 * share - 1)], dim=1)

    def _gentler(self, search: Command) -> Command:
        turn = self._turn
        strokes, lean, twist = search.amplitude.split([2, 1, 1], dim=1)
        lean = lean.clamp(-turn.search_lean, turn.search_lean)
        for_nut = search._replace(
            amplitude=torch.cat([turn.search_stroke * strokes, lean, 0 * twist], dim=1),
            press=search.press.clamp(max=turn.search_press),
        )
        return search.lerp(for_nut, self.plan.is_thread.unsqueeze(1).float())

    def _held(self) -> Command:
        turn = self._turn
        servo = self._action.state
        sideways = turn.give * self._estimate.wrench[:, :2].clamp(-5.0, 5.0)
        ones = torch.ones_like(servo.height)
        return Command(
            centre_step=torch.cat([sideways, -CENTRE_GAIN * servo.centre[:, 2:]], dim=1),
            amplitude=torch.zeros_like(servo.amplitude),
            speed=turn.speed * ones,
            press=turn.press * ones,
        )
