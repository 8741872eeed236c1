"""A parallel gripper as data: all that the grasp search knows of the hand."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Gripper:
    """Two fingers that close along one line, under a palm. All lengths are in metres.

    The gripper points down. A box's three sides are: across the fingers, along the way that they
    close, and upwards. Heights are measured up from the fingers' ends.

    Attributes:
        name: What messages call it.
        finger_size: The box round one finger. Its inner face carries the pad.
        palm_size: The box round the palm, which is centred between the fingers.
        palm_height: The height of the palm's underside.
        pad_width: The pad's size across the finger.
        pad_length: The pad's size up the finger. Gripping more of the plug gains nothing.
        pad_give: How far the pad yields. A surface this near to it counts as touching it.
        stroke: The distance between the pads when the gripper is wide open.
        tool_height: The height of the tool frame, which lies between the fingertips.
    """

    name: str
    finger_size: tuple[float, float, float]
    palm_size: tuple[float, float, float]
    palm_height: float
    pad_width: float
    pad_length: float
    pad_give: float
    stroke: float
    tool_height: float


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
