"""Watching the readings of a run for too much force, and for a sensor that has stopped.

A real sensor never repeats itself to the last bit, but a simulated one may: at rest, when blocked,
and with a wrench of zero in free space. So a repeat alone is no fault. It is one when the readings
contradict what the springs are doing.
"""

import math

import numpy as np

from tenonlab_deploy.driver import Array
from tenonlab_deploy.skill_file import Limits

HELD_FORCE_TIME = 0.2  # s for which a force counts as held
FROZEN_TIME = 0.3  # s of repeats, where the wrench is among them
FROZEN_POSE_TIME = 1.0  # s. It is longer, because friction in the joints can hold an arm a while.
CLEAR_FORCE = 1.0  # N that any sensor would show, and that would move a free arm
CLEAR_TRAVEL = 0.0005  # m over which no real wrench stays the same
OPPOSED_SHARE = 0.25  # of the springs' pull, which a wrench must oppose to explain a still tool
NO_WRENCH = 1e-6  # N and Nm: a simulator's rounding


class _Repeats:
    """How many steps a reading has stayed the same, and what has changed meanwhile.

    Attributes:
        pull_change: N by which the springs' pull has changed, at the most.
        travel: m that the tool has moved, at the most.
    """

    def __init__(self) -> None:
        self._begin(b"", np.zeros(3), np.zeros(3))

    def _begin(self, value: bytes, pull: Array, position: Array) -> None:
        self.steps = 0
        self.pull_change = 0.0
        self.travel = 0.0
        self._value = value
        self._first_pull = pull
        self._first_position = position

    def take(self, reading: Array, pull: Array, position: Array) -> None:
        value = reading.tobytes()
        if value != self._value:
            self._begin(value, pull, position)
            return
        self.steps += 1
        self.pull_change = max(self.pull_change, math.dist(pull, self._first_pull))
        self.travel = max(self.travel, math.dist(position, self._first_position))


class Watchdog:
    """Follows one run. `greatest_force` is that of its tared readings so far, in N.

    Args:
        tare: (6,) the wrench at rest.
        rate: Steps a second.
        stiffness: (6,) that of the springs between the tool and its target.
        limits: The skill's.
    """

    def __init__(self, tare: Array, rate: float, stiffness: Array, limits: Limits) -> None:
        self.greatest_force = 0.0
        self._tare = tare
        self._rate = rate
        self._stiffness = stiffness[:3]
        self._limits = limits
        self._is_biased = bool(np.abs(tare).max() > NO_WRENCH)
        self._is_noisy = self._is_biased  # until it reads as its tare again
        self._steps = 0
        self._steps_over_limit = 0
        self._pose = _Repeats()
        self._wrench = _Repeats()

    @property
    def is_in_doubt(self) -> bool:
        """Whether the readings have begun to repeat, and it is too early to call them frozen."""
        return 0 < min(self._pose.steps, self._wrench.steps) < FROZEN_TIME * self._rate

    def fault(self, tool: Array, wrench: Array, target: Array) -> str:
        """Take a step's finite readings, and the target that led to them. Empty if all is well."""
        force = wrench[:3] - self._tare[:3]
        pull = self._stiffness * (target[:3, 3] - tool[:3, 3])
        self._pose.take(tool, pull, tool[:3, 3])
        self._wrench.take(wrench, pull, tool[:3, 3])
        # The first step may be given the very reading that the reset had.
        if self._steps > 0 and self._is_noisy:
            self._is_noisy = bool(np.abs(wrench - self._tare).max() > NO_WRENCH)
        self._steps += 1
        self.greatest_force = max(self.greatest_force, math.hypot(*force))

        if self._is_biased and not wrench.any():
            return "the wrench reads exactly zero, as a Franka's does near a singularity"
        return self._too_much(math.hypot(*force)) or self._frozen(force, pull)

    def _too_much(self, force: float) -> str:
        limits = self._limits
        self._steps_over_limit = self._steps_over_limit + 1 if force > limits.force_limit else 0
        if force > limits.peak_force_limit:
            return f"too much force: {force:.4g} N, and {limits.peak_force_limit:g} N is the most"
        if self._steps_over_limit >= round(HELD_FORCE_TIME * self._rate, 6):
            return (
                f"too much force: {force:.4g} N, and over {limits.force_limit:g} N "
                f"for {HELD_FORCE_TIME:g} s"
            )
        return ""

    def _frozen(self, force: Array, pull: Array) -> str:
        pose_time = self._pose.steps / self._rate
        wrench_time = self._wrench.steps / self._rate
        if max(pose_time, wrench_time) < FROZEN_TIME:
            return ""
        strength = math.hypot(*pull)
        is_unopposed = strength > CLEAR_FORCE and -(force @ pull) < OPPOSED_SHARE * strength**2
        pull_changed = self._wrench.pull_change > CLEAR_FORCE

        if min(pose_time, wrench_time) >= FROZEN_TIME and (is_unopposed or pull_changed):
            return "the readings are frozen: pose and wrench repeat, though the target pulls"
        if pose_time >= FROZEN_POSE_TIME and is_unopposed:
            return "the tool's pose is frozen: it repeats, though nothing opposes the target's pull"
        # Without noise, free space reads as the tare, and steady sliding as one force.
        has_moved = self._wrench.travel > CLEAR_TRAVEL
        if wrench_time >= FROZEN_TIME and self._is_noisy and (pull_changed or has_moved):
            return "the wrench is frozen: it repeats, though the tool or its target moves"
        return ""
