"""The ranges that events and commands draw from."""

from collections.abc import Mapping, Sequence
from functools import cache

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.env import ManagerBasedRLEnv

Range = tuple[float, float]
AXES = ("x", "y", "z", "roll", "pitch", "yaw")


def checked(name: str, bounds: Range) -> Range:
    if not -torch.inf < bounds[0] <= bounds[1] < torch.inf:
        raise ConfigError(
            f"{name} must be finite [low, high] with low <= high, and is {list(bounds)}."
        )
    return bounds


def draw(
    env: ManagerBasedRLEnv, name: str, ranges: Mapping[str, Range], axes: Sequence[str], *shape: int
) -> Tensor:
    """Uniform numbers of shape (num_envs, *shape, axes). An axis without a range gets zero."""
    low, high = _bounds(
        name, tuple((axis, tuple(pair)) for axis, pair in ranges.items()), tuple(axes), env.device
    )
    return env.rng.uniform(low, high, *shape, len(axes))


@cache  # A step must not copy from the host to the device.
def _bounds(
    name: str, ranges: tuple[tuple[str, Range], ...], axes: tuple[str, ...], device: torch.device
) -> Tensor:
    for axis, bounds in ranges:
        if axis not in axes:
            raise ConfigError(f"{name} has no axis '{axis}'. {suggest(axis, axes)}")
        checked(f"{name}.{axis}", bounds)
    return torch.tensor([dict(ranges).get(axis, (0.0, 0.0)) for axis in axes], device=device).T
