"""The teacher for a real arm, from which the warm start learns by DAgger.

It is not privileged: it heads for where the filter believes the hole to be. Labels from the true
state are mostly noise to the actor, which would learn a few thousand episodes by heart instead.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.search_state import HoleEstimator, HoleFilter
from tenonlab_tasks.assembly.scripted import pace
from tenonlab_tasks.assembly.scripted.pace import Pace, ramp
from tenonlab_tasks.assembly.scripted.tight_fit import Tight, TightFit
from tenonlab_tasks.assembly.scripted.wobble_script import WobbleScript
from tenonlab_tasks.assembly.scripted.wobble_turn import Turn
from tenonlab_tasks.assembly.skill import grip_frame
from tenonlab_tasks.assembly.skill.belief import STILL
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan
from tenonlab_tasks.assembly.skill.wobble import Command, Servo

SAFE_TORQUE = 0.07  # Nm between the pads
LEAST_STROKE = 0.0025  # m; with less, friction holds the plug still
SHORTEST_LEVER = 0.025  # m from the pads to the plug's end; a shorter plug hardly turns
MOST_RIGHTING = 0.045  # rad by which the hand turns about y

LAST_RESORT = (12.0, 13.0)  # s into an episode, from when a nut that lies still is turned anyway


@dataclass(kw_only=True)
class Search:
    gain: float = 0.28
    """The share of the way to the hole that the centre goes in a step."""
    sway_speed: float = 0.00035
    """m a step at most along x while the plug touches, or it would turn in the hand."""
    relief: float = 0.002
    """m a step that it backs off along x, for each Nm that threatens to turn it."""
    sway: float = 0.0004
    """m, when the hole's place is certain."""
    sway_per_spread: float = 0.23
    stroke: float = 0.0029
    """m, likewise."""
    stroke_per_spread: float = 1.9
    lean_degrees: float = 8.5
    certain_lean: float = 0.25
    """The share of that lean that is left when the hole's place is certain."""
    dip: float = 0.0012
    """m at most by which the lean may lower the plug's edge."""
    twist_degrees: float = 1.2
    stalled_twist_degrees: float = 4.6
    """The twist once the search has stalled, as it does if the yaw is wrong."""
    over_hole: float = 0.45
    """The share of the wobble that is left when the plug is over the hole."""
    margin: float = 1.45
    """How far the stroke keeps from the rim's edge, in units of the spread."""
    probe: float = 2.2
    """How far it feels for the walls at the seat, in units of the spread."""
    at_wall: float = 0.4
    """The share of the stroke that is left when it meets a wall."""
    stuck_stroke: float = 0.6
    """The same when the plug is stuck in the hole."""
    stuck_press: float = 3.5
    """N then, so that its end can slide off a ledge."""
    stuck_gain: float = 0.05
    """`gain` then. The walls know the hole's place better than the filter."""
    righting: float = 0.4
    """The share of the filter's slip by which the hand turns a plug in the hole upright."""
    righting_by_place: float = 0.12
    """The same for the hole's x, since a hole that seems far off is partly slip."""
    compliance: float = 0.3
    """rad by which the hand yields about y to each Nm from the hole."""
    centred: float = 0.0009
    """m within which a nut must surely be of its bolt's axis, to be turned."""


class _Situation(NamedTuple):
    """Each is (N, 1), from 0 to 1. Blends, and no switches, are what a network can learn."""

    searching: Tensor
    over_hole: Tensor
    inserting: Tensor
    """Sinking, or at the seat."""
    seated: Tensor
    stuck: Tensor
    """In the hole, and searching again, as on a ledge or at a second bore."""
    lifting: Tensor
    """Out of a place from which a wall bars the way to the hole."""
    aloft: Tensor
    """In the air again after that, where it waits until it is over the hole."""


