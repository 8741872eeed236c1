"""The base of the sensors that take a reading whenever a policy is due, and may give it late."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import IntRange
from tenonlab.math.masks import assign
from tenonlab.math.rotation import quat_from_rotvec, quat_mul
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.sensor import Sensor

MOST_DELAY = 100  # control steps


class SampledSensor(Sensor, ABC):
    """A sensor that takes a reading once a control step, and may give it late.

    A subclass calls `allocate` in its `bind`, and writes `measure`. The first reading of an episode
    is of its own first state, and fills the whole delay.

    Args:
        blueprint: The scene before it is compiled.
        asset_name: The entity that carries the sensor.
        delay: The least and the most control steps by which a reading comes late. Each episode
            draws its own lag. Under a pre-trained policy action, they are that policy's steps.
    """

    def __init__(self, blueprint: Blueprint, asset_name: str, delay: IntRange) -> None:
        super().__init__(blueprint, asset_name)
        if not 0 <= delay[0] <= delay[1] <= MOST_DELAY:
            raise ConfigError(f"delay must be 0 to {MOST_DELAY} steps, and is {list(delay)}.")
        self._delay = delay

    def allocate(self, scene: Scene, size: int) -> Tensor:
        """Returns the live readings as they are to be read, late: shape (num_envs, size)."""
        self.rng = scene.rng
        self._all_envs = torch.ones(scene.sim.num_envs, dtype=torch.bool, device=scene.sim.device)
        self._readings = scene.state.zeros("readings", size)
        if self._delay[1]:
            self._past = scene.state.zeros("past", self._delay[1] + 1, size)  # Newest first.
            self._lag = scene.state.zeros("lag", 1, 1, dtype=torch.long)
            self._fresh = scene.state.zeros("fresh", dtype=torch.bool)
        return self._readings

    @abstractmethod
    def measure(self, mask: Tensor) -> Tensor:
        """The present reading with its errors, (num_envs, size). Only the rows of `mask` count."""

    def noisy(self, values: Tensor, std: float) -> Tensor:
        """`values`, of shape (num_envs, ...), with Gaussian noise."""
        return self.rng.normal(values, std, *values.shape[1:]) if std else values

    def noisy_rotation(self, quat: Tensor, std: float) -> Tensor:
        """`quat`, turned about each of its own axes by a Gaussian angle in rad."""
        if not std:
            return quat
        return quat_mul(quat, quat_from_rotvec(self.rng.normal(0.0, std, *quat.shape[1:-1], 3)))

    def reset(self, mask: Tensor) -> None:
        if self._delay[1]:
            assign(self._lag, mask, self.rng.integers(*self._delay, 1, 1))
            self._fresh.logical_or_(mask)  # The robot is yet to be placed. `refresh` follows that.

    def refresh(self, mask: Tensor) -> None:
        newest = self.measure(mask)
        if not self._delay[1]:
            assign(self._readings, mask, newest)
            return
        assign(self._past[:, 0], mask, newest)
        assign(self._past, self._fresh & mask, newest.unsqueeze(1))
        self._fresh.logical_and_(~mask)
        self._read_late()

    def take_readings(self) -> None:
        newest = self.measure(self._all_envs)
        if not self._delay[1]:
            self._readings.copy_(newest)
            return
        self._past.copy_(torch.cat([newest.unsqueeze(1), self._past[:, :-1]], dim=1))
        self._read_late()

    def _read_late(self) -> None:
        self._readings.copy_(self._past.take_along_dim(self._lag, dim=1)[:, 0])


def require_sizes(**values: float) -> None:
    """For the sizes of a sensor's errors."""
    for key, value in values.items():
        if not 0 <= value < math.inf:
            raise ConfigError(f"{key} must be finite and 0 or more, and is {value}.")
