"""A trained insertion, stepped by a robot's own control loop."""

import os
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tenonlab_deploy.arguments import as_array, as_pose, fault_of_pose, tidied
from tenonlab_deploy.driver import Array, SetupError
from tenonlab_deploy.skill_file import Part, SkillFile
from tenonlab_deploy.watchdog import Watchdog
from tenonlab_deploy.workspace import Workspace

Status = Literal["running", "seated", "failed"]

CONTACT_FORCE = 3.0  # N: above a wrist's noise and drift in free air, and below any landing


class Step(NamedTuple):
    """What the skill answers to one period's readings.

    Attributes:
        target: (4, 4) the tool's next target. Once the skill has ended, a pose to hold.
        status: "running", "seated" or "failed". After either of those two it stays the same.
        reason: Why it ended, in words. Empty while it runs.
    """

    target: Array
    status: Status
    reason: str


class Skill:
    """An assembly run's `skill.onnx`.

    Poses are 4 x 4 arrays in the robot's base frame, in metres. The tool frame lies between the
    fingertips. A wrench is the force and torque, (6,) in N and Nm, that the surroundings exert on
    the tool, about the tool's origin, in the base's axes, without the gripper's weight. It may be
    biased.

    Args:
        path: A run's folder, or its `skill.onnx`.
        part: The id of the part in the hand, if the run trained on several.
        regrips: Say that your loop sets the fingers to `grip_width` after each step. A skill that
            turns a thread needs that.

    Attributes:
        rate: Steps a second, in Hz.
        stiffness: (6,) N/m and Nm/rad, to set on the robot's impedance controller.
        damping: (6,) Ns/m and Nms/rad, likewise.
        grasp: (4, 4) the tool's pose in the frame of the plug's file, scaled to metres.
        part: The part's constants, such as `name`, `grasp_width` and `plug_mass`.
        limits: What makes it fail, such as `timeout` and `force_limit`.
        path: The file.

    Raises:
        SetupError: The file is no skill, or `part` names none of its parts.
    """

    def __init__(
        self, path: str | os.PathLike[str], part: str | None = None, regrips: bool = False
    ) -> None:
        self._file = SkillFile(path)
        self._run: _Run | None = None
        self.path = self._file.path
        self.part = self._file.part(part)
        self.limits = self._file.limits
        self.rate = self._file.rate
        self.stiffness = self._file.stiffness.copy()
        self.damping = self._file.damping.copy()
        self.grasp = self.part.grasp.copy()
        self._open_width = self.part.turning.open_width if self.part.turning else None
        if self._open_width is not None and not regrips:
            raise SetupError(
                f"{self.path} opens the hand to grip {self.part.name} anew, and no driver moves a "
                "gripper yet. In a loop of your own, give Skill regrips=True, and set the fingers "
                "to skill.grip_width after each step."
            )

    @property
    def grip_width(self) -> float:
        """m between the pads, as the last step wants them. At `part.grasp_width` they grip."""
        if self._run is not None and self._run.hand_open and self._open_width is not None:
            return self._open_width
        return self.part.grasp_width

    def start_pose(self, socket_pose: ArrayLike) -> Array:
        """Where to bring the tool, for the measured pose of the socket file's frame."""
        return Workspace(as_pose(socket_pose, "socket_pose"), self.part, self.limits).start

    def reset(self, socket_pose: ArrayLike, tool_pose: ArrayLike, wrench: ArrayLike) -> None:
        """Begin an insertion, with the tool at rest at the start pose and touching nothing.

        Args:
            socket_pose: That of the socket file's frame, as measured.
            tool_pose: As measured.
            wrench: As measured. It is the tare, so a mean of several readings is better than one.

        Raises:
            SetupError: An argument is no pose or no wrench, or the tool is not near the start.
        """
        self._run = None  # A refused reset must not leave the last run to go on.
        socket = as_pose(socket_pose, "socket_pose")
        tool = as_pose(tool_pose, "tool_pose")
        tare = as_array(wrench, "wrench", 6)
        if not np.isfinite(tare).all():
            raise SetupError("wrench is not finite. Check the sensor.")
        self._run = _Run(self._file, self.part, socket, tool, tare)

    def step(self, tool_pose: ArrayLike, wrench: ArrayLike) -> Step:
        """The tool's next target. Call it once a period, the first time straight after `reset`.

        Raises:
            SetupError: There was no `reset`, or an argument has the wrong shape. Bad values are no
                error: they give the status "failed".
        """
        if self._run is None:
            raise SetupError("Call reset(socket_pose, tool_pose, wrench) before step.")
        tool = as_array(tool_pose, "tool_pose", 4, 4)
        return self._run.step(tool, as_array(wrench, "wrench", 6))


class _Run:
    """One insertion, from its reset to its end."""

    def __init__(
        self, file: SkillFile, part: Part, socket: Array, tool: Array, tare: Array
    ) -> None:
        self._workspace = Workspace(socket, part, file.limits)
        self._workspace.require_near_start(tool)
        self._watchdog = Watchdog(tare, file.rate, file.stiffness, file.limits)
        self._file = file
        self._part = part
        self._socket = socket
        self._tare = tare
        self._state = np.zeros(file.state_size)
        self._steps = 0
        self.hand_open = False
        self._hold = tool  # The last pose that was read, and was in the box.
        self._last = Step(tool, "running", "")
        file.run(part, socket, tool, tare, self._state)  # The first call is the slowest.

    def step(self, tool: Array, wrench: Array) -> Step:
        if self._last.status == "running":
            self._last = self._advance(tool, wrench)
        return self._last._replace(target=self._last.target.copy())

    def _advance(self, tool: Array, wrench: Array) -> Step:
        if fault := self._take(tool, wrench):
            return Step(self._hold, "failed", fault)

        # The graph's first step is the episode's start, whose wrench it keeps as the tare.
        given = wrench if self._steps else self._tare
        target, seated, *hand_open, self._state = self._file.run(
            self._part, self._socket, self._hold, given, self._state
        )
        self.hand_open = bool(np.any(hand_open))
        seconds = self._steps / self._file.rate
        self._steps += 1
        if not np.isfinite(target).all():
            return Step(self._hold, "failed", "the policy's target is not finite")
        if seated[0] and not self._watchdog.is_in_doubt:
            return Step(self._hold, "seated", self._how_it_seated(seconds))
        if seconds >= self._file.limits.timeout - 1e-6:
            return Step(self._hold, "failed", f"time-out: not seated after {seconds:.1f} s")
        return Step(self._workspace.bounded(target, self._hold), "running", "")

    def _how_it_seated(self, seconds: float) -> str:
        reason = f"the plug rests at its seat after {seconds:.1f} s"
        if self._watchdog.greatest_force >= CONTACT_FORCE:
            return reason
        # A through hole may be passed without a touch, so this is no failure.
        return f"{reason}, but nothing was felt: check that the plug and the socket are there"

    def _take(self, tool: Array, wrench: Array) -> str:
        """Check a step's readings, and say what is wrong with them, if anything."""
        if fault := fault_of_pose(tool):
            return f"the tool's pose {fault}"
        if fault := self._workspace.violation(tool):
            return fault
        self._hold = tidied(tool)
        if not np.isfinite(wrench).all():
            return "the wrench is not finite"
        return self._watchdog.fault(tool, wrench, self._last.target)
