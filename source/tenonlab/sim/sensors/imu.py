"""An inertial measurement unit, with the bias, the drift and the noise of a real one."""

from typing import ClassVar, NamedTuple

import mujoco
import torch
from torch import Tensor

from tenonlab.base.schema import IntRange
from tenonlab.math.masks import assign
from tenonlab.math.rotation import matrix_from_quat, to_local
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.hidden import HIDDEN_GROUP
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.mount import MountPoses, OffsetCfg, find_mount
from tenonlab.sim.sensors.sampled import SampledSensor, require_sizes

_SIZES = [3, 4, 3, 3, 3, 3, 3]  # of the fields of `ImuData`


class ImuData(NamedTuple):
    """Live views, each with a row for each env. `_b` is the IMU's own frame."""

    pos_w: Tensor
    """(N, 3) the IMU's position in the world frame, m. It has no error."""
    quat_w: Tensor
    """(N, 4) its orientation in the world frame, as a wxyz quaternion."""
    projected_gravity_b: Tensor
    """(N, 3) the unit vector down in its own frame, by `quat_w`."""
    lin_vel_b: Tensor
    """(N, 3) its velocity in its own frame, m/s. It has no error."""
    lin_acc_b: Tensor
    """(N, 3) the accelerometer in its own frame, m/s²: +9.81 upwards at rest, 0 in free fall."""
    ang_vel_b: Tensor
    """(N, 3) the gyroscope: the angular velocity in its own frame, rad/s."""
    ang_acc_b: Tensor
    """(N, 3) its angular acceleration in its own frame, rad/s². It has no error."""


class Imu(SampledSensor):
    """An inertial measurement unit (IMU): an accelerometer, a gyroscope and an orientation.

    The accelerometer and the gyroscope each read `true + bias + drift × time + noise`.
    Each episode draws a bias and a drift for each axis, uniformly and of either sign. The true
    accelerations are the engine's own, of the last substep. They are no differences of velocities,
    so neither a reset nor a push makes a spike.

    Args:
        body_name: The body or the site that carries it. None: the entity's root.
        offset: Its pose on that.
        lin_acc_bias: The greatest bias, m/s².
        ang_vel_bias: The same in rad/s.
        lin_acc_drift: The greatest drift of the bias, m/s² a second.
        ang_vel_drift: The same in rad/s a second.
        lin_acc_noise: The standard deviation of the Gaussian noise, m/s².
        ang_vel_noise: The same in rad/s.
        orientation_noise: The same about each axis, in rad.
        delay: The least and the most control steps by which a reading comes late.
        asset_name: The entity.

    Attributes:
        data: The readings, an `ImuData`.
        bias: (num_envs, 6) that of `lin_acc_b`, m/s², and of `ang_vel_b`, rad/s, with the drift
            so far.
        drift: (num_envs, 6) how much that changes in a second.
    """

    left_out: ClassVar[dict[str, str]] = {"gravity_bias": "It reads the scene's own gravity."}

    def __init__(
        self,
        blueprint: Blueprint,
        body_name: str | None = None,
        offset: OffsetCfg | None = None,
        lin_acc_bias: float = 0.0,
        ang_vel_bias: float = 0.0,
        lin_acc_drift: float = 0.0,
        ang_vel_drift: float = 0.0,
        lin_acc_noise: float = 0.0,
        ang_vel_noise: float = 0.0,
        orientation_noise: float = 0.0,
        delay: IntRange = (0, 0),
        asset_name: str = "robot",
    ) -> None:
        super().__init__(blueprint, asset_name, delay)
        require_sizes(lin_acc_bias=lin_acc_bias, ang_vel_bias=ang_vel_bias)
        require_sizes(lin_acc_drift=lin_acc_drift, ang_vel_drift=ang_vel_drift)
        require_sizes(lin_acc_noise=lin_acc_noise, ang_vel_noise=ang_vel_noise)
        require_sizes(orientation_noise=orientation_noise)
        self._greatest = [lin_acc_bias, ang_vel_bias, lin_acc_drift, ang_vel_drift]
        self._lin_acc_noise = lin_acc_noise
        self._ang_vel_noise = ang_vel_noise
        self._orientation_noise = orientation_noise

        model = blueprint.compile()  # Only the compiler knows where a site lies.
        self.mount = find_mount(model, asset_name, body_name).moved_by(offset)
        site = f"imu:{len(blueprint.spec.sensors)}"
        body = blueprint.spec.body(model.body(self.mount.body).name)
        body.add_site(name=site, pos=self.mount.pos, quat=self.mount.quat, group=HIDDEN_GROUP)
        for kind in (mujoco.mjtSensor.mjSENS_ACCELEROMETER, mujoco.mjtSensor.mjSENS_FRAMEANGACC):
            self.add_mujoco_sensor(
                blueprint, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site
            )

    def bind(self, scene: Scene) -> None:
        sim = scene.sim
        self.data = ImuData(*self.allocate(scene, sum(_SIZES)).split(_SIZES, dim=1))
        self.bias = scene.state.zeros("bias", 6)
        self.drift = scene.state.zeros("drift", 6)
        self._bounds = self.bias.new_tensor(self._greatest).repeat_interleave(3)
        self._pose = MountPoses(sim, [self.mount])
        self._lin_acc_b, self._ang_acc_w = self.mujoco_readings(scene).split(3, dim=1)
        self._ang_vel_w, self._lin_vel_at_centre = sim.cvel[:, self.mount.body].split(3, dim=1)
        self._centre = sim.subtree_com[:, int(sim.model.body_rootid[self.mount.body])]

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        bias, drift = self.rng.uniform(-self._bounds, self._bounds, 12).split(6, dim=1)
        assign(self.bias, mask, bias)
        assign(self.drift, mask, drift)

    def update(self, dt: float) -> None:
        self.bias.add_(self.drift, alpha=dt)

    def measure(self, mask: Tensor) -> Tensor:
        pos, quat = (each[:, 0] for each in self._pose())
        axes = matrix_from_quat(quat)
        lever_arm = pos - self._centre
        lin_vel_w = self._lin_vel_at_centre + torch.linalg.cross(self._ang_vel_w, lever_arm)
        lin_acc = self._lin_acc_b + self.bias[:, :3]
        ang_vel = to_local(axes, self._ang_vel_w) + self.bias[:, 3:]
        quat = self.noisy_rotation(quat, self._orientation_noise)
        reading = ImuData(
            pos_w=pos,
            quat_w=quat,
            projected_gravity_b=-matrix_from_quat(quat)[:, 2],
            lin_vel_b=to_local(axes, lin_vel_w),
            lin_acc_b=self.noisy(lin_acc, self._lin_acc_noise),
            ang_vel_b=self.noisy(ang_vel, self._ang_vel_noise),
            ang_acc_b=to_local(axes, self._ang_acc_w),
        )
        return torch.cat(reading, dim=1)
