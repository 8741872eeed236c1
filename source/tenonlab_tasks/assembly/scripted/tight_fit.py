"""What the teacher does otherwise in a tight fit, where the filter's cells are too coarse.

A round plug is caught by its chamfer, and so is swept along closer lines. One with corners is
canted, until a corner dips into the hole. It is then pushed into the hole's own corner by force,
and twisted until it sinks. In the hole a degree of tilt wedges either, so the hand yields.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.search_state import GripEstimator, HoleEstimator, ProgressTracker
from tenonlab_tasks.assembly.mdp.skill_state import DescentTracker
from tenonlab_tasks.assembly.scripted.pace import ramp
from tenonlab_tasks.assembly.skill import grip_frame
from tenonlab_tasks.assembly.skill.height_map import HeightMap
from tenonlab_tasks.assembly.skill.wobble import Command, Servo

GAIN = 0.28  # the share of the way that the wobble's centre goes in a step
FURTHEST = 0.006  # m from the goal to which a corner is pushed


@dataclass(kw_only=True)
class Tight:
    """Lengths are in m, angles in rad and forces in N."""

    sweep_step: float = 0.00026
    """The most that a round plug moves along x in a step."""
    sweep_sway: float = 0.5
    """This and the next three are factors on the search in a loose fit."""
    sweep_stroke: float = 0.55
    sweep_lean: float = 2.1
    sweep_press: float = 1.6
    chamfer: float = 0.0004
    """The dip from which a round plug that is held is on its chamfer."""

    aim: float = 0.26
    """How far short of the hole a canted plug strokes, in units of its edge's radius."""
    rim_lean: float = 0.065
    """A canted plug's fixed lean about x."""
    rim_stroke: float = 1.3
    """A factor on the stroke in a loose fit."""
    rim_press: float = 4.7
    sure: float = 0.0007
    """The filter's spread along y at which the corner counts as caught."""
    still: float = 0.0003
    """The mean travel in a step, up to which a plug is held."""
    load: float = 2.7
    """The mean force along y from which it is."""
    off_wall: float = 0.0018
    """How far from the believed wall a corner may be caught."""

    push_x: float = 2.8
    """The force with which a caught corner is pushed on."""
    push_y: float = 1.7
    advance_x: float = 0.00068
    """The step for each N by which that force falls short."""
    advance_y: float = 0.0001
    corner_stroke: float = 0.001
    """This and the next two are the wobble's amplitudes once the corner is caught."""
    corner_rock: float = 0.033
    corner_twist: float = 0.078
    corner_press: float = 3.5
    wall_press: float = 3.7
    """More of it, once the corner has stopped at the wall."""
    light_press: float = 2.2
    """What is left of both when the rim's friction is about to turn the plug between the pads."""
    slipping: Range = (0.06, 0.114)
    """Nm about the pads, over which the press falls to that."""

    inside: float = 0.00075
    """The depth below the rim from which a round plug is in."""
    corner_inside: float = 0.00027
    """The same for a canted one, beyond what it sinks with its high edge still on the rim."""
    blend: float = 0.00025
    """To either side of those depths, in which the hand changes over."""
    ledge: float = 0.9
    """Where a stalled plug bears, in half widths behind its axis, if that edge is on the rim."""
    above_rim: float = 0.00042
    """How far above the rim a tilted plug is taken to have landed."""
    give: float = 0.00015
    """The step by which it yields to each N from the side."""
    righting: float = 0.23
    """The share of the way to upright that it goes in a step, while it is barely in."""
    deep_righting: float = 0.1
    """The same further down, where the walls know better."""
    past_upright: float = 0.031
    """For a canted plug, which the push has turned between the pads."""
    stalled_sway: float = 0.0012
    """This and the next three are the wobble's amplitudes for a plug that stalls in the hole."""
    stalled_stroke: float = 0.0009
    stalled_lean: float = 0.02
    stalled_twist: float = 0.07
    stalled_press: float = 15.0
    slip_press: float = 4.3
    """What is left of the press on a canted plug that is about to turn between the pads."""
    tipping: float = 0.095
    """Nm: the most that the press may give about the pads, if the plug bears on its very edge."""
    slow_speed: float = 0.027
    """m/s for a plug so wide that this bounds its press."""


