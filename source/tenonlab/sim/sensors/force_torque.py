"""A force-torque sensor with the errors of a real one: bias, drift, noise and a low-pass."""

# mypy: disable-error-code="no-untyped-def"

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.base.names import suggest
from tenonlab.base.schema import Range
from tenonlab.math.masks import assign
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.kernel_hook import Call, KernelHook
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.sensor import Sensor
from tenonlab.sim.substep_hook import Engine

_NONE = (0.0, 0.0)


class ForceTorqueSensor(Sensor):
    """The wrench that the surroundings exert on a site's body and on all that hangs from it.

    The sensor sits between that body and its parent, so it also feels their inertia. Their weight
    is removed. Once a control step it reads

        wrench = low-pass(true wrench) + bias + drift × time + noise

    The low-pass is of the first order, and follows every substep. Each error is drawn anew for an
    episode, uniformly: a bias and a drift for each axis, and one size of noise for all three.

    Args:
        site: The entity's site about which the torque is taken.
        frame: Whose axes the reading and its errors are in: the `site`'s or the `world`'s.
        force_bias: The greatest bias, in N, of either sign.
        torque_bias: The same in N m.
        force_drift: The greatest drift of the bias, in N/s, of either sign.
        torque_drift: The same in N m/s.
        force_noise: The range of the Gaussian noise's standard deviation, in N.
        torque_noise: The same in N m.
        time_constant: The range of the low-pass's time constant, in s. 0 is no filter.
        asset_name: The entity that carries the sensor.

    Attributes:
        wrench: (num_envs, 6) the reading: a force, N, and a torque, N m, in the axes of `frame`.
        bias: (num_envs, 6) the episode's bias in those axes, with the drift so far, N and N m.
        drift: (num_envs, 6) how fast that changes, N/s and N m/s.
        noise: (num_envs, 6) the standard deviations of the episode's noise, N and N m.
        time_constant: (num_envs,) that of the episode's low-pass, s.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        site: str,
        frame: Literal["site", "world"] = "site",
        force_bias: float = 0.0,
        torque_bias: float = 0.0,
        force_drift: float = 0.0,
        torque_drift: float = 0.0,
        force_noise: Range = _NONE,
        torque_noise: Range = _NONE,
        time_constant: Range = _NONE,
        asset_name: str = "robot",
    ) -> None:
        super().__init__(blueprint, asset_name)
        _require_sizes(force_bias=[force_bias], torque_bias=[torque_bias])
        _require_sizes(force_drift=[force_drift], torque_drift=[torque_drift])
        _require_sizes(force_noise=force_noise, torque_noise=torque_noise)
        _require_sizes(time_constant=time_constant)
        self._site = _site_name(blueprint, asset_name, site)
        self._frame = frame
        either_sign = [force_bias, torque_bias, force_drift, torque_drift]
        per_axis = [(-most, most) for most in either_sign for _axis in range(3)]
        self._ranges = [*per_axis, force_noise, torque_noise, time_constant]

        self._low_pass = _LowPass(first_sensor=len(blueprint.spec.sensors))
        blueprint.hooks.append(self._low_pass)
        for kind in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
            self.add_mujoco_sensor(
                blueprint, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=self._site
            )

    def bind(self, scene: Scene) -> None:
        sim = scene.sim
        self._rng = scene.rng
        self._low, self._high = torch.tensor(self._ranges, device=sim.device).T
        self._unfiltered = self.mujoco_readings(scene)
        self._low_pass.register(scene.state)
        self._filtered = self._low_pass.tensors["filtered"]
        self.time_constant = self._low_pass.tensors["time_constant"]
        self.wrench = scene.state.zeros("wrench", 6)
        self.bias = scene.state.zeros("bias", 6)
        self.drift = scene.state.zeros("drift", 6)
        self.noise = scene.state.zeros("noise", 6)
        self._fresh = scene.state.zeros("fresh", dtype=torch.bool)

        site = sim.model.site(self._site).id
        body = int(sim.model.site_bodyid[site])
        self._pos = sim.site_xpos[:, site]
        self._axes = sim.site_xmat[:, site]
        self._centre_of_mass = sim.subtree_com[:, body]
        weight = sim.model.opt.gravity * sim.model.body_subtreemass[body]
        self._weight = torch.tensor(weight, device=sim.device).float().expand(sim.num_envs, 3)

    @property
    def data(self) -> Self:
        """The sensor itself, so that `data.wrench` reads as with the other sensors."""
        return self

    def reset(self, mask: Tensor) -> None:
        drawn = self._rng.uniform(self._low, self._high, len(self._ranges))
        bias, drift, noise, time_constant = drawn.split([6, 6, 2, 1], dim=1)
        assign(self.bias, mask, bias)
        assign(self.drift, mask, drift)
        assign(self.noise.view(-1, 2, 3), mask, noise.unsqueeze(2))
        assign(self.time_constant, mask, time_constant[:, 0])
        self._fresh.logical_or_(mask)  # The robot is yet to be placed. `refresh` follows that.

    def refresh(self, mask: Tensor) -> None:
        assign(self._filtered, self._fresh, self._unfiltered)
        assign(self.wrench, self._fresh, self._sample())
        self._fresh.zero_()

    def end_step(self, dt: float) -> None:
        self.bias.add_(self.drift, alpha=dt)
        self.wrench.copy_(self._sample())

    def _sample(self) -> Tensor:
        weight_torque = torch.linalg.cross(self._centre_of_mass - self._pos, self._weight)
        weight = torch.stack([self._weight, weight_torque], dim=1)
        # MuJoCo gives what the parent does to the body, which includes holding it up.
        from_parent = self._filtered.view(-1, 2, 3)
        if self._frame == "world":
            load = torch.baddbmm(weight, from_parent, self._axes.mT)
        else:
            load = torch.baddbmm(from_parent, weight, self._axes)
        return self._rng.normal(self.bias, self.noise, 6) - load.view(-1, 6)


def _require_sizes(**values: Sequence[float]) -> None:
    for key, ends in values.items():
        if not all(0 <= end < math.inf for end in ends):
            raise ConfigError(f"{key} must be finite and 0 or more, and holds {list(ends)}.")


def _site_name(blueprint: Blueprint, asset_name: str, site: str) -> str:
    prefix = f"{asset_name}/"
    if blueprint.spec.site(prefix + site) is None:
        names = [each.name for each in blueprint.spec.sites if each.name.startswith(prefix)]
        hint = suggest(site, [name.removeprefix(prefix) for name in names])
        raise ConfigError(f"'{asset_name}' has no site '{site}'. {hint}")
    return prefix + site


class _LowPass(KernelHook):
    def __init__(self, first_sensor: int) -> None:
        super().__init__()
        self._first_sensor = first_sensor

    def after(self, engine: Engine) -> Call:
        args = [
            int(engine.model.sensor_adr[self._first_sensor]),
            engine.model.opt.timestep,
            self.rows(engine, "time_constant"),
            engine.array("sensordata"),
            self.rows(engine, "filtered", 6),
        ]
        return Call(_filter, args)


# The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _filter(
    first: int,
    stride: int,
    address: int,
    timestep: float,
    time_constant: wp.array[float],
    sensordata: wp.array2d[Any],
    filtered: wp.array2d[float],
):
    world = first + stride * wp.tid()
    kept = float(0.0)  # noqa: UP018  A bare literal would be a constant to Warp.
    if time_constant[world] > 0.0:
        kept = wp.exp(-timestep / time_constant[world])  # Exact for a force that holds meanwhile.
    for axis in range(filtered.shape[1]):
        reading = float(sensordata[world, address + axis])
        filtered[world, axis] = wp.lerp(reading, filtered[world, axis], kept)
