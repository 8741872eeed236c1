"""Demonstrations of a plug that turns, as paths of poses.

A pose is six numbers in the socket's frame: the plug's offset from its seat in m, its tilt about x
and y, and its yaw, in rad. The yaw is not wrapped, so a nut's path is a straight line.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.demonstrations.trajectory_file import PLUG_QUAT, TOOL_QUAT
from tenonlab_tasks.assembly.parts.route import Route

TURN_RADIUS = 0.02  # m. A turn counts as much as the travel of a point this far from its axis.
IN_METRES = (1.0, 1.0, 1.0, TURN_RADIUS, TURN_RADIUS, TURN_RADIUS)

_TURNED = 0.7  # of the turn from the seat to the catch: a loose plug comes off early


def outward_poses(tool_path: np.ndarray, quats: np.ndarray, assembly: Assembly) -> np.ndarray:
    """The plug's poses (points, 6) along a path that starts seated.

    Args:
        tool_path: (points, 3) m: the fingertips' positions in the robot's frame.
        quats: (points, 4) xyzw: the rotations there of anything that turns with the plug.
        assembly: The parts, whose mate turns.
    """
    assert assembly.route is not None
    rotations = Rotation.from_quat(quats)
    since_start = (rotations * rotations[0].inv()).as_matrix()
    sine = since_start[:, 1, 0] - since_start[:, 0, 1]
    yaw = np.unwrap(np.arctan2(sine, since_start[:, 0, 0] + since_start[:, 1, 1]))
    grasp = Rotation.from_euler("z", assembly.route.seat_yaw).apply(assembly.grasp.pos)
    offset = tool_path - tool_path[0] - (since_start @ grasp - grasp)
    tilt = since_start[:, 1::-1, 2] * (-1, 1)
    return np.column_stack([offset, tilt, yaw + assembly.route.seat_yaw])


def fault_of_turns(paths: list[np.ndarray], route: Route) -> str | None:
    """What is wrong with the turns of outward paths of poses, and the cure; None if nothing is."""
    needed = route.catch_yaw - route.seat_yaw
    for index, path in enumerate(paths):
        turn = path[-1, 5] - path[0, 5]
        if turn / needed < _TURNED:
            return (
                f"path {index} turns the plug by {math.degrees(turn):.0f} deg, and it comes free "
                f"at {math.degrees(needed):.0f} deg. Check that it is this part's, and that its "
                f"quaternions are xyzw. If the hand grips anew, '{TOOL_QUAT}' turns back: give the "
                f"plug's own rotation as '{PLUG_QUAT}'."
            )
    return None
