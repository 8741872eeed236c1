"""A rehearsal's cell with the plug just above the rim, for pushes whose outcome is known."""

from functools import cache
from importlib.resources import files

import mujoco
import numpy as np

from tenonlab_deploy.driver import Impedance
from tenonlab_deploy.geometry import displaced, make_pose, rotation_from_rpy
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.rehearsal.arm import Arm
from tenonlab_tasks.assembly.rehearsal.cell import Cell
from tenonlab_tasks.assembly.rehearsal.conditions import Conditions
from tenonlab_tasks.assembly.rehearsal.stand_in import stand_in

MM = 1e-3
RATE = 15


@cache
def built_in(name):
    return stand_in(load(Source(name)))


@cache
def franka():
    path = files("tenonlab_tasks") / "robots/franka.xml"
    ready = np.array([0.0, 0.0, 0.0, -2.2, 0.0, 2.2, np.pi / 4])
    return Arm(mujoco.MjModel.from_xml_string(path.read_text()), "fingertip", ready)


def planned_grasp(assembly):
    """(4, 4) the tool in the working frame."""
    return make_pose(
        assembly.grasp.pos, rotation_from_rpy(np.array([np.pi, 0, assembly.grasp.yaw]))
    )


class Rig(Cell):
    """Places are in mm from where the plug's end is level with the rim, and centred.

    Attributes:
        felt: The true contact wrench of each cycle, in the tool's axes.
    """

    def __init__(self, parts, at, stiffness=1000.0, error_clip=0.1, yaw=0.0, **conditions):
        parts = built_in(parts) if isinstance(parts, str) else parts
        assembly = parts.assembly
        in_files = assembly.file_from_working
        grasp = planned_grasp(assembly)
        socket = make_pose([0.5, 0.0, 0.15], rotation_from_rpy(np.array([0, 0, yaw])))
        self.rim = displaced(socket @ grasp, np.array([0, 0, assembly.lift, 0, 0, 0]))
        self.felt = []
        super().__init__(
            parts,
            franka(),
            socket @ np.linalg.inv(in_files),
            in_files @ grasp,
            self.place(at),
            Conditions(**conditions),
            np.random.default_rng(0),
        )
        self.start(
            Impedance(
                rate=RATE,
                stiffness=np.repeat([stiffness, 50.0], 3),
                damping=np.repeat([5 * np.sqrt(stiffness), 4.0], 3),
                error_clip=np.repeat([error_clip, 0.25], 3),
            )
        )

    def place(self, at):
        return displaced(self.rim, np.array([*(MM * np.array(at)), 0, 0, 0]))

    def hold(self, at, seconds):
        for _ in range(round(seconds * RATE)):
            self.follow(self.place(at))

    def ramp(self, begin, end, seconds):
        for at in np.linspace(begin, end, round(seconds * RATE)):
            self.follow(self.place(at))

    def where(self):
        """(3,) mm: the plug's end, from the middle of the rim."""
        return (self.plug_pose()[:3, 3] - [0, 0, self.parts.assembly.lift]) / MM

    def _feel(self, wrenches):
        super()._feel(wrenches)
        self.felt.extend(wrenches)
