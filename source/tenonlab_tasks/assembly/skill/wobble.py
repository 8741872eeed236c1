"""The action for a real arm: the policy steers a wobbling plug, and a servo makes the arm follow.

The plug strokes to and fro along y with its leading edge low, so that the edge dips into the hole
and catches on the far wall. It sways along x only slowly. While it slides along y there is little
friction along x, and so it does not turn between the pads. All is in the grip's frame.

Across the axis the servo controls the pose. With e its error and v the reference's velocity,

    target = reference + proportional e + integral ∫e dt + lead v + friction tanh(v / v₀) + resonant

where the last term learns the error that repeats with each stroke. Along the axis the servo
controls the measured force, by admittance. So neither depends much on the arm's stiffness or its
dry friction. In a tight fit the centre also yields to the walls' torque.

A pose here has five entries: x and y in m, and then the rotation vector in rad.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import require_positive
from tenonlab_tasks.assembly.skill.estimator import Estimate

Pair = tuple[float, float]
"""A value for the position, and one for the rotation."""

CREEP = (0.003, 0.03)  # m/s and rad/s: v₀, below which the friction's feedforward fades
MAX_CENTRE = (0.012, 0.07)  # m and rad from the goal
MAX_LAG = (0.01, 0.25)  # m and rad by which the centre may run ahead of the plug
MAX_INTEGRAL = (0.012, 0.04)  # m and rad
MAX_RESONANT = (0.01, 0.06)  # m and rad
MAX_SPRING = 0.04  # m by which the target may be below the plug: 16 N at 400 N/m
MAX_LIFT = 0.01  # m by which it may be above
MAX_RETREAT = 0.04  # m/s
SMOOTHING = 0.4  # the share of the newest command in the amplitudes
BLOCKING_TORQUES = (0.12, 0.3)  # Nm about z from which a twist may be blocked, and from which it is
MORE_YAW = 0.12  # rad further from the goal, for a gear that meshes one tooth over
TWIST_GROWTH = 0.06  # rad/s at which it then grows again
_GAINS = ("proportional", "integral", "lead", "friction", "resonant", "yielding")


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The wobble's rhythm and the servo's gains. Phases are in rad of a stroke."""

    strokes_per_sway: float = 3.3
    """Neither this nor the next is a whole number, so that the path does not repeat."""
    strokes_per_twist: float = 2.4
    lean_phase: float = -1.35
    """At -π/2 the leading edge is lowest in the middle of a stroke."""
    proportional: Pair = (1.1, 0.2)
    integral: Pair = (2.7, 1.4)
    """1/s."""
    lead: Pair = (0.15, 0.14)
    """s: about the arm's damping over its stiffness."""
    friction: Pair = (0.0016, 0.006)
    """m and rad: about the dry friction over the stiffness."""
    resonant: Pair = (0.17, 0.02)
    """The share of a step's error that is learned."""
    resonant_phase: Pair = (1.6, 1.7)
    """About the arm's lag at the stroke's frequency."""
    resonant_leak: float = 0.025
    """The share of what was learned that a step forgets."""
    coupling: Pair = (0.025, 0.016)
    """m/rad along y, with the lean and a quarter of a stroke behind it. Leaning swings the whole
    wrist, whose inertia would drag the plug's end along."""
    admittance: float = 0.005
    """m/s for each N of error in the force along the axis."""
    yielding: tuple[float, float, float] = (0.18, 0.45, 0.18)
    """rad/s by which the centre turns with each Nm about x, y and z, in a tight fit."""

    def __post_init__(self) -> None:
        require_positive(self, "strokes_per_sway", "strokes_per_twist", "admittance")
        for name, value in vars(self).items():
            numbers = value if isinstance(value, tuple | list) else [value]
            if not all(map(math.isfinite, numbers)):
                raise BadKeyError(name, f"must be finite, and is {value}.")
            if name in _GAINS and min(numbers) < 0:
                raise BadKeyError(name, f"must be 0 or more, and is {value}.")
        if not 0 <= self.resonant_leak <= 1:
            problem = f"is a share from 0 to 1, and is {self.resonant_leak}."
            raise BadKeyError("resonant_leak", problem)


