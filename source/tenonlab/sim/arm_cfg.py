"""The keys of a robot file that make an arm of it: its tool, its gripper and its datasheet."""

import math
from dataclasses import dataclass
from typing import Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import require_finite, require_positive

Vector = tuple[float, float, float]
JointValues = float | list[float] | dict[str, float]
"""One value for all joints, one for each in the model's order, or a table by patterns."""

_LARGEST_GRIPPER = 0.5  # m. A greater length was most likely given in millimetres.
_FARTHEST_TOOL = 1.0  # m; likewise
_HEAVIEST_TOOL = 100.0  # kg. More was most likely given in grams.
_USUAL_RADIANS = (math.pi / 4, math.pi / 2, math.pi)
_ROUNDING = 0.002  # rad, as in 3.14


@dataclass(kw_only=True)
class ToolCfg:
    """The frame between the fingertips. Its z points away from the wrist, and y at a finger."""

    link: str
    """The body that carries the gripper."""
    pos: Vector = (0.0, 0.0, 0.0)
    """m, in that body's frame."""
    rpy_degrees: Vector = (0.0, 0.0, 0.0)
    """Turns about that body's x, y and z, in this order, as in a URDF."""
    mass: float = 0.0
    """kg of the gripper that the model file lacks."""

    def __post_init__(self) -> None:
        require_finite(self, "pos", "rpy_degrees")
        _require_metres("pos", math.hypot(*self.pos), _FARTHEST_TOOL)
        warn_of_radians("The tool's rpy_degrees", *self.rpy_degrees)
        if not 0 <= self.mass <= _HEAVIEST_TOOL:
            problem = f"must be 0 to {_HEAVIEST_TOOL:g} kg, and is {self.mass:g}. Give it in kg."
            raise BadKeyError("mass", problem)


@dataclass(kw_only=True)
class ShapeCfg:
    """A box, or the solids of a file."""

    size: Vector | None = None
    """A box's three sides, m."""
    mesh: str | None = None
    """A file in any format that a part may have."""
    units: Literal["m", "cm", "mm", "in"] | None = None
    """Those of a mesh file that states none. Null: m."""
    rpy_degrees: Vector = (0.0, 0.0, 0.0)
    """Turns about x, y and z, in this order."""

    def __post_init__(self) -> None:
        require_finite(self, "size", "rpy_degrees")
        warn_of_radians(f"The rpy_degrees of {self.mesh or 'a box'}", *self.rpy_degrees)
        if (self.size is None) == (self.mesh is None):
            raise BadKeyError("size", "give either the `size` of a box or a `mesh` file.")
        if self.size is not None and min(self.size) <= 0:
            raise BadKeyError("size", f"each side must be above 0, and it is {list(self.size)}.")
        if self.size is not None and self.units not in (None, "m"):
            raise BadKeyError("units", "is for a mesh file. Give a box's `size` in metres.")


@dataclass(kw_only=True)
class GripperCfg:
    """A parallel gripper. Its shapes have the tool's axes, and their origins do not matter."""

    finger: ShapeCfg
    """The one at +y, whose pad faces -y. The other is the same, turned half round."""
    palm: ShapeCfg
    stroke: float
    """m between the pads when it is wide open."""
    grip_force: float = 70.0
    """N with which it closes."""
    pad: tuple[float, float] | None = None
    """m across the finger and along it. Null: a square as wide as the fingertip."""
    palm_height: float | None = None
    """m from the fingers' ends to the palm. Null: a finger's length."""
    tool_height: float | None = None
    """m from the fingers' ends to the tool's frame. Null: half the pad's length."""

    def __post_init__(self) -> None:
        require_positive(self, "stroke", "grip_force", "palm_height")
        if self.pad is not None and not min(self.pad) > 0:
            raise BadKeyError("pad", f"each side must be above 0, and it is {list(self.pad)}.")
        lengths = {
            "stroke": self.stroke,
            "palm_height": self.palm_height or 0,
            "tool_height": abs(self.tool_height or 0),
            "pad": max(self.pad or [0]),
            "finger.size": max(self.finger.size or [0]),
            "palm.size": max(self.palm.size or [0]),
        }
        for key, length in lengths.items():
            _require_metres(key, length, _LARGEST_GRIPPER)


@dataclass(kw_only=True)
class DatasheetCfg:
    """What a model file does not say of the real arm, for the tasks that simulate its errors."""

    joint_speed: JointValues | None = None
    """The most, rad/s."""
    joint_friction: JointValues | None = None
    """Dry friction, N m."""


def warn_of_radians(name: str, *degrees: float) -> None:
    """A URDF's angles are radians. Copied as degrees, they would leave a thing all but unturned."""
    for angle in degrees:
        if any(abs(abs(angle) - usual) < _ROUNDING for usual in _USUAL_RADIANS):
            meant = round(math.degrees(angle))
            warn_once(f"{name}: {angle:g} looks like radians. If it is, write {meant}.")


def _require_metres(key: str, length: float, most: float) -> None:
    if length > most:
        raise BadKeyError(key, f"must be at most {most:g} m, and is {length:g}. Give it in metres.")
