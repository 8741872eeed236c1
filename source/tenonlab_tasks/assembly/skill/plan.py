"""What the robot knows of its part before it moves: the planned grasp, and the part's depth."""

from torch import Tensor

from tenonlab.math.rotation import matrix_from_quat, quat_inv

SEAT_HEIGHT = 0.002  # m below which the plug seems seated; less in a very shallow socket


class Plan:
    """The constants of each env's part.

    The plug's frame has its origin at the middle of the plug's lower end, and z along the way out.

    Args:
        grasp_pos: (N, 3) m. The tool's origin in the plug's frame, as planned.
        grasp_quat: (N, 4). The tool's rotation in the plug's frame, as planned.
        disassembly_distance: (N,) m. The rise from the seat at which the plug clears the socket.
    """

    def __init__(self, grasp_pos: Tensor, grasp_quat: Tensor, disassembly_distance: Tensor) -> None:
        self.grasp_pos = grasp_pos
        self.grasp_quat = grasp_quat
        self.disassembly_distance = disassembly_distance
        self.seat_height = (disassembly_distance / 3).clamp(max=SEAT_HEIGHT)
        self.plug_axes_in_tool = matrix_from_quat(quat_inv(grasp_quat)).contiguous()
        # The same two in the goal's axes, as the plug enters.
        self.entry_grasp_pos = grasp_pos
        self.goal_axes_in_tool = self.plug_axes_in_tool