class Command(NamedTuple):
    """What a policy asks for in one control step."""

    centre_step: Tensor
    """(N, 5) m and rad by which the wobble's centre moves."""
    amplitude: Tensor
    """(N, 4): the sway and the stroke in m, and the lean about x and the twist about z in rad."""
    speed: Tensor
    """(N, 1) m/s downwards while nothing resists. Negative lifts."""
    press: Tensor
    """(N, 1) N, above 0: the force along the axis at which the descent stops."""

    def lerp(self, other: "Command", share: Tensor) -> "Command":
        """A blend with `share`, (N, 1), of the other."""
        return Command(*(a.lerp(b, share) for a, b in zip(self, other, strict=True)))


class Servo(NamedTuple):
    centre: Tensor
    """(N, 5): the pose about which the plug wobbles."""
    amplitude: Tensor
    """(N, 4): the commanded one, smoothed."""
    phase: Tensor
    """(N, 1) rad of the stroke."""
    integral: Tensor
    """(N, 5): what the error so far adds to the target."""
    resonant: Tensor
    """(N, 2, 5): the cosine and the sine of the repeating error."""
    height: Tensor
    """(N, 1) m: the target's height above the seat."""


def pose_of(estimate: Estimate) -> Tensor:
    """(N, 5)."""
    return torch.cat([estimate.offset[:, :2], estimate.tilt], dim=1)


def start(estimate: Estimate) -> Servo:
    """A servo that holds the plug where it is."""
    pose = pose_of(estimate)
    zeros = torch.zeros_like(pose)
    return Servo(
        centre=pose,
        amplitude=zeros[:, :4],
        phase=zeros[:, :1],
        integral=zeros,
        resonant=torch.stack([zeros, zeros], dim=1),
        height=estimate.offset[:, 2:],
    )


