"""All that is decided before an arm moves, and how it is put to the person who must agree."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tenonlab_deploy.approach import SPEED, Leg, plan_approach, way_out_of
from tenonlab_deploy.arguments import as_array, as_pose
from tenonlab_deploy.driver import Array, Driver, Impedance, SetupError
from tenonlab_deploy.geometry import describe
from tenonlab_deploy.skill import Skill
from tenonlab_deploy.workspace import FARTHEST_SOCKET

TOUCH_FORCE = 10.0  # N: well above the change of a wrench's bias from pose to pose
TOUCH_TORQUE = 2.0  # Nm
# Nm from the springs, about each axis. A Franka's wrist has 12. A wobble's target leads the hand by
# up to 9, to overcome the damping, and a lower clip would flatten the lean that finds the hole.
MOST_TORQUE = 10.0
STIFFEST = 1500.0  # N/m. No skill of the realistic protocol's defaults asks for more.
UPRIGHT = np.radians(10)  # more than a level socket's measured tilt can be


@dataclass(frozen=True)
class Plan:
    """Poses are (4, 4) in the robot's base frame.

    Attributes:
        skill: What to run.
        robot: The arm's name, for the log.
        socket_pose: That of the socket file's frame, as measured.
        start: The tool's pose when the skill starts.
        seat: The tool's pose when the plug is seated.
        legs: The approach, from where the tool was when the plan was made.
        impedance: The skill's gains, and a clip that keeps the springs within its force limit.
        touch: (2,) the force in N and the torque in Nm that end the approach.
    """

    skill: Skill
    robot: str
    socket_pose: Array
    start: Array
    seat: Array
    legs: list[Leg]
    impedance: Impedance
    touch: Array

    def text(self, facts: Mapping[str, str] | None = None, warnings: Sequence[str] = ()) -> str:
        """The plan as a table, with a driver's own rows and warnings."""
        rows = {**self._rows(), **(facts or {})}
        lines = [f"{name + ':':<16}{value}" for name, value in rows.items()]
        for warning in [*self._warnings(), *warnings]:
            lines.append(textwrap.fill(f"warning: {warning}", 100, subsequent_indent=" " * 9))
        return "\n".join(lines)

    def _rows(self) -> dict[str, str]:
        part = self.skill.part
        limits = self.skill.limits
        gains = self.impedance
        seconds = sum(leg.seconds for leg in self.legs)
        return {
            "skill": f"{self.skill.path}, for {part.name}, at {gains.rate:.4g} Hz",
            "robot": self.robot,
            "grasp": f"{describe(part.grasp)} in the plug's file; "
            f"{1000 * part.grasp_width:.1f} mm wide",
            "socket": describe(self.socket_pose),
            "opens towards": _numbers(way_out_of(self.seat).round(3)),
            "tool now": describe(self.legs[0].begin),
            "tool at start": describe(self.start),
            "tool at seat": describe(self.seat),
            "approach": f"out, across and in, for {seconds:.1f} s at up to "
            f"{1000 * SPEED[0]:g} mm/s; a touch of {self.touch[0]:g} N stops it",
            "stiffness": _six(gains.stiffness, "N/m", "Nm/rad"),
            "damping": _six(gains.damping, "Ns/m", "Nms/rad"),
            "error clip": _six(gains.error_clip, "m", "rad"),
            "greatest push": _six(gains.error_clip * gains.stiffness, "N", "Nm"),
            "fails": f"after {limits.timeout:g} s, on {limits.force_limit:g} N held, "
            f"or on {limits.peak_force_limit:g} N at once",
        }

    def _warnings(self) -> list[str]:
        warnings = _doubts_of_tilt(self.seat, self.skill.grasp)
        stiffness = self.impedance.stiffness[:3].max()
        if stiffness > STIFFEST:
            warnings.append(
                f"This skill asks for {stiffness:,.0f} N/m, as one does that was trained under the "
                "standard protocol, with perfect sensors and no delay. On a real arm it may hit "
                "hard, ring or fail. Train with task.protocol=realistic."
            )
        return warnings


def make_plan(skill: Skill, driver: Driver, socket_pose: ArrayLike, robot: str = "") -> Plan:
    """Read where the arm is, and plan. Nothing moves.

    Args:
        skill: What to run.
        driver: The arm, which holds the plug.
        socket_pose: (4, 4) the socket file's frame in the base's, as measured.
        robot: A name for the log. By default, that of the driver's class.

    Raises:
        SetupError: `socket_pose` is no pose, the driver reads in the wrong shape or in
            millimetres, or the arm must first be brought nearer.
    """
    if skill.part.turning is not None:
        raise SetupError(
            f"{skill.part.name} must be turned, and this loop plans only straight pushes so far. "
            "Step the Skill in a loop of your own."
        )
    socket = as_pose(socket_pose, "socket_pose")
    start = skill.start_pose(socket)
    seat = socket @ skill.grasp
    tool = _checked_tool_pose(driver)
    try:
        legs = plan_approach(tool, start, seat)
    except SetupError as error:
        raise SetupError(" ".join([str(error), *_doubts_of_tilt(seat, skill.grasp)])) from None

    force_limit = skill.limits.force_limit
    error_clip = np.repeat([force_limit, MOST_TORQUE], 3) / skill.stiffness
    impedance = Impedance(skill.rate, skill.stiffness, skill.damping, error_clip)
    touch = np.array([min(TOUCH_FORCE, force_limit), TOUCH_TORQUE])
    return Plan(skill, robot or type(driver).__name__, socket, start, seat, legs, impedance, touch)


def _checked_tool_pose(driver: Driver) -> Array:
    """A new driver's mistakes must show before the arm is started."""
    reading = driver.read()
    as_array(reading.wrench, "The driver's wrench", 6)
    tool = as_pose(reading.tool_pose, "The driver's tool_pose")
    distance = np.linalg.norm(tool[:3, 3])
    if distance > FARTHEST_SOCKET:
        raise SetupError(
            f"The driver's tool_pose is {distance:.4g} m from the robot's base. "
            "It must be in metres, not in millimetres."
        )
    return tool


def _doubts_of_tilt(seat: Array, grasp: Array) -> list[str]:
    """A socket may lean, but it seems to as well if its file's axes or a convention are missed."""
    tilt = np.arccos(np.clip(way_out_of(seat)[2], -1, 1))
    if tilt <= UPRIGHT:
        return []
    x, y, z = way_out_of(grasp).round(6) + 0.0  # in the file's frame
    upright = np.degrees([np.arctan2(y, z), np.arctan2(-x, np.hypot(y, z))])
    roll, pitch = upright + 0.0
    return [
        f"By this pose the socket opens {np.degrees(tilt):.0f} degrees away from straight up. "
        f"If it stands upright, its file's frame has a roll of {roll:.4g} and a pitch of "
        f"{pitch:.4g} degrees. A quaternion has w first."
    ]


def _six(values: Array, linear_unit: str, angular_unit: str) -> str:
    return f"{_numbers(values[:3])} {linear_unit}, {_numbers(values[3:])} {angular_unit}"


def _numbers(values: Array) -> str:
    return " ".join(f"{value + 0.0:.4g}" for value in values)