class TightFit:
    """Changes the command of each plug whose fit is tight, and leaves the others'."""

    def __init__(self, env: ManagerBasedRLEnv, shape: HeightMap, tight: Tight) -> None:
        estimator = env.scene.get("grip_estimator", GripEstimator)
        self._estimate = estimator.state
        self._rim = estimator.plan.disassembly_distance.unsqueeze(1)
        self._descent = env.scene.get("descent", DescentTracker).descent
        self._hole = env.scene.get("hole_estimator", HoleEstimator).state
        self._progress = env.scene.get("progress", ProgressTracker).state
        self._plan = estimator.plan
        self._shape = shape
        self._is_canted = shape.cant.sign()
        self._ones = torch.ones_like(shape.cant)
        self._tight = tight

    def aim(self) -> Tensor:
        """(N, 1) m along x from the hole, where a canted plug's corner is over it."""
        return -self._tight.aim * self._shape.edge_radius * self._is_canted

    def is_held(self) -> Tensor:
        """(N, 1) from 0 to 1: the strokes load the plug, and do not move it."""
        tight = self._tight
        is_still = ramp(self._progress.mean_shift[:, 1:2], 2 * tight.still, tight.still)
        return is_still * ramp(self._progress.mean_load[:, 1:], 0.6 * tight.load, tight.load)

    def __call__(self, loose: Command, servo: Servo, searching: Tensor) -> Command:
        """The command in place of `loose`. `searching` is (N, 1), from 0 to 1."""
        tight = self._tight
        canted = self._on_rim(loose, servo).lerp(self._in_corner(loose, servo), self._caught(servo))
        outside = self._sweep(loose, searching).lerp(canted, self._is_canted)

        sunk = self._progress.landing_height - self._estimate.offset[:, 2:]
        depth = (self._rim - self._hole.height).maximum(sunk - tight.above_rim)
        dip = depth + self._estimate.tilt[:, :1].abs() * self._shape.edge_radius
        on_chamfer = self.is_held() * ramp(dip, tight.chamfer / 2, tight.chamfer)
        inside = self._is_deep(depth).maximum(on_chamfer * (1 - self._is_canted))
        command = outside.lerp(self._in_hole(loose, servo, depth, searching), inside)
        return loose.lerp(command, self._shape.is_tight)

    def _is_deep(self, depth: Tensor) -> Tensor:
        tight = self._tight
        shape = self._shape
        on_edge = 0.9 * shape.cant * shape.half_width
        level = (tight.inside * self._ones).lerp(tight.corner_inside + on_edge, self._is_canted)
        # A plug that has turned in the hand seems deep, while its high edge lies on the rim.
        mean = self._progress.mean_wrench
        lever = mean[:, 4:5] / (mean[:, 2:3].clamp(min=4.0) * shape.half_width)
        is_stalled = ramp(self._descent.stalled.unsqueeze(1), 0.1, 0.3)
        on_ledge = ramp(lever, tight.ledge / 2, tight.ledge) * is_stalled * self._is_canted
        return ramp(depth, level - tight.blend, level + tight.blend) * (1 - on_ledge)

    def _sweep(self, loose: Command, searching: Tensor) -> Command:
        tight = self._tight
        x, others = loose.centre_step.split([1, 4], dim=1)
        most = tight.sweep_step * self._ones
        x = x.lerp(x.minimum(most).maximum(-most), searching)
        factors = self._columns(tight.sweep_sway, tight.sweep_stroke, tight.sweep_lean, 1.0)
        return Command(
            centre_step=torch.cat([x, others], dim=1),
            amplitude=factors * loose.amplitude,
            speed=loose.speed,
            press=(tight.sweep_press * loose.press).minimum(self._most_press()),
        )

    def _on_rim(self, loose: Command, servo: Servo) -> Command:
        sideways, _, yaw = loose.centre_step.split([2, 2, 1], dim=1)
        return Command(
            centre_step=torch.cat([sideways, self._canting(servo), yaw], dim=1),
            amplitude=self._columns(1.0, self._tight.rim_stroke, 0.0, 1.0) * loose.amplitude,
            speed=loose.speed,
            press=self._tight.rim_press * self._ones,
        )

    def _caught(self, servo: Servo) -> Tensor:
        tight = self._tight
        is_sure = ramp(self._hole.spread[:, 1:], 1.5 * tight.sure, tight.sure)
        off_wall = (servo.centre[:, 1:2] - self._hole.hole[:, 1:]).abs()
        return is_sure.maximum(self.is_held()) * ramp(off_wall, 2 * tight.off_wall, tight.off_wall)

    def _in_corner(self, loose: Command, servo: Servo) -> Command:
        tight = self._tight
        force_x, force_y = self._estimate.wrench[:, :2].split(1, dim=1)
        mean_x, mean_y = self._progress.mean_wrench[:, :2].split(1, dim=1)
        along_x = tight.advance_x * (tight.push_x + force_x)
        steps = [
            along_x.minimum(GAIN * (FURTHEST - servo.centre[:, :1])),
            tight.advance_y * (tight.push_y + (force_y + mean_y) / 2),
            self._canting(servo),
            -0.1 * GAIN * servo.centre[:, 4:],
        ]
        at_wall = ramp(-mean_x, 0.7 * tight.push_x, 0.95 * tight.push_x)
        press = tight.corner_press + tight.wall_press * at_wall
        return Command(
            centre_step=torch.cat(steps, dim=1),
            amplitude=self._columns(
                0.0, tight.corner_stroke, tight.corner_rock, tight.corner_twist
            ),
            speed=loose.speed,
            press=press.lerp(tight.light_press * self._ones, self._is_slipping()),
        )

    def _in_hole(self, loose: Command, servo: Servo, depth: Tensor, searching: Tensor) -> Command:
        tight = self._tight
        # A gear that lands on one neighbour's teeth tips over, in the hand and on its shaft.
        is_wide = ramp(self._most_press(), 10.0, 6.0)
        righting = tight.deep_righting + tight.righting * ramp(depth, 0.003, 0.0015).maximum(
            is_wide
        )
        upright = self._columns(0.0, -tight.past_upright * self._is_canted)
        # Corners are in at the right yaw, but a gear's teeth may meet further down.
        is_round = 1 - self._is_canted
        to_yaw = self._estimate.tilt[:, 2:] - servo.centre[:, 4:]
        steps = [
            tight.give * self._estimate.wrench[:, :2].clamp(-5.0, 5.0),
            righting * (upright - servo.centre[:, 2:4]),
            GAIN * to_yaw * (1 - searching * is_round),
        ]
        stalled = searching * ramp(self._descent.stalled.unsqueeze(1), 0.2, 0.5)
        twist = tight.stalled_twist * is_round
        stroke = tight.stalled_stroke * (1 + is_wide)
        wobble = self._columns(tight.stalled_sway, stroke, tight.stalled_lean, twist)
        press = loose.press.lerp(tight.stalled_press * self._ones, searching)
        press = press.lerp(tight.slip_press * self._ones, self._is_slipping() * self._is_canted)
        return Command(
            centre_step=torch.cat(steps, dim=1),
            amplitude=stalled * wobble,
            speed=loose.speed.lerp(loose.speed.minimum(tight.slow_speed * self._ones), is_wide),
            press=press.minimum(self._most_press()),
        )

    def _is_slipping(self) -> Tensor:
        of_late = self._progress.mean_wrench.lerp(self._estimate.wrench, 0.3)
        torque = grip_frame.pad_torque(self._estimate._replace(wrench=of_late), self._plan)
        return ramp(torque, *self._tight.slipping)

    def _most_press(self) -> Tensor:
        return self._tight.tipping / self._shape.half_width

    def _canting(self, servo: Servo) -> Tensor:
        """(N, 2): the step to the tilt at which the corner towards +x and +y is lowest."""
        tilt = self._columns(-self._tight.rim_lean, self._shape.cant)
        return GAIN * (tilt - servo.centre[:, 2:4])

    def _columns(self, *values: Tensor | float) -> Tensor:
        return torch.cat([value * self._ones for value in values], dim=1)
