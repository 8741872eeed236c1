"""The scripts for a plug that turns: the baseline's part, and the pull-out's.

Each takes the action of the same script for a straight mate, which finds the slot or the bolt, and
decides when that gives way to the turn.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.actions import action_mapping
from tenonlab_tasks.assembly.mdp.skill_state import DescentTracker, PoseEstimator
from tenonlab_tasks.assembly.mdp.turning_state import TurnTracker

PRESS = 0.002  # m: the downward step while turning. Times the stiffness, it is the force.
BEING_TURNED = 0.05  # rad of a try, from which a plug counts as being turned
NEAR_ENTRY = 0.0035  # m of estimated height: over three times the goal's error
LANDED_FORCE = 1.0  # N along the axis


class TurningScript:
    """What the scripts share."""

    def __init__(self, env: ManagerBasedRLEnv, action_name: str) -> None:
        tracker = env.scene.get("turning", TurnTracker)
        self._state = tracker.state
        self._plan = tracker.plan
        self._estimate = env.scene.get("pose_estimator", PoseEstimator).estimate
        self._mapping = action_mapping(env, action_name)

    def _action(
        self, straight: Tensor, is_in: Tensor, sideways: Tensor, down: Tensor | float
    ) -> Tensor:
        """(num_envs, 7): where a plug `is_in`, a step and the turn. Elsewhere it is `straight`."""
        step = torch.zeros_like(straight)
        step[:, :2] = sideways
        step[:, 2] = -down
        is_in = is_in & self._plan.turns
        moves = torch.where(is_in.unsqueeze(1), self._mapping.action_for(step), straight)
        # Until it is in, a plug is brought to the yaw at which it enters.
        is_early = self._state.in_this_try < -BEING_TURNED
        return torch.cat([moves, torch.where(is_in | is_early, 1.0, -1.0).unsqueeze(1)], dim=1)


@dataclass(kw_only=True)
class TurnTuning:
    search_seconds: float = 0.6
    """For which the spiral must have got a nut no deeper, before it is turned."""
    press: float = PRESS
    """The downward step while turning, in m."""
    centring: float = 0.5
    """The share of the way back to its deepest point that a nut is asked to go at first."""


class SearchThenTurn(TurningScript):
    """The baseline's turn, from what an actor reads."""

    def __init__(self, env: ManagerBasedRLEnv, tuning: TurnTuning, action_name: str) -> None:
        super().__init__(env, action_name)
        self._descent = env.scene.get("descent", DescentTracker).descent
        self._tuning = tuning

    def __call__(self, spiral: Tensor) -> Tensor:
        state = self._state
        estimate = self._estimate
        tuning = self._tuning
        in_this_try = state.in_this_try
        is_low = estimate.offset[:, 2] < self._plan.entry_height + NEAR_ENTRY
        is_borne = (estimate.wrench[:, 2] > LANDED_FORCE) & (estimate.shift[:, 2].abs() < 1e-4)
        bayonet_is_in = is_low & (is_borne | (in_this_try > BEING_TURNED))

        has_searched = self._descent.stalled > tuning.search_seconds
        nut_is_in = (has_searched & (state.missed == 0)) | (in_this_try > 0.2 * BEING_TURNED)
        to_deepest = (self._descent.deepest - estimate.offset)[:, :2]
        is_loose = self._plan.is_thread & (in_this_try < self._plan.catch_angle / 2)
        sideways = tuning.centring * to_deepest * is_loose.unsqueeze(1)
        is_in = torch.where(self._plan.is_thread, nut_is_in, bayonet_is_in)
        return self._action(spiral, is_in, sideways, tuning.press)


class TurnOut(TurningScript):
    """The pull-out's turn: to the yaw at which the plug went in, with no force along the axis."""

    def __call__(self, pull: Tensor) -> Tensor:
        plan = self._plan
        is_held = self._state.to_go(plan) > torch.where(plan.is_thread, 0.1, 0.01)
        action = self._action(pull, is_held, 0.0 * pull[:, :2], 0.0)
        action[:, -1] = 1.0
        return action
