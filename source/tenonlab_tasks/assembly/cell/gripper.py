"""A parallel gripper as data: all that the grasp search knows of the hand."""

import math
from dataclasses import dataclass
from itertools import accumulate

Size = tuple[float, float, float]


@dataclass(frozen=True, kw_only=True)
class Gripper:
    """Two fingers that close along one line, under a palm. All lengths are in metres.

    The gripper points down. A box's three sides are: across the fingers, along the way that they
    close, and upwards. Heights are measured up from the fingers' ends.

    Attributes:
        name: What messages call it.
        finger_size: The box round one finger, or round its tip. Its inner face carries the pad.
        palm_size: The box round the palm, or its lower part. It is centred between the fingers.
        palm_height: The height of the palm's underside.
        pad_width: The pad's size across the finger.
        pad_length: The pad's size up the finger. Gripping more of the plug gains nothing.
        pad_give: How far the pad yields. A surface this near to it counts as touching it.
        stroke: The distance between the pads when the gripper is wide open.
        tool_height: The height of the tool frame, which lies between the fingertips.
        grip_force: The force with which it closes, in N.
        finger_tiers: Further boxes of a finger, each on top of the last and flush with the pad.
        palm_tiers: Likewise for the palm, and centred.
    """

    name: str
    finger_size: Size
    palm_size: Size
    palm_height: float
    pad_width: float
    pad_length: float
    pad_give: float
    stroke: float
    tool_height: float
    grip_force: float = 70.0
    finger_tiers: tuple[Size, ...] = ()
    palm_tiers: tuple[Size, ...] = ()

    @property
    def finger_boxes(self) -> list[tuple[Size, float]]:
        """Each box of a finger, with the height of its underside."""
        return _stacked((self.finger_size, *self.finger_tiers), 0.0)

    @property
    def palm_boxes(self) -> list[tuple[Size, float]]:
        """Likewise."""
        return _stacked((self.palm_size, *self.palm_tiers), self.palm_height)

    @property
    def radius(self) -> float:
        """How far it reaches from the tool's axis, when it is wide open."""
        width, thickness, _ = self.finger_boxes[-1][0]
        finger = math.hypot(width / 2, self.stroke / 2 + thickness)
        return max(finger, math.hypot(*self.palm_boxes[-1][0][:2]) / 2)

    @property
    def height(self) -> float:
        return max(size[2] + underside for size, underside in self.finger_boxes + self.palm_boxes)


def _stacked(sizes: tuple[Size, ...], lowest: float) -> list[tuple[Size, float]]:
    undersides = accumulate((size[2] for size in sizes[:-1]), initial=lowest)
    return list(zip(sizes, undersides, strict=True))


FRANKA_HAND = Gripper(
    name="Franka",
    finger_size=(21e-3, 28.5e-3, 54e-3),
    palm_size=(63e-3, 204e-3, 66e-3),
    # The flange is 103.4 mm above the tool frame, and the palm hangs from it.
    palm_height=9e-3 + 0.1034 - 66e-3,
    pad_width=12e-3,
    pad_length=18e-3,
    pad_give=0.7e-3,
    stroke=80e-3,
    tool_height=9e-3,
)
