"""Fitting a plug's turn into the range of the wrist."""

import math

import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.skill.turning import REGRIP_ANGLE
from tenonlab_tasks.assembly.skill.turning_plan import NO_TURN, Turn

# The hand's yaws in the socket's frame. A Panda's last joint allows -121° to 211°, and a socket's
# own yaw and its place beside the arm's middle take some of that.
HAND_YAWS = (math.radians(-100.0), math.radians(165.0))
OPENING = 0.003  # m by which each open finger clears the plug

_TURN_SPEED = 1.3  # rad/s, on the whole
_REGRIP_SECONDS = 3.0


def plan_strokes(assembly: Assembly, outwards: bool, shift: float = 0.0) -> tuple[Turn, float]:
    """The plug's turn, and the yaw of the grasp: the assembly's, or half turns from it.

    Args:
        assembly: The parts.
        outwards: Whether the plug starts seated, and is to come out.
        shift: rad by which the hand's yaws differ from `HAND_YAWS`, in another cell.
    """
    route = assembly.route
    if route is None:
        return NO_TURN, assembly.grasp.yaw
    start_yaw = route.seat_yaw if outwards else route.entry_yaw
    angle = route.entry_yaw - route.seat_yaw if outwards else route.turn
    way = math.copysign(1.0, angle)

    low, high = np.add(HAND_YAWS, shift)
    home = (low + high) / 2
    lowest = low + (start_yaw + assembly.grasp.yaw - low) % REGRIP_ANGLE
    strokes = {
        float(yaw): high - yaw if way > 0 else yaw - low
        for yaw in np.arange(lowest, high, REGRIP_ANGLE)
    }
    # The longest first stroke, or of those that are long enough, that with the straightest wrist.
    hand_yaw = max(
        strokes, key=lambda yaw: (min(strokes[yaw], abs(angle)), -abs(yaw + angle / 2 - home))
    )
    turn = Turn(
        way=way,
        start_yaw=start_yaw,
        angle=abs(angle),
        first_stroke=float(strokes[hand_yaw]),
        entry_height=route.entry_height,
        slope=way * route.lead / math.tau,
        period=math.tau / route.entries,
        catch_angle=abs(route.catch_yaw - start_yaw),
    )
    if may_regrip(turn):
        _require_room_to_open(assembly)
    return turn, hand_yaw - start_yaw


def may_regrip(turn: Turn) -> bool:
    """Whether one stroke may not be enough. Any thread may be missed, and need another turn."""
    return turn.slope != 0 or turn.angle > turn.first_stroke


def num_regrips(turn: Turn) -> int:
    """How often the hand grips anew, if all goes well."""
    return max(math.ceil((turn.angle - turn.first_stroke) / REGRIP_ANGLE), 0)


def seconds(turn: Turn) -> float:
    """About how long the turn takes at the default speed, with its regrips."""
    return turn.angle / _TURN_SPEED + num_regrips(turn) * _REGRIP_SECONDS


def open_width(assembly: Assembly) -> float:
    """The m between fingers that can turn round the plug."""
    vertices = assembly.plug.vertices
    ends = assembly.grasp.pos[2] - assembly.gripper.tool_height
    triangles = vertices[assembly.plug.faces]
    beside = triangles[triangles[..., 2].max(axis=1) > ends].reshape(-1, 3)
    return 2 * (np.linalg.norm(beside[:, :2] - assembly.grasp.pos[:2], axis=1).max() + OPENING)


def _require_room_to_open(assembly: Assembly) -> None:
    gripper = assembly.gripper
    if open_width(assembly) > gripper.stroke:
        raise ConfigError(
            f"{assembly.name}: the hand must open to {open_width(assembly) * 1e3:.0f} mm to turn "
            f"back round the plug, and a {gripper.name}'s opens to {gripper.stroke * 1e3:.0f} mm. "
            "Give the plug a narrower head."
        )
