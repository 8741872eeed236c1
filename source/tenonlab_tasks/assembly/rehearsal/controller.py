"""The Cartesian impedance law that franky runs on a Franka, a millisecond at a time.

    torque = Jᵀ (K clip(e) - D J q̇) + N (k (q₀ - q) - d q̇) + Coriolis

J is the tool's Jacobian and e its error, both in the base's axes, and N projects onto the motions
that leave the tool where it is. There is no shaping of inertia, and no compensation of friction.
"""

import mujoco
import numpy as np

from tenonlab_deploy.driver import Array, Impedance
from tenonlab_tasks.assembly.rehearsal.model import CYCLE

MAX_TORQUE_STEP = 1.0  # Nm a cycle
CUTOFF = 100.0  # Hz, of the low-pass on commanded torques
BLEND_TIME = 0.1  # s: the time constant with which new gains take over
FIRST_STIFFNESS = np.repeat([500.0, 50.0], 3)  # franky's defaults, from which they do
POSTURE_STIFFNESS = 10.0  # Nm/rad, as the Franka's driver sets it
POSTURE_TORQUE = 3.0  # Nm at the most; likewise

_POSTURE_DAMPING = 2 * np.sqrt(POSTURE_STIFFNESS)
_PASSED = CYCLE / (CYCLE + 1 / (2 * np.pi * CUTOFF))  # of a step, in one cycle
_BLEND = 1 - np.exp(-CYCLE / BLEND_TIME)
_BLEND_CYCLES = round(10 * BLEND_TIME / CYCLE)  # after which nothing is left to blend


class ImpedanceController:
    """Pulls the site `tool` towards a target, which is at first where it stands.

    It writes its torques to `data.qfrc_applied`, and reads the last ones from there. The arm's
    `joints` are the model's first.
    """

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, joints: int, impedance: Impedance
    ) -> None:
        self._model = model
        self._data = data
        self._site = model.site("tool").id
        # Views, since looking one up costs as much as the arithmetic on it.
        self._pos = data.site_xpos[self._site]
        self._quat = data.xquat[model.site_bodyid[self._site]]
        self._joint_pos = data.qpos[:joints]
        self._joint_vel = data.qvel[:joints]
        self._coriolis = data.qfrc_bias[:joints]
        self._torque = data.qfrc_applied[:joints]

        jacobian = np.zeros((6, model.nv))
        self._linear, self._angular = np.split(jacobian, 2)
        self._jacobian = jacobian[:, :joints]
        self._error = np.zeros(6)
        self._shift, self._turn = np.split(self._error, 2)
        self._scratch = np.zeros((2, 4))

        self._error_range = (-impedance.error_clip, impedance.error_clip)
        self._final_gains = np.array([impedance.stiffness, impedance.damping])
        self._gains = np.array([FIRST_STIFFNESS, 2 * np.sqrt(FIRST_STIFFNESS)])
        self._stiffness, self._damping = self._gains
        self._cycles_to_blend = _BLEND_CYCLES
        self._posture = self._joint_pos.copy()
        self._target_pos = self._pos.copy()
        self._target_quat = self._quat.copy()
        self._project()

    def aim(self, target: Array) -> None:
        """Pull towards a pose (4, 4) from now on."""
        self._target_pos[:] = target[:3, 3]
        mujoco.mju_mat2Quat(self._target_quat, target[:3, :3].ravel())
        self._project()

    def relax(self) -> None:
        """Let the stiffness fade, which leaves the damping."""
        self._final_gains[0] = 0.0
        self._cycles_to_blend = _BLEND_CYCLES

    def __call__(self) -> None:
        """Set this cycle's torques. Positions and velocities must be current."""
        if self._cycles_to_blend:
            self._cycles_to_blend -= 1
            self._gains += _BLEND * (self._final_gains - self._gains)

        inverse, rest = self._scratch
        np.subtract(self._target_pos, self._pos, out=self._shift)
        mujoco.mju_negQuat(inverse, self._quat)
        mujoco.mju_mulQuat(rest, self._target_quat, inverse)
        mujoco.mju_quat2Vel(self._turn, rest, 1.0)
        error = _clip(self._error, *self._error_range)

        mujoco.mj_jacSite(self._model, self._data, self._linear, self._angular, self._site)
        wrench = self._stiffness * error - self._damping * (self._jacobian @ self._joint_vel)
        posture = POSTURE_STIFFNESS * (self._posture - self._joint_pos)
        posture -= _POSTURE_DAMPING * self._joint_vel
        posture = _clip(self._null_space @ posture, -POSTURE_TORQUE, POSTURE_TORQUE)
        wanted = wrench @ self._jacobian + posture + self._coriolis

        # franky limits the step from the last torque that the arm took, which is a filtered one.
        step = _clip(wanted - self._torque, -MAX_TORQUE_STEP, MAX_TORQUE_STEP)
        self._torque += _PASSED * step

    def _project(self) -> None:
        """The null space changes little from one target to the next, so it is found only then."""
        mujoco.mj_jacSite(self._model, self._data, self._linear, self._angular, self._site)
        self._null_space = (
            np.eye(len(self._posture)) - np.linalg.pinv(self._jacobian) @ self._jacobian
        )


def _clip(values: Array, low: Array | float, high: Array | float) -> Array:
    return np.minimum(np.maximum(values, low), high)  # in half the time of np.clip
