"""The box about a socket: whether the tool is in it, and keeping a target in it."""

import math

import numpy as np

from tenonlab_deploy.driver import Array, SetupError
from tenonlab_deploy.geometry import rotation_from_rotvec, rotvec_from_rotation
from tenonlab_deploy.skill_file import Limits, Part

FARTHEST_SOCKET = 20.0  # m from the base. A position beyond it was given in millimetres.
START_BELOW_RIM = 0.004  # m that a start may seem to be, since the socket's pose is measured
START_TURN = math.radians(10)


class Workspace:
    """The surroundings of one socket. Poses are (4, 4) in the robot's base frame.

    Attributes:
        seat: The tool's pose when the plug is seated.
        start: The tool's pose when the skill starts.
    """

    def __init__(self, socket_pose: Array, part: Part, limits: Limits) -> None:
        self._part = part
        self._limits = limits
        self._axes = socket_pose[:3, :3] @ part.file_from_working[:3, :3]  # z is the way out
        self.seat = socket_pose @ part.grasp
        distance = math.hypot(*self.seat[:3, 3])
        if distance > FARTHEST_SOCKET:
            raise SetupError(
                f"socket_pose puts the socket {distance:.4g} m from the robot's base. "
                "Give its position in metres, not in millimetres."
            )
        self._origin = (socket_pose @ part.file_from_working)[:3, 3]
        self.start = self._turned(part.turning.start_yaw) if part.turning else self.seat.copy()
        self.start[:3, 3] += part.start_height * self._axes[:, 2]

    def require_near_start(self, tool: Array) -> None:
        """Refuse a tool that is outside the box, in the socket already, or turned."""
        turn = _angle(tool, self.start)
        distance = math.dist(tool[:3, 3], self.start[:3, 3])
        if distance > FARTHEST_SOCKET:
            cure = "Give its position in metres, not in millimetres."
        elif (
            self.violation(tool)
            or self._offset(tool)[2] < self._part.depth - START_BELOW_RIM
            or turn > START_TURN
        ):
            cure = "Bring it to skill.start_pose(socket_pose) first."
        else:
            return
        raise SetupError(
            f"tool_pose is {1000 * distance:.1f} mm and {math.degrees(turn):.1f} degrees from "
            f"the start pose. {cure}"
        )

    def violation(self, tool: Array) -> str:
        """How the tool has left the box. Empty if it has not."""
        if math.dist(tool[:3, 3], self.seat[:3, 3]) > FARTHEST_SOCKET:
            return f"the tool left the box about the socket: it is over {FARTHEST_SOCKET:g} m away"
        x, y, height = self._offset(tool).tolist()
        (least_x, least_y, _), (most_x, most_y, highest) = self._part.box.tolist()
        turn = _angle(tool, self._nearest_upright(tool))
        if not (least_x <= x <= most_x and least_y <= y <= most_y):
            how = f"{1000 * math.hypot(x, y):.1f} mm off the socket's axis"
        elif height > highest:
            how = f"{1000 * height:.1f} mm above the seat"
        elif height < -self._limits.overshoot:
            how = f"{-1000 * height:.1f} mm past the seat, so the plug has slipped or missed"
        elif turn > self._limits.tilt_limit:
            how = f"turned by {math.degrees(turn):.0f} degrees"
        else:
            return ""
        return f"the tool left the box about the socket: it is {how}"

    def bounded(self, target: Array, tool: Array) -> Array:
        """A target brought into the box, and within reach of a tool that is in the box."""
        bounded = target.copy()
        offset = np.minimum(np.maximum(self._offset(target), self._part.box[0]), self._part.box[1])
        # The box is convex, so a shorter way from the tool ends in it too.
        way = self.seat[:3, 3] + self._axes @ offset - tool[:3, 3]
        shortening = self._limits.reach / max(math.hypot(*way), self._limits.reach)
        bounded[:3, 3] = tool[:3, 3] + shortening * way
        if _angle(target, tool) > self._limits.turn:
            bounded[:3, :3] = _turned_towards(target[:3, :3], tool[:3, :3], self._limits.turn)
        return bounded

    def _turned(self, yaw: float) -> Array:
        """The seated tool's pose, turned about the socket's axis."""
        rotation = rotation_from_rotvec(yaw * self._axes[:, 2])
        pose = self.seat.copy()
        pose[:3, :3] = rotation @ self.seat[:3, :3]
        pose[:3, 3] = self._origin + rotation @ (self.seat[:3, 3] - self._origin)
        return pose

    def _nearest_upright(self, tool: Array) -> Array:
        """The seated tool's pose, at that yaw of the part's turn which is nearest to a tool's."""
        turning = self._part.turning
        if turning is None:
            return self.seat
        turn = self._axes.T @ tool[:3, :3] @ self.seat[:3, :3].T @ self._axes
        yaw = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
        middle = (turning.least_yaw + turning.most_yaw) / 2
        yaw = middle + math.remainder(yaw - middle, math.tau)
        return self._turned(min(max(yaw, turning.least_yaw), turning.most_yaw))

    def _offset(self, pose: Array) -> Array:
        """(3,) m from the seated tool's position, along the working frame's axes."""
        return (pose[:3, 3] - self.seat[:3, 3]) @ self._axes


def _angle(first: Array, second: Array) -> float:
    """Between two poses' rotations, in rad."""
    cosine = (float((first[:3, :3] * second[:3, :3]).sum()) - 1) / 2
    return math.acos(min(max(cosine, -1.0), 1.0))


def _turned_towards(aim: Array, rotation: Array, angle: float) -> Array:
    rotvec = rotvec_from_rotation(aim @ rotation.T)
    return rotation_from_rotvec(rotvec * angle / np.linalg.norm(rotvec)) @ rotation
