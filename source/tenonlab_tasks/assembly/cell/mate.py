"""Mates: how a plug comes out of its socket. This is the straight one; `turning_mates` has others.

A kind is a frozen dataclass that derives from `Mate`. Its fields are its settings, such as a pitch.
They must be hashable, because loaded assemblies are cached by them. It provides:

- `measure`: the fit along its own way out. If the plug must turn, the fit has a `Route`, which is
  all that the skill, the scripts and the test of success know of the mate.
- `check`: the refusal of a pair that does not come apart that way, naming the setting that would
  work.
- `working_frame`, only if the default will not do. The default puts z through the centre of the
  plug's bounds, which is not the axis that a lopsided plug turns about.

`assembly.load(source, mate=...)` calls all three, and keeps the mate as `Assembly.mate`.
"""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.parts import fit, routes
from tenonlab_tasks.assembly.parts.fit import Fit
from tenonlab_tasks.assembly.parts.polar import Overlap, turning_axis
from tenonlab_tasks.assembly.parts.repair import DECIMALS
from tenonlab_tasks.assembly.parts.route import Route

# For each axis of the files, the rotation that turns it into +z.
_ROTATIONS = {
    "+z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "+y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "+x": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-x": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}
_MAX_GRAZE = 2.5e-3  # m. An obstruction no wider is a flaw of the fit, not a wrong axis.

_log = logging.getLogger("tenonlab")


@dataclass(frozen=True, eq=False)
class WorkingFrame:
    """The frame that the task works in, in which the plug leaves along +z.

    Attributes:
        rotation: (3, 3) turns directions in the files' frame into directions in this one.
        shift: (3,) this frame's origin from the files' origin, along this frame's axes, in metres.
    """

    rotation: np.ndarray
    shift: np.ndarray

    def from_file(self, points: np.ndarray) -> np.ndarray:
        """Points (N, 3) of the files' frame, in this one. Both are in metres."""
        return points @ self.rotation.T - self.shift

    def file_from_working(self) -> np.ndarray:
        """The transform (4, 4) that leads back to the files' frame."""
        transform = np.eye(4)
        transform[:3, :3] = self.rotation.T
        transform[:3, 3] = self.rotation.T @ self.shift
        return transform


@dataclass(frozen=True)
class Mate(ABC):
    """How a plug comes out of its socket.

    Attributes:
        axis: The direction in the files along which the plug leaves, whether or not it also turns:
            "+z", "-z", "+y", "-y", "+x" or "-x". Case and a plus sign are optional.
    """

    axis: str = "+z"

    def __post_init__(self) -> None:
        given = str(self.axis)
        if len(given) == 1:
            given = f"+{given}"
        axis = given.strip().lower()
        if axis not in _ROTATIONS:
            choices = ", ".join(_ROTATIONS)
            raise ConfigError(f"task.axis cannot be '{given}'. Choose from: {choices}.")
        object.__setattr__(self, "axis", axis)  # The dataclass is frozen.

    def working_frame(self, plug: np.ndarray, socket: np.ndarray) -> WorkingFrame:
        """Choose the working frame: z along the axis, from the bottom centre of the plug's bounds.

        Args:
            plug: Triangles (F, 3, 3) in the files' frame, in metres, not yet repaired.
            socket: Likewise.

        Returns:
            The frame. In any mate's, the plug leaves along +z, and its lowest point is at z = 0.
        """
        rotation = np.array(_ROTATIONS[self.axis], float)
        points = plug.reshape(-1, 3) @ rotation.T
        low = points.min(axis=0)
        high = points.max(axis=0)
        bottom_centre = np.append((low + high)[:2] / 2, low[2])
        return WorkingFrame(rotation, bottom_centre.round(DECIMALS))

    @abstractmethod
    def measure(self, plug: np.ndarray, socket: np.ndarray) -> Fit:
        """Measure the fit along the way out. It may be asked about several repairs of one pair.

        Args:
            plug: Triangles (F, 3, 3) in the working frame, in metres, in the assembled pose.
            socket: Likewise.

        Returns:
            The fit, even of a plug that is stuck: refusing it is left to `check`.
        """

    @abstractmethod
    def check(self, name: str, plug: np.ndarray, socket: np.ndarray, measured: Fit) -> None:
        """Refuse a plug that does not come out this way, and warn of one that may jam.

        Args:
            name: The assembly's, with which a message starts.
            plug: Triangles (F, 3, 3) in the working frame, in metres, in the assembled pose.
            socket: Likewise.
            measured: What `measure` gave for them.

        Raises:
            ConfigError: With the cause, and the setting that would work.
        """


@dataclass(frozen=True)
class StraightMate(Mate):
    """A peg-in-hole mate: the plug is pulled out along the axis, without turning."""

    def measure(self, plug: np.ndarray, socket: np.ndarray) -> Fit:
        return fit.along_z(plug, socket)

    def check(self, name: str, plug: np.ndarray, socket: np.ndarray, measured: Fit) -> None:
        thinnest_side = np.ptp(plug, axis=(0, 1)).min()
        max_graze = min(_MAX_GRAZE, thinnest_side / 2)
        if measured.is_undercut:
            axis = np.append(turning_axis(plug, socket), 0.0)
            route = routes.find(Overlap.of(plug - axis, socket - axis))
            if route is not None:
                raise ConfigError(f"{name}: the plug does not pull straight out. {advice(route)}")
        if measured.obstruction > max_graze:
            raise ConfigError(
                f"{name}: the plug does not come out along task.axis={self.axis}, "
                f"for the socket is in its way. {self._cure(plug, socket, max_graze)}"
            )
        if measured.obstruction:
            _log.warning(
                "%s: the plug grazes the socket by about %.2f mm on its way out, so it may jam. "
                "Check task.axis, or widen the gap.",
                name,
                measured.obstruction * 1e3,
            )

    def _cure(self, plug: np.ndarray, socket: np.ndarray, max_graze: float) -> str:
        free = []
        free_if_swapped = []
        for axis, rotation in _ROTATIONS.items():
            # Back to the files' axes, then on to those of the other working frame.
            turn = np.array(_ROTATIONS[self.axis]) @ np.array(rotation).T
            if self.measure(plug @ turn, socket @ turn).obstruction <= max_graze:
                free.append(axis)
                # To pull the plug one way is to pull the socket the other.
                if fit.looks_swapped(plug @ turn, socket @ turn):
                    free_if_swapped.append(_opposite(axis))

        if not free:
            return (
                f"No axis frees it. {fit.EXPORT_ASSEMBLED}, "
                "with the plug's way out along x, y or z."
            )
        if free_if_swapped:
            also = "" if self.axis in free_if_swapped else f", and set {_either(free_if_swapped)}"
            return (
                f"The plug is the wider part, so the two files look swapped: exchange them{also}. "
                f"If the robot is to hold the wider part, set {_either(free)}."
            )
        if _opposite(self.axis) in free:
            return f"The axis is reversed, unless the two files are swapped. Set {_either(free)}."
        return f"Set {_either(free)}."


def advice(route: Route) -> str:
    """What the meshes show, and the settings that suit it."""
    if route.is_thread:
        return f"It is on {route}: set task.mate.type=thread task.mate.pitch={route.pitch:g}."
    return f"It is in {route}: set task.mate.type=bayonet."


def _opposite(axis: str) -> str:
    return ("-" if axis[0] == "+" else "+") + axis[1]


def _either(axes: list[str]) -> str:
    return " or ".join(f"task.axis={axis}" for axis in axes)
