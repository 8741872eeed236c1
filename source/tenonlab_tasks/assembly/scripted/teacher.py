"""The privileged teacher, from which the warm start learns by DAgger.

It sees the true socket, so it is no baseline, and no actor can copy it exactly. An actor that
imitates it heads for where the hole most likely is, given its contacts so far, and circles about as
widely as it is unsure.
"""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import small_rotvec
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.cell.resolution import is_tight_push
from tenonlab_tasks.assembly.mdp.actions import action_mapping
from tenonlab_tasks.assembly.mdp.skill_state import DescentTracker, PoseEstimator
from tenonlab_tasks.assembly.mdp.turning_state import turns
from tenonlab_tasks.assembly.parts.symmetry import CONTINUOUS
from tenonlab_tasks.assembly.scripted.pace import ramp
from tenonlab_tasks.assembly.scripted.spiral import FUNNEL_SLOPE, SEAT_HEIGHT
from tenonlab_tasks.assembly.scripted.turning_teacher import TurnWhenIn

SEATED_BELOW = 0.0005  # m above the seat
INSIDE_BELOW = -0.002  # m above the rim
SEARCH_BELOW = 0.0045  # m above the rim
SEAT_GAIN = 1.3  # how many times the way to the seat is asked for
LEAST_RADIUS = 0.0004  # m
RADIUS_PER_MISS = 1.2  # the circle's radius at most, in units of the way to the hole
LEAST_TWIST = math.radians(0.5)
MISS_RATE = 0.15  # the share of the newest step in the running mean of the miss

# For a round plug in a tight fit.
SENSED_WITHIN = (0.001, 0.0016)  # m from the hole, where the wrench surely and hardly shows it
SWEEP_RADIUS = (0.0005, 0.0033)  # m
SWEEP_SECONDS = 3.0
SWEEP_GAIN = 2.4
SWEEP_PRESS = 2.0  # times the usual, so that a chamfer which catches also holds


class PrivilegedTeacher:
    """Go to the true hole and push down. While the descent stalls, circle and lean all round.

    A thread or a bayonet is turned once it is in.

    Args:
        turns_per_second: The circle's pace.
        radius: Of the circle after a second of searching, in m. It is never much more than the way
            to the hole.
        press: The downward step while searching, in m.
        gain: How many times the way to the next point is asked for.
        lean_degrees: How far the plug is leant, which lets the wrist measure where the rim ends.
        action_name: The task's `PlugStepAction`.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        turns_per_second: float,
        radius: float = 0.0035,
        press: float = 0.0025,
        gain: float = 2.0,
        lean_degrees: float = 4.0,
        action_name: str = "plug",
    ) -> None:
        self._parts = env.scene.get("parts", Parts)
        self._estimate = env.scene.get("pose_estimator", PoseEstimator).estimate
        self._descent = env.scene.get("descent", DescentTracker).descent
        self._mapping = action_mapping(env, action_name)
        self._angular_speed = 2 * math.pi * turns_per_second
        self._radius = radius
        self._press = press
        self._gain = gain
        self._lean = math.radians(lean_degrees)
        self._is_round_and_tight = self._parts.per_env(_is_round_and_tight).bool()
        self._miss = env.state.zeros("miss", 2)
        self._turning = TurnWhenIn(env, action_name) if turns(env) else None

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        stalled = self._descent.stalled
        height = self._parts.offset[:, 2]
        above_rim = height - self._parts.plan.disassembly_distance
        searching = (stalled > 0) & (above_rim < SEARCH_BELOW) & (height > SEATED_BELOW)
        angle = self._angular_speed * stalled
        outwards = torch.stack([angle.cos(), angle.sin()]) * searching

        sideways = self._sideways(searching, outwards)
        down = self._down(searching, above_rim)
        turn = self._turn(searching, outwards, angle)
        action = self._mapping.action_for(torch.cat([sideways.T, down.unsqueeze(1), turn], dim=1))
        return action if self._turning is None else self._turning(action)

    def _sideways(self, searching: Tensor, outwards: Tensor) -> Tensor:
        lateral = self._parts.offset[:, :2].T
        # A mean over the turn, or the circle's own radius would count as a miss and never shrink.
        mean_miss = self._miss.T.lerp(lateral, MISS_RATE)
        self._miss.copy_(torch.where(searching, mean_miss, lateral).T)
        growing = self._radius * self._descent.stalled.sqrt()
        radius = LEAST_RADIUS + torch.minimum(growing, RADIUS_PER_MISS * self._miss.norm(dim=1))
        homing = self._gain * (radius * outwards - lateral)
        return homing.lerp(self._sweep(outwards), self._is_blind() * searching)

    def _is_blind(self) -> Tensor:
        """From 0 to 1. A round, tight plug's wrench shows its hole only when nearly over it.

        The way there would then be noise to the actor, whose mean is to circle on the spot.
        """
        miss = self._parts.offset[:, :2].norm(dim=1)
        return ramp(miss, *SENSED_WITHIN) * self._is_round_and_tight

    def _sweep(self, outwards: Tensor) -> Tensor:
        """A spiral about the goal."""
        least, greatest = SWEEP_RADIUS
        swept = (self._descent.stalled / SWEEP_SECONDS).clamp(max=1.0)
        radius = least + (greatest - least) * swept.sqrt()
        return SWEEP_GAIN * (radius * outwards - self._estimate.offset[:, :2].T)

    def _down(self, searching: Tensor, above_rim: Tensor) -> Tensor:
        # The approach goes by the estimate, since the actor has had no contact yet.
        estimated = self._estimate.offset
        funnel = FUNNEL_SLOPE * estimated[:, :2].norm(dim=1)
        too_low = funnel - (estimated[:, 2] - self._parts.plan.disassembly_distance)
        approach = too_low.clamp(max=0.0) - self._press
        down = torch.where(above_rim < INSIDE_BELOW, -self._mapping.scale[2], approach)
        press = self._press * (1 + (SWEEP_PRESS - 1) * self._is_round_and_tight)
        down = torch.where(searching, -press, down)
        return torch.maximum(down, SEAT_GAIN * (SEAT_HEIGHT - self._parts.offset[:, 2]))

    def _turn(self, searching: Tensor, outwards: Tensor, angle: Tensor) -> Tensor:
        tilt = small_rotvec(self._parts.rotation) if self._turning is None else self._turning.tilt()
        tilt_error = tilt - self._estimate.tilt
        twist = (LEAST_TWIST + tilt_error[:, 2].abs() / 2) * (angle / 2).sin() * searching
        turn = torch.stack([self._lean * outwards[1], -self._lean * outwards[0], twist], dim=1)
        return turn - self._mapping.straighten * tilt_error


def _is_round_and_tight(assembly: Assembly) -> bool:
    return assembly.seat.order == CONTINUOUS and is_tight_push(assembly)
