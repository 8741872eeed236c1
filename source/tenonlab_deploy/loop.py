"""Running a plan on an arm: approach, settle, tare, the skill, and a stop whatever happens."""

import signal
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tenonlab_deploy.driver import ArmFault, Array, Driver, Reading, SetupError
from tenonlab_deploy.geometry import difference, displaced, lengths
from tenonlab_deploy.log import LogWriter, new_log
from tenonlab_deploy.plan import Plan
from tenonlab_deploy.signals import HeldSignals, held_signals

# Pairs are a distance and an angle, in m and rad.
NEAR_WAYPOINT = np.array([0.005, 0.05])
AT_START = np.array([0.001, 0.005])  # what settling aims at
NEAR_START = np.array([0.004, 0.04])  # what it accepts
AT_REST = np.array([0.0005, 0.005])  # of motion within REST_SECONDS, a pose's noise included
WIDEST_LAG = np.array([0.06, 0.3])
REST_SECONDS = 0.4
PATIENCE = 4.0  # s to come to a pose, and again to come to rest
TRIM_RATE = 2.0  # 1/s: well below a soft arm's bandwidth, so that trimming does not ring
LATEST_TICK = 2.0  # periods after the last


class Outcome(NamedTuple):
    """`status` is "seated", "failed" or "interrupted"."""

    status: str
    reason: str


class _Failure(Exception):
    pass


def run(plan: Plan, driver: Driver, log: str | Path) -> Outcome:
    """Move the arm, without asking. It has stopped by the time that this returns or raises.

    Ctrl-C, SIGTERM and SIGHUP stop it too, and then take their usual course.

    Args:
        plan: From `make_plan`, with the arm still where it was then.
        driver: The arm.
        log: The file for every reading and target. It must not exist.
    """
    with held_signals() as signals, new_log(Path(log), _header(plan)) as writer:
        outcome = Outcome("failed", "")
        try:
            outcome = _Loop(plan, driver, writer, signals).run()
        except (_Failure, SetupError) as failure:
            outcome = Outcome("failed", str(failure))
        except ArmFault as fault:
            outcome = Outcome("failed", f"the arm has a fault: {fault}")
        except KeyboardInterrupt:
            number = signals.received[0] if signals.received else signal.SIGINT
            outcome = Outcome("interrupted", signal.Signals(number).name)
            if not signals.received:
                raise
        except BaseException as error:
            outcome = Outcome("failed", repr(error))
            raise
        finally:
            signals.stopping = True
            try:
                driver.stop()
            except ArmFault as fault:
                outcome = Outcome("failed", f"{outcome.reason}; then, in stopping: {fault}")
            finally:
                with suppress(OSError):
                    writer.write(**outcome._asdict())
        return outcome


def _header(plan: Plan) -> dict[str, object]:
    return {
        "began": datetime.now().astimezone().isoformat(timespec="seconds"),
        "robot": plan.robot,
        "skill": str(plan.skill.path.absolute()),
        "part": plan.skill.part.name,
        "socket_pose": plan.socket_pose,
        "start": plan.start,
        "seat": plan.seat,
        "seat_depth": plan.skill.part.depth,
        **asdict(plan.impedance),
    }