class Wobble:
    """The servo's law, for a control step of `dt` seconds. A stroke goes there and back.

    Plugs yield to torque where `is_tight`, (N, 1), is 1. None: nowhere.
    """

    def __init__(
        self,
        tuning: Tuning,
        strokes_per_second: float,
        dt: float,
        device: torch.device,
        is_tight: Tensor | None = None,
    ) -> None:
        def per_axis(pair: Pair) -> Tensor:
            return torch.tensor([pair[0]] * 2 + [pair[1]] * 3, device=device)

        self._tuning = tuning
        self._dt = dt
        self._phase_step = 2 * math.pi * dt * strokes_per_second
        self._proportional = per_axis(tuning.proportional)
        self._integral = per_axis(tuning.integral)
        self._lead = per_axis(tuning.lead)
        self._friction = per_axis(tuning.friction)
        self._resonant = per_axis(tuning.resonant)
        self._resonant_phase = per_axis(tuning.resonant_phase)
        yielding = torch.tensor([0.0, 0.0, *tuning.yielding], device=device)
        tight = torch.zeros(1, 1, device=device) if is_tight is None else is_tight
        self._yielding = dt * yielding * tight
        self._tight_yaw = tight * torch.tensor([0.0, 0.0, 0.0, 0.0, 1.0], device=device)
        self._most_growth = 1 + (TWIST_GROWTH * dt - 1) * self._tight_yaw[:, 1:]
        self._creep = per_axis(CREEP)
        self._max_centre = per_axis(MAX_CENTRE) + MORE_YAW * self._tight_yaw
        self._max_lag = per_axis(MAX_LAG)
        self._max_integral = per_axis(MAX_INTEGRAL)
        self._max_resonant = per_axis(MAX_RESONANT)
        rates = [1 / tuning.strokes_per_sway, 1.0, 1.0, 1 / tuning.strokes_per_twist]
        self._rates = torch.tensor(rates, device=device)
        self._phases = torch.tensor([0.0, 0.0, tuning.lean_phase, 0.0], device=device)

    def step(self, last: Servo, command: Command, estimate: Estimate) -> tuple[Tensor, Servo]:
        """The plug's target, (N, 6) as an offset and a rotation vector, and the state after it."""
        pose = pose_of(estimate)
        last = self._let_go_of_twist(last, pose, estimate.wrench[:, 5:])
        phase = last.phase
        error = last.centre + self._offset(last.amplitude, phase) - pose
        centre_step = command.centre_step + self._yielding * estimate.wrench[:, 1:]
        centre = pose + _within(last.centre + centre_step - pose, self._max_lag)
        centre = _within(centre, self._max_centre)
        amplitude = last.amplitude.lerp(command.amplitude, SMOOTHING)
        amplitude = amplitude.minimum(last.amplitude + self._most_growth)
        integral = _within(last.integral + self._integral * self._dt * error, self._max_integral)
        clock = torch.stack([phase.cos(), phase.sin()], dim=1)
        learned = clock * (self._resonant * error).unsqueeze(1)
        resonant = last.resonant * (1 - self._tuning.resonant_leak) + learned
        resonant = _within(resonant, self._max_resonant)

        ahead = phase + self._resonant_phase
        target = (
            centre
            + self._offset(amplitude, phase)
            + self._proportional * error
            + integral
            + resonant[:, 0] * ahead.cos()
            + resonant[:, 1] * ahead.sin()
            + self._feedforward(amplitude, phase, centre - last.centre)
        )
        height = self._height(last.height, command, estimate)
        servo = Servo(centre, amplitude, phase + self._phase_step, integral, resonant, height)
        return torch.cat([target[:, :2], height, target[:, 2:]], dim=1), servo

    def _let_go_of_twist(self, servo: Servo, pose: Tensor, torque: Tensor) -> Servo:
        """A twist that meets the walls has found the yaw, and would only wedge the plug."""
        low, high = BLOCKING_TORQUES
        blocked = ((torque.abs() - low) / (high - low)).clamp(0.0, 1.0) * self._tight_yaw
        return servo._replace(
            centre=servo.centre.lerp(pose, blocked),
            amplitude=servo.amplitude * (1 - blocked[:, 1:]),
            integral=servo.integral * (1 - blocked),
            resonant=servo.resonant * (1 - blocked.unsqueeze(1)),
        )

    def _offset(self, amplitude: Tensor, phase: Tensor) -> Tensor:
        """(N, 5) from the centre."""
        swings = amplitude * (phase * self._rates + self._phases).sin()
        return torch.cat([swings[:, :3], torch.zeros_like(phase), swings[:, 3:]], dim=1)

    def _feedforward(self, amplitude: Tensor, phase: Tensor, centre_step: Tensor) -> Tensor:
        # The target takes effect about a step from now.
        later = self._offset(amplitude, phase + 1.5 * self._phase_step)
        sooner = self._offset(amplitude, phase + 0.5 * self._phase_step)
        velocity = (later - sooner + 0.4 * centre_step) / self._dt
        dragged = self._lead * velocity + self._friction * (velocity / self._creep).tanh()

        lean_phase = phase + self._tuning.lean_phase
        with_lean, behind_lean = self._tuning.coupling
        along_y = amplitude[:, 2:3] * (
            with_lean * lean_phase.sin() - behind_lean * lean_phase.cos()
        )
        return torch.cat([dragged[:, :1], dragged[:, 1:2] + along_y, dragged[:, 2:]], dim=1)

    def _height(self, last: Tensor, command: Command, estimate: Estimate) -> Tensor:
        admittance = (command.speed / command.press).clamp(min=self._tuning.admittance)
        rise = admittance * (estimate.wrench[:, 2:3] - command.press)
        rise = rise.maximum(-command.speed).clamp(max=MAX_RETREAT)
        height = estimate.offset[:, 2:]
        return height + (last + rise * self._dt - height).clamp(-MAX_SPRING, MAX_LIFT)


def _within(values: Tensor, bound: Tensor) -> Tensor:
    return values.minimum(bound).maximum(-bound)