class WobbleTeacher(WobbleScript):
    """Wobble about the likeliest place of the hole, as widely as that is uncertain.

    Args:
        search: How. None: the defaults.
        descent: How fast and how hard. None: the defaults.
        action_name: The task's `WobbleAction`.
        turn: How a thread or a bayonet is turned. None: the defaults.
        tight: What changes in a tight fit. None: the defaults.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        search: Search | None = None,
        descent: Pace | None = None,
        action_name: str = "wobble",
        turn: Turn | None = None,
        tight: Tight | None = None,
    ) -> None:
        super().__init__(env, action_name, turn)
        self._search = search or Search()
        self._pace = descent or Pace()
        self._belief = env.scene.get("hole_filter", HoleFilter).state
        self._tight = TightFit(env, self.shape, tight or Tight())
        self._hole = env.scene.get("hole_estimator", HoleEstimator).state

    def command(self, servo: Servo) -> Command:
        situation = self._situation()
        loose = Command(
            centre_step=self._centre_step(servo, situation),
            amplitude=self._amplitude(situation),
            speed=self._speed(servo, situation),
            press=self._press(situation),
        )
        return self._tight(loose, servo, situation.searching)

    def is_in(self, plan: TurningPlan) -> Tensor:
        hole = self._hole
        above_entry = hole.height - plan.entry_height.unsqueeze(1)
        miss = (hole.hole - self.estimate.offset[:, :2]).norm(dim=1, keepdim=True)
        doubt = miss.maximum(hole.spread.norm(dim=1, keepdim=True))
        is_centred = ramp(doubt, self._search.centred * 1.5, self._search.centred)
        funnel = self.rim - plan.entry_height.unsqueeze(1)
        is_nut_in = is_centred * ramp(above_entry, 0.65 * funnel, 0.45 * funnel)
        is_nut_in = is_nut_in.maximum(self._rests_in_chamfer(funnel))
        return torch.where(plan.is_thread.unsqueeze(1), is_nut_in, ramp(above_entry, 0.002, 0.001))

    def _rests_in_chamfer(self, funnel: Tensor) -> Tensor:
        """(N, 1). A nut that lands near its bolt's axis shows the filter no rim."""
        stalled = self.descent.stalled.unsqueeze(1)
        sunk = self.progress.landing_height - self.estimate.offset[:, 2:]
        has_sunk = ramp(sunk, 0.25 * funnel, 0.45 * funnel) * ramp(stalled, 1.0, 1.8)
        is_still = ramp(self.progress.mean_shift[:, 1:2], 2 * STILL, STILL)
        # One that landed deep shows no sinking either. But to turn a nut that is not in loses it.
        is_late = ramp(self.progress.elapsed, *LAST_RESORT)
        return is_still * has_sunk.maximum(is_late)

    def _situation(self) -> _Situation:
        progress = self.progress
        height = self._hole.height
        is_open, _, trapped = self._belief.chances.split(1, dim=1)
        seated = pace.at_seat(height, self.rim)
        inserting = seated.maximum(pace.sinking(self.estimate, self.descent, progress, self._pace))
        lifting = ramp(trapped, 0.35, 0.7)
        unloaded = ramp(progress.mean_wrench[:, 2:3], 1.0, 0.3)
        aloft = progress.landed * unloaded * ramp(is_open, 0.6, 0.3)
        searching = progress.landed * (1 - inserting) * (1 - lifting) * (1 - aloft)
        over_hole = ramp(is_open, 0.5, 0.85)
        in_hole = over_hole * ramp(height, self.rim - 0.001, self.rim - 0.002)
        return _Situation(
            searching=searching,
            over_hole=over_hole,
            inserting=inserting,
            seated=seated,
            stuck=searching * in_hole * ramp(self.descent.stalled.unsqueeze(1), 0.3, 0.8),
            lifting=lifting,
            aloft=aloft,
        )

    def _centre_step(self, servo: Servo, now: _Situation) -> Tensor:
        search = self._search
        estimate = self.estimate
        mean_x, mean_y = self._hole.hole.split(1, dim=1)
        wanted = [
            mean_x.lerp(self._hole.likeliest_x, now.searching) + self._tight.aim(),
            mean_y,
            torch.zeros_like(mean_x),
            now.inserting.maximum(now.stuck) * self._righting(),
            estimate.tilt[:, 2:] * now.inserting,  # The yaw that let it in is right.
        ]
        step = search.gain * (torch.cat(wanted, dim=1) - servo.centre)
        x, y, turn = step.split([1, 1, 3], dim=1)

        torque = grip_frame.pad_torque(estimate, self.action.sensors.plan)
        excess = (torque - torque.clamp(-SAFE_TORQUE, SAFE_TORQUE)).clamp(-0.1, 0.1)
        slowly = x.clamp(-search.sway_speed, search.sway_speed)
        x = (
            x.lerp(slowly, now.searching + now.inserting * (1 - now.lifting))
            - search.relief * excess
        )
        lateral = torch.cat([x, y], dim=1) + now.inserting * pace.give_way(estimate, self._pace)
        yielding = self._pace.give * self.progress.mean_wrench[:, :2].clamp(-5.0, 5.0)
        homing = search.stuck_gain * (self._hole.hole - servo.centre[:, :2])
        lateral = lateral.lerp(yielding + homing, now.stuck)
        # A trapped plug is not pushed against the wall, which would turn it in the hand.
        stay = search.gain * (estimate.offset[:, :2] - servo.centre[:, :2])
        return torch.cat([lateral.lerp(stay, now.lifting), turn], dim=1)

    def _righting(self) -> Tensor:
        """(N, 1) rad about y, which undo what the plug seems to have turned between the pads."""
        search = self._search
        slip = search.righting * self._belief.slipped
        slip = slip + search.righting_by_place * self._hole.hole[:, :1]
        turned = slip / self.action.sensors.plan.grasp_pos[:, 2:].clamp(min=SHORTEST_LEVER)
        pushed = search.compliance * self.progress.mean_wrench[:, 4:5]
        return (pushed - turned).clamp(-MOST_RIGHTING, MOST_RIGHTING)

    def _amplitude(self, now: _Situation) -> Tensor:
        search = self._search
        spread_x, spread_y = self._hole.spread.split(1, dim=1)
        # A belief that is sure and wrong would hold the plug still, and so never be corrected.
        stalled = ramp(self.descent.stalled.unsqueeze(1), 1.5, 4.5)
        doubt = stalled * ramp(self._hole.height, self.rim - 0.0015, self.rim - 0.0005)
        share = now.searching * (1 + (search.over_hole - 1) * now.over_hole * (1 - doubt))
        sway = search.sway + search.sway_per_spread * spread_x

        room = (self.shape.rim_width - search.margin * spread_y).clamp(min=LEAST_STROKE)
        stroke = (search.stroke + search.stroke_per_spread * spread_y).minimum(room)
        beyond_friction = self.progress.mean_load[:, 1:] - 0.7 * self.progress.mean_wrench[:, 2:3]
        stroke = stroke * (1 + (search.at_wall - 1) * ramp(beyond_friction, 0.5, 3.0))
        stroke = stroke * (1 + (search.stuck_stroke - 1) * now.stuck)
        # A loose fit leaves the place unknown at the seat too, until the plug has felt the walls.
        has_time = ramp(self.progress.near_seat, 3.6, 3.2) * ramp(self.progress.elapsed, 8.6, 8.2)
        probing = now.seated * (1 - now.lifting) * has_time * ramp(spread_y, 0.0006, 0.0009)

        unsure = ramp(spread_x.maximum(spread_y), 0.0003, 0.001).maximum(doubt / 2)
        lean = search.certain_lean + (1 - search.certain_lean) * unsure
        more_twist = (search.stalled_twist_degrees - search.twist_degrees) * stalled
        amplitudes = [
            share * sway,
            share * stroke + probing * search.probe * spread_y,
            share * lean * self.lean(search.lean_degrees, search.dip),
            now.searching * (search.twist_degrees + more_twist) * math.pi / 180,
        ]
        return torch.cat(amplitudes, dim=1)

    def _speed(self, servo: Servo, now: _Situation) -> Tensor:
        clear = self._belief.chances[:, 1:2] ** 2
        down = pace.speed(self.estimate, servo, self._hole.height, self.rim, clear, self._pace)
        miss = (self.estimate.offset[:, :2] - self._hole.hole).norm(dim=1, keepdim=True)
        down = down * (1 - now.aloft * ramp(miss, 0.0015, 0.003))
        return down - now.lifting * (down + self._pace.falling_speed)

    def _press(self, now: _Situation) -> Tensor:
        inserting = self.progress.landed * (1 - now.searching)
        press = pace.press(self.progress, inserting, now.seated, self._pace)
        return press + now.stuck * (self._search.stuck_press - press)
