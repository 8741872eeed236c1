"""The driver of a Franka, through `franky-control`, whose own thread runs the 1 kHz torque loop.

The tool frame is the end effector frame that is set in Desk.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from tenonlab_deploy.driver import ArmFault, Array, Impedance, Reading, SetupError
from tenonlab_deploy.extras import import_extra
from tenonlab_deploy.geometry import describe, difference, lengths, make_pose, rotation_from_rpy

if TYPE_CHECKING:
    import franky
else:
    franky = import_extra("franky", "franka")

REACH = 0.855  # m
LEVERS = np.array([REACH] * 4 + [0.25] * 3)  # m: about the longest that a force has on each joint
GAINS_TIME_CONSTANT = 0.1  # s
BLEND_SECONDS = 6 * GAINS_TIME_CONSTANT
POSTURE_STIFFNESS = 10.0  # Nm/rad, which keeps the elbow from drifting
POSTURE_TORQUE = 3.0  # Nm, at the most
SILENCE = 2.0  # s without a new state, after which the arm counts as lost
CYCLE = 0.001  # s
FINGERTIPS = make_pose(np.array([0, 0, 0.1034]), rotation_from_rpy(np.radians([0, 0, -45])))
"""The end effector frame of a Franka Hand, in the flange's frame."""


class FrankaDriver:
    """Connects at once, and moves nothing until `start`.

    Args:
        host: The address of the arm's control unit.
        collision_force: N along any axis at which the arm stops by its own reflex.
        realtime: Whether to insist on a real-time kernel.
        simulated: Whether this is `franky-sim`, whose wrench is always zero.
    """

    def __init__(
        self,
        host: str,
        collision_force: float,
        realtime: bool = True,
        simulated: bool = False,
    ) -> None:
        self._host = host
        self._collision_force = collision_force
        self._simulated = simulated
        self._tracker: franky.CartesianImpedanceTracker | None = None
        self._period = 0.0
        self._period_end = 0.0  # by the arm's clock
        self._robot = _connect(host, realtime)

    def read(self) -> Reading:
        with _as_fault():
            self._require_control()
            state = self._robot.state
        if not state.K_F_ext_hat_K.any() and not self._simulated:
            raise ArmFault(
                "the wrench reads exactly zero, as it does near a singularity. "
                "Bend the elbow, or move the socket nearer"
            )
        tool_pose = np.array(state.O_T_EE.matrix)
        wrench = wrench_on_tool(state.K_F_ext_hat_K, tool_pose, state.EE_T_K.matrix)
        return Reading(state.time.to_sec(), tool_pose, wrench)

    def start(self, impedance: Impedance) -> None:
        robot = self._robot
        with _as_fault():
            if robot.has_errors and not robot.recover_from_errors():
                raise ArmFault(f"its errors do not clear: {robot.state.current_errors}")
            # The arm may judge the wrench's torque about its base.
            wrench_thresholds = self._collision_force * np.repeat([1.0, REACH], 3)
            robot.set_collision_behavior(self._collision_force * LEVERS, wrench_thresholds)
            posture = franky.PostureTask(
                robot.state.q, POSTURE_STIFFNESS, max_torque=POSTURE_TORQUE
            )
            self._tracker = franky.CartesianImpedanceTracker(
                robot,
                gains=franky.CartesianImpedanceGains.diagonal(
                    impedance.stiffness, impedance.damping
                ),
                gains_time_constant=GAINS_TIME_CONSTANT,
                translational_error_clip=impedance.error_clip[:3],
                rotational_error_clip=impedance.error_clip[3:],
                posture_task=posture,
            )
            self._period = 1 / impedance.rate
            self._period_end = self._clock()
            self._wait(BLEND_SECONDS)

    def follow(self, target: Array) -> None:
        if self._tracker is None:
            raise RuntimeError("`start` must come before `follow`.")
        with _as_fault():
            self._tracker.set_target(franky.Affine(target))
            self._wait(self._period)

    def stop(self) -> None:
        tracker = self._tracker
        self._tracker = None
        if tracker is not None:
            with _as_fault():
                tracker.stop()  # It ramps the torque down to damping, and waits for rest.

    def facts(self) -> dict[str, str]:
        """What the plan tells of this arm."""
        with _as_fault():
            state = self._robot.state
        force = self._collision_force
        torques = " ".join(f"{torque:.0f}" for torque in force * LEVERS)
        return {
            "reflex": f"above {force:g} N at the tool, or {torques} Nm in the joints",
            "tool on flange": describe(state.F_T_EE.matrix),
            "declared mass": f"{state.m_ee:.3f} kg of hand and {state.m_load:.3f} kg of load",
        }

    def warnings(self) -> list[str]:
        """What to look into before the first move."""
        with _as_fault():
            state = self._robot.state
            has_errors = self._robot.has_errors
        found = []
        if self._simulated:
            found.append("This is taken for franky-sim, so a wrench of zero is no fault.")
        if has_errors:
            found.append(f"The arm has errors, which starting clears: {state.current_errors}")
        if (lengths(difference(state.F_T_EE.matrix, FINGERTIPS)) > [0.001, 0.01]).any():
            found.append(
                "The end effector frame in Desk is not a Franka Hand's. It must lie between the "
                "fingertips, with z out of the hand and y the way that the fingers close."
            )
        try:
            if not franky.Gripper(self._host).is_grasped:
                found.append("The hand reports no grasp. It must hold the plug already.")
        except franky.Exception:
            found.append("No Franka Hand answers, so see for yourself that the plug is held.")
        return found

    def _wait(self, seconds: float) -> None:
        """Until the arm's clock is `seconds` past the end of the last period.

        The tracker's own `tick` follows the computer's clock, and would hurry after a late step.
        """
        self._period_end = max(self._period_end + seconds, self._clock())
        heard_at = time.monotonic()
        now = self._clock()
        while now < self._period_end - CYCLE / 2:
            # In short naps, to hear of a fault soon.
            time.sleep(np.clip(self._period_end - now, CYCLE, 10 * CYCLE))
            before = now
            now = self._clock()
            if now > before:
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > SILENCE:
                raise ArmFault("its state no longer arrives. Check the cable")

    def _clock(self) -> float:
        self._require_control()
        return self._robot.state.time.to_sec()

    def _require_control(self) -> None:
        if self._tracker is not None and not self._robot.is_in_control:
            self._robot.join_motion()  # Only this raises what ended the motion.
            raise ArmFault("its controller has ended")


