"""A simulated cell behind the driver protocol. It runs as fast as it computes."""

from collections import deque

import mujoco
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tenonlab.base.errors import ConfigError
from tenonlab_deploy.driver import ArmFault, Array, Impedance, Reading
from tenonlab_deploy.geometry import describe, difference, displaced, lengths, make_pose
from tenonlab_tasks.assembly.rehearsal.arm import Arm
from tenonlab_tasks.assembly.rehearsal.conditions import Conditions
from tenonlab_tasks.assembly.rehearsal.controller import BLEND_TIME, ImpedanceController
from tenonlab_tasks.assembly.rehearsal.model import CYCLE, build_model
from tenonlab_tasks.assembly.rehearsal.stand_in import StandIn

_STOP_TIME = 0.2  # s for which the arm is watched after it stops pulling
HELD_CYCLES = 20  # An impact between rigid blocks lasts one or two.


class Cell:
    """A `Driver` that also knows the truth, which no skill may read.

    Args:
        parts: The plug and the socket.
        arm: The robot.
        socket_pose: (4, 4) the socket file's frame in the base's, as the skill is told it.
        grasp: (4, 4) the tool's pose in the plug file's frame, as the skill planned it.
        tool_pose: (4, 4) where the tool begins.
        conditions: How the cell differs from all that, and what its readings suffer from.
        rng: Draws the readings' noise.

    Attributes:
        parts: As given.
        peak_force: The greatest true contact force of any cycle so far, in N.
        held_force: The greatest mean of it over `HELD_CYCLES` cycles in a row.
        model, data: MuJoCo's.
    """

    def __init__(
        self,
        parts: StandIn,
        arm: Arm,
        socket_pose: Array,
        grasp: Array,
        tool_pose: Array,
        conditions: Conditions,
        rng: np.random.Generator,
    ) -> None:
        file_from_working = parts.assembly.file_from_working
        socket_error = displaced(np.eye(4), conditions.socket_error)
        true_socket = socket_pose @ file_from_working @ socket_error
        true_grasp = displaced(np.linalg.solve(file_from_working, grasp), conditions.grasp_error)
        self.model = build_model(parts, arm, true_socket, true_grasp, conditions)
        self.data = mujoco.MjData(self.model)
        self.parts = parts
        self.peak_force = 0.0
        self.held_force = 0.0

        self._from_base = np.linalg.inv(true_socket)
        self._ready = arm.ready
        self._conditions = conditions
        self._rng = rng
        self._controller: ImpedanceController | None = None
        self._period = 0.0
        self._period_end = 0.0
        self._cycle = 0
        self._targets: deque[tuple[int, Array]] = deque()  # with the cycle at which each arrives
        self._wrench = np.zeros(6)  # filtered, in the tool's axes
        self._last_forces = np.zeros((HELD_CYCLES, 3))
        self._retained = np.exp(-CYCLE / conditions.wrench_lag) if conditions.wrench_lag else 0.0
        self._bring_tool_to(tool_pose)

    def read(self) -> Reading:
        conditions = self._conditions
        time = self._cycle * CYCLE
        pose = displaced(self.tool_pose(), self._rng.normal(0.0, conditions.pose_noise))
        bias = conditions.wrench_bias + conditions.wrench_drift * time
        wrench = self._rng.normal(self._wrench + bias, conditions.wrench_noise)
        return Reading(time, pose, (wrench.reshape(2, 3) @ pose[:3, :3].T).ravel())

    def start(self, impedance: Impedance) -> None:
        self._controller = ImpedanceController(self.model, self.data, len(self._ready), impedance)
        self._period = 1 / impedance.rate
        self._period_end = self._cycle * CYCLE
        self._run(self._controller, 5 * BLEND_TIME)

    def follow(self, target: Array) -> None:
        if self._controller is None:
            raise ArmFault("The arm follows no target until it is started.")
        if not np.isfinite(target).all():
            raise ArmFault("The target is not finite.")
        self._targets.append((self._cycle + round(self._conditions.latency / CYCLE), target.copy()))
        self._run(self._controller, self._period)

    def stop(self) -> None:
        controller = self._controller
        self._controller = None
        self._targets.clear()
        if controller is not None:
            controller.relax()
            self._run(controller, _STOP_TIME)

    def tool_pose(self) -> Array:
        """(4, 4) the tool's true pose in the base's frame."""
        tool = self.data.site("tool")
        return make_pose(tool.xpos, tool.xmat.reshape(3, 3))

    def plug_pose(self) -> Array:
        """(4, 4) the plug's true pose in the socket's working frame; the identity at its seat."""
        plug = self.data.body("plug")
        return self._from_base @ make_pose(plug.xpos, plug.xmat.reshape(3, 3))

    def is_seated(self) -> bool:
        """The task's `seated`, on this cell's own state."""
        return self.parts.assembly.seat.holds(self.plug_pose())

    def _run(self, controller: ImpedanceController, seconds: float) -> None:
        model = self.model
        data = self.data
        targets = self._targets
        sensors = data.sensordata
        # A period need not be a whole number of cycles.
        self._period_end += seconds
        end = round(self._period_end / CYCLE)
        loads = np.empty((end - self._cycle, 6))
        for row, cycle in enumerate(range(self._cycle, end)):
            while targets and targets[0][0] <= cycle:
                controller.aim(targets.popleft()[1])
            controller()
            mujoco.mj_step2(model, data)
            loads[row] = sensors
            mujoco.mj_step1(model, data)
        self._cycle = end
        if data.warning.number.any():
            self._controller = None
            raise ArmFault("The simulation became unstable.")
        self._feel(-loads)

    def _feel(self, wrenches: Array) -> None:
        """Take in the contact wrenches (N, 6) of the last cycles, oldest first."""
        self.peak_force = np.linalg.norm(wrenches[:, :3], axis=1).max(initial=self.peak_force)
        forces = np.vstack([self._last_forces, wrenches[:, :3]])
        means = sliding_window_view(forces, HELD_CYCLES, axis=0).mean(axis=2)
        self.held_force = np.linalg.norm(means, axis=1).max(initial=self.held_force)
        self._last_forces = forces[-HELD_CYCLES:]
        weights = (1 - self._retained) * self._retained ** np.arange(len(wrenches))[::-1]
        self._wrench = self._retained ** len(wrenches) * self._wrench + weights @ wrenches

    def _bring_tool_to(self, pose: Array) -> None:
        """Damped least squares, from the ready pose."""
        count = len(self._ready)
        joints = self.data.qpos[:count]
        joints[:] = self._ready
        is_limited = self.model.jnt_limited[:count, None]
        low, high = np.where(is_limited, self.model.jnt_range[:count], [-np.inf, np.inf]).T
        site = self.model.site("tool").id
        jacobian = np.zeros((6, self.model.nv))
        for _ in range(100):
            mujoco.mj_kinematics(self.model, self.data)
            mujoco.mj_comPos(self.model, self.data)
            error = difference(pose, self.tool_pose())
            if lengths(error).max() < 1e-9:
                mujoco.mj_step1(self.model, self.data)
                return
            mujoco.mj_jacSite(self.model, self.data, jacobian[:3], jacobian[3:], site)
            arm = jacobian[:, :count]
            step = arm.T @ np.linalg.solve(arm @ arm.T + 1e-4 * np.eye(6), error)
            joints[:] = (joints + step.clip(-0.3, 0.3)).clip(low, high)
        raise ConfigError(
            f"The rehearsal's arm cannot bring its tool to {describe(pose)}. "
            "Move or turn the socket."
        )
