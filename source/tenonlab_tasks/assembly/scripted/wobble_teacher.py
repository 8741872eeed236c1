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
from tenonlab_tasks.assembly.scripted.wobble_script import WobbleScript
from tenonlab_tasks.assembly.skill import grip_frame
from tenonlab_tasks.assembly.skill.wobble import Command, Servo

SAFE_TORQUE = 0.07  # Nm between the pads
LEAST_STROKE = 0.0025  # m; with less, friction holds the plug still


@dataclass(kw_only=True)
class Search:
    gain: float = 0.28
    """The share of the way to the hole that the centre goes in a step."""
    sway_speed: float = 0.00035
    """m a step at most along x while the plug is on the rim, or it would turn in the hand."""
    relief: float = 0.002
    """m a step that it backs off along x, for each Nm that threatens to turn it."""
    sway: float = 0.0006
    """m, when the hole's place is certain."""
    sway_per_spread: float = 0.38
    stroke: float = 0.0029
    """m, likewise."""
    stroke_per_spread: float = 1.9
    lean_degrees: float = 8.5
    certain_lean: float = 0.25
    """The share of that lean that is left when the hole's place is certain."""
    dip: float = 0.0012
    """m at most by which the lean may lower the plug's edge."""
    twist_degrees: float = 2.3
    over_hole: float = 0.45
    """The share of the wobble that is left when the plug is over the hole."""
    margin: float = 1.45
    """How far the stroke keeps from the rim's edge, in units of the spread."""
    probe: float = 2.2
    """How far it feels for the walls at the seat, in units of the spread."""


class _Situation(NamedTuple):
    """Each is (N, 1), from 0 to 1. Blends, and no switches, are what a network can learn."""

    searching: Tensor
    over_hole: Tensor
    inserting: Tensor
    """Sinking, or at the seat."""
    seated: Tensor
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
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        search: Search | None = None,
        descent: Pace | None = None,
        action_name: str = "wobble",
    ) -> None:
        super().__init__(env, action_name)
        self._search = search or Search()
        self._pace = descent or Pace()
        self._belief = env.scene.get("hole_filter", HoleFilter).state
        self._hole = env.scene.get("hole_estimator", HoleEstimator).state

    def command(self, servo: Servo) -> Command:
        situation = self._situation()
        return Command(
            centre_step=self._centre_step(servo, situation),
            amplitude=self._amplitude(situation),
            speed=self._speed(servo, situation),
            press=self._press(situation),
        )

    def _situation(self) -> _Situation:
        progress = self.progress
        height = self._hole.height
        is_open, _, trapped = self._belief.chances.split(1, dim=1)
        seated = pace.at_seat(height, self.rim)
        inserting = seated.maximum(pace.sinking(self.estimate, self.descent, progress, self._pace))
        lifting = ramp(trapped, 0.35, 0.7)
        unloaded = ramp(progress.mean_wrench[:, 2:3], 1.0, 0.3)
        aloft = progress.landed * unloaded * ramp(is_open, 0.6, 0.3)
        return _Situation(
            searching=progress.landed * (1 - inserting) * (1 - lifting) * (1 - aloft),
            over_hole=ramp(is_open, 0.5, 0.85),
            inserting=inserting,
            seated=seated,
            lifting=lifting,
            aloft=aloft,
        )

    def _centre_step(self, servo: Servo, now: _Situation) -> Tensor:
        search = self._search
        estimate = self.estimate
        mean_x, mean_y = self._hole.hole.split(1, dim=1)
        wanted = [
            mean_x.lerp(self._hole.likeliest_x, now.searching),
            mean_y,
            torch.zeros_like(self._hole.hole),
            estimate.tilt[:, 2:] * now.inserting,  # The yaw that let it in is right.
        ]
        step = search.gain * (torch.cat(wanted, dim=1) - servo.centre)
        x, y, turn = step.split([1, 1, 3], dim=1)

        torque = grip_frame.pad_torque(estimate, self.action.sensors.plan)
        excess = (torque - torque.clamp(-SAFE_TORQUE, SAFE_TORQUE)).clamp(-0.1, 0.1)
        slowly = x.clamp(-search.sway_speed, search.sway_speed)
        x = x.lerp(slowly, now.searching) - search.relief * excess
        lateral = torch.cat([x, y], dim=1) + now.inserting * pace.give_way(estimate, self._pace)
        # A trapped plug is not pushed against the wall, which would turn it in the hand.
        stay = search.gain * (estimate.offset[:, :2] - servo.centre[:, :2])
        return torch.cat([lateral.lerp(stay, now.lifting), turn], dim=1)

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
        # A loose fit leaves the place unknown at the seat too, until the plug has felt the walls.
        has_time = ramp(self.progress.near_seat, 3.6, 3.2) * ramp(self.progress.elapsed, 8.6, 8.2)
        probing = now.seated * (1 - now.lifting) * has_time * ramp(spread_y, 0.0006, 0.0009)

        unsure = ramp(spread_x.maximum(spread_y), 0.0003, 0.001).maximum(doubt / 2)
        lean = search.certain_lean + (1 - search.certain_lean) * unsure
        amplitudes = [
            share * sway,
            share * stroke + probing * search.probe * spread_y,
            share * lean * self.lean(search.lean_degrees, search.dip),
            now.searching * (1 + stalled) * search.twist_degrees * math.pi / 180,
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
        return pace.press(self.progress, inserting, now.seated, self._pace)