def wrench_on_tool(wrench_in_k: Array, tool_pose: Array, k_in_tool: Array) -> Array:
    """From the arm's estimate to the wrench that a skill reads.

    Args:
        wrench_in_k: (6,) `K_F_ext_hat_K`: what the robot exerts on its surroundings, about the
            origin of the stiffness frame K and in its axes.
        tool_pose: (4, 4) `O_T_EE`.
        k_in_tool: (4, 4) `EE_T_K`.

    Returns:
        (6,) what the surroundings exert on the tool, about its origin, in the base's axes.
    """
    k_pose = tool_pose @ k_in_tool
    force = -k_pose[:3, :3] @ wrench_in_k[:3]
    torque_about_k = -k_pose[:3, :3] @ wrench_in_k[3:]
    lever = k_pose[:3, 3] - tool_pose[:3, 3]
    return np.concatenate([force, torque_about_k + np.cross(lever, force)])


def _connect(host: str, realtime: bool) -> franky.Robot:
    config = franky.RealtimeConfig.Enforce if realtime else franky.RealtimeConfig.Ignore
    try:
        return franky.Robot(host, realtime_config=config)
    except franky.RealtimeException as error:
        cure = "Use a real-time kernel, or accept lost packets with --ignore_realtime."
        reason = error
    except franky.IncompatibleVersionException as error:
        cure = "Install the build of franky-control whose libfranka suits the arm's system."
        reason = error
    except franky.Exception as error:
        cure = "Check the address and the cable, unlock the joints, and activate FCI in Desk."
        reason = error
    raise SetupError(f"Cannot use the Franka at {host}: {str(reason).rstrip('.')}. {cure}")


@contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except franky.Exception as error:
        raise ArmFault(" ".join(str(error).split())) from error
