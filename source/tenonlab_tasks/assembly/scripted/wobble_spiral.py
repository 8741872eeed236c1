"""The spiral search for a real arm: the baseline to beat under the realistic protocol.

It has the actor's tare, servo and wobble, and searches blindly. A round spiral turns the plug in
the hand, so this one is flattened: quick strokes along y and a slow sway along x, both growing.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab_tasks.assembly.scripted import pace
from tenonlab_tasks.assembly.scripted.pace import Pace, ramp
from tenonlab_tasks.assembly.scripted.turning import NEAR_ENTRY
from tenonlab_tasks.assembly.scripted.wobble_script import WobbleScript
from tenonlab_tasks.assembly.scripted.wobble_turn import Turn
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan
from tenonlab_tasks.assembly.skill.wobble import Command, Servo

CENTRE_GAIN = 0.4  # the share of the way that the wobble's centre goes in a step


@dataclass(kw_only=True)
class Spiral:
    sway: Range = (0.0018, 0.0062)
    """m: the least and the greatest."""
    stroke: Range = (0.0036, 0.0064)
    """m, likewise."""
    sweep_seconds: float = 5.2
    """From the least to the greatest. The spiral then winds in again."""
    lean_degrees: float = 8.4
    dip: float = 0.0009
    """m at most by which the lean may lower the plug's edge."""
    twist_degrees: float = 2.8
    jammed: float = 0.5
    """The share of the wobble for a plug that has just got stuck below its first landing."""
    follow: float = 0.36
    """The share of the way to a sinking plug that the spiral's centre goes in a step."""
    search_seconds: float = 2.0
    """For which it must have got a nut no deeper, before that is turned."""


# The defaults for a scene in which every fit is tight.
TIGHT_SPIRAL = Spiral(
    sway=(0.0012, 0.0045),
    stroke=(0.0021, 0.0041),
    sweep_seconds=5.7,
    lean_degrees=13.0,
    dip=0.0013,
    twist_degrees=3.3,
    jammed=0.26,
    follow=0.42,
)
TIGHT_PACE = Pace(search_press=10.6, insert_press=15.0, ease=0.8, sunk=0.0005)


class WobbleSpiral(WobbleScript):
    """Go to the goal, push down, and spiral outwards from the deepest point while that stalls.

    Args:
        spiral: Its shape. None: the defaults.
        descent: How fast and how hard it goes down. None: the defaults.
        action_name: The task's `WobbleAction`.
        turn: How a thread or a bayonet is turned. None: the defaults.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        spiral: Spiral | None = None,
        descent: Pace | None = None,
        action_name: str = "wobble",
        turn: Turn | None = None,
    ) -> None:
        super().__init__(env, action_name, turn)
        is_tight = bool(self.shape.is_tight.all())
        self._spiral = spiral or (TIGHT_SPIRAL if is_tight else Spiral())
        self._pace = descent or (TIGHT_PACE if is_tight else Pace())
        self._centre = env.state.zeros("centre", 2)

    def reset(self, mask: Tensor) -> None:
        assign(self._centre, mask, 0.0)

    def command(self, servo: Servo) -> Command:
        estimate = self.estimate
        height = estimate.offset[:, 2:]
        seated = pace.at_seat(height - 0.001, self.rim)  # It does not know the height's error.
        sinking = pace.sinking(estimate, self.descent, self.progress, self._pace)
        inserting = sinking.maximum(seated)
        searching = self.progress.landed * (1 - inserting)

        follow = self._spiral.follow * sinking * (1 - seated)
        self._centre.lerp_(estimate.offset[:, :2], follow)
        self._centre += inserting * pace.give_way(estimate, self._pace)
        wanted = torch.cat([self._centre, torch.zeros_like(estimate.tilt)], dim=1)

        is_high = ramp(height, self.rim + 0.004, self.rim + 0.008)
        clear = sinking.maximum(is_high) * ramp(height, 0.004, 0.008)
        return Command(
            centre_step=CENTRE_GAIN * (wanted - servo.centre),
            amplitude=searching * self._amplitude(),
            speed=pace.speed(estimate, servo, height, self.rim, clear, self._pace),
            press=pace.press(self.progress, sinking, seated, self._pace),
        )

    def is_in(self, plan: TurningPlan) -> Tensor:
        above_entry = self.estimate.offset[:, 2] - plan.entry_height
        has_searched = self.descent.stalled > self._spiral.search_seconds
        is_in = torch.where(plan.is_thread, has_searched, above_entry < NEAR_ENTRY)
        return is_in.unsqueeze(1) * self.progress.landed

    def _amplitude(self) -> Tensor:
        spiral = self._spiral
        stalled = self.descent.stalled.unsqueeze(1)
        swept = 1 - (stalled / spiral.sweep_seconds % 2 - 1).abs()
        depth = self.progress.landing_height - self.estimate.offset[:, 2:]
        jammed = (depth > self._pace.sunk) * ramp(stalled, 3.0, 1.5)
        amplitudes = [
            spiral.sway[0] + (spiral.sway[1] - spiral.sway[0]) * swept,
            spiral.stroke[0] + (spiral.stroke[1] - spiral.stroke[0]) * swept.sqrt(),
            self.lean(spiral.lean_degrees, spiral.dip),
            torch.zeros_like(swept) + spiral.twist_degrees * math.pi / 180,
        ]
        return torch.cat(amplitudes, dim=1) * (1 + (spiral.jammed - 1) * jammed)