class _Loop:
    def __init__(self, plan: Plan, driver: Driver, log: LogWriter, signals: HeldSignals) -> None:
        self._plan = plan
        self._driver = driver
        self._log = log
        self._signals = signals
        self._rate = plan.impedance.rate
        self._phase = "approach"
        self._trim = np.zeros(6)  # added to the approach's targets, against friction and sag
        self._now = driver.read()
        self._is_logged = False
        self._free_wrench = self._now.wrench

    def run(self) -> Outcome:
        try:
            self._start()
            self._approach()
            return self._insert(self._settle())
        finally:
            if not self._is_logged:  # The reading that ended it all matters most.
                with suppress(OSError):
                    self._log.write(phase=self._phase, **asdict(self._now), target=None)

    def _start(self) -> None:
        self._check_reading()
        if not self._is_within(NEAR_WAYPOINT, self._plan.legs[0].begin):
            raise _Failure("the arm has been moved since the plan was made. Start again")
        self._check_signals()
        self._driver.start(self._plan.impedance)
        self._now = self._driver.read()
        self._check_reading()
        self._free_wrench = self._now.wrench

    def _approach(self) -> None:
        for leg in self._plan.legs:
            # No leg begins before the last has ended, or the tool would cut the corner.
            if not self._come_to(leg.begin, NEAR_WAYPOINT):
                raise self._falls_short("a corner of its approach", leg.begin)
            for pose in leg.targets(self._rate):
                self._move_freely(pose)

    def _settle(self) -> Array:
        """Come to rest at the start pose, and return the mean wrench there."""
        self._phase = "settle"
        start = self._plan.start
        self._come_to(start, AT_START)

        recent: deque[Reading] = deque(maxlen=1 + int(np.ceil(REST_SECONDS * self._rate)))
        for _ in range(int(PATIENCE * self._rate)):
            self._move_freely(start)
            recent.append(self._now)
            is_still = all(self._is_within(AT_REST, each.tool_pose) for each in recent)
            if is_still and len(recent) == recent.maxlen:
                break
        else:
            raise _Failure("the tool does not come to rest at the start pose")
        if not self._is_within(NEAR_START, start):
            raise self._falls_short("the start pose", start)
        return np.mean([each.wrench for each in recent], axis=0)

    def _insert(self, tare: Array) -> Outcome:
        self._phase = "skill"
        self._record(tare=tare)
        skill = self._plan.skill
        skill.reset(self._plan.socket_pose, self._now.tool_pose, tare)
        while True:  # The skill has a time limit of its own.
            step = skill.step(self._now.tool_pose, self._now.wrench)
            if step.status != "running":
                return Outcome(step.status, step.reason)
            self._tick(step.target)

    def _come_to(self, pose: Array, tolerance: Array) -> bool:
        """Aim past `pose` by more and more, since friction holds a soft arm short of its target."""
        most = np.repeat(self._plan.touch, 3) / self._plan.impedance.stiffness
        for _ in range(int(PATIENCE * self._rate)):
            if self._is_within(tolerance, pose):
                return True
            error = difference(pose, self._now.tool_pose)
            self._trim = np.clip(self._trim + error * TRIM_RATE / self._rate, -most, most)
            self._move_freely(pose)
        return False

    def _move_freely(self, pose: Array) -> None:
        """One period of a move that should touch nothing."""
        contact = lengths(self._now.wrench - self._free_wrench)
        if (contact > self._plan.touch).any():
            force, torque = contact
            raise _Failure(
                f"the tool met something before the start pose ({force:.1f} N, {torque:.2f} Nm). "
                "Check the socket's pose and the grasp"
            )
        if not self._is_within(WIDEST_LAG, pose):
            raise self._falls_short("its path", pose)
        self._tick(displaced(pose, self._trim))

    def _tick(self, target: Array) -> None:
        self._check_signals()
        if not np.isfinite(target).all():
            raise _Failure("a target is not finite")
        self._record(phase=self._phase, **asdict(self._now), target=target)
        self._is_logged = True
        self._driver.follow(target)

        before = self._now.time
        self._now = self._driver.read()
        self._is_logged = False
        self._check_reading()
        elapsed = self._now.time - before
        if elapsed <= 0:
            raise ArmFault("its clock stands still")
        if elapsed > LATEST_TICK / self._rate:
            raise _Failure(
                f"a step took {1000 * elapsed:.0f} ms of a period of {1000 / self._rate:.0f} ms. "
                "Close other programs on this computer"
            )

    def _record(self, **fields: object) -> None:
        try:
            self._log.write(**fields)
        except OSError as error:
            raise _Failure(f"the log cannot be written: {error.strerror}") from None

    def _check_reading(self) -> None:
        if not all(np.isfinite(value).all() for value in asdict(self._now).values()):
            raise ArmFault("a reading is not finite")

    def _check_signals(self) -> None:
        if self._signals.received:
            raise KeyboardInterrupt

    def _is_within(self, tolerance: Array, pose: Array) -> bool:
        return bool((lengths(difference(pose, self._now.tool_pose)) <= tolerance).all())

    def _falls_short(self, what: str, pose: Array) -> _Failure:
        distance, angle = lengths(difference(pose, self._now.tool_pose))
        return _Failure(
            f"the tool is {1000 * distance:.1f} mm and {np.degrees(angle):.1f} degrees from "
            f"{what}. Look for an obstacle, a joint at its limit, or a load that is not declared"
        )
