"""The ranges that events and commands draw from."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv

LINEAR_AXES = ("x", "y", "z")
AXES = (*LINEAR_AXES, "roll", "pitch", "yaw")


def check_range(name: str, bounds: Range) -> Range:
    """Return `bounds` if they are finite and in order. `name` is their key, for the error."""
    low, high = bounds
    if not -math.inf < low <= high < math.inf:
        raise ConfigError(
            f"{name} must be finite [low, high] with low <= high, and is {list(bounds)}."
        )
    return bounds


def check_ranges(ranges: Mapping[str, Range]) -> dict[str, Range]:
    """`check_range` for each axis of a command's `ranges`."""
    return {axis: check_range(f"ranges.{axis}", bounds) for axis, bounds in ranges.items()}


def sample_axes(
    env: ManagerBasedRLEnv, name: str, ranges: Mapping[str, Range], axes: Sequence[str], *shape: int
) -> Tensor:
    """Draw uniformly along each of `axes`. An axis without a range gets zero.

    Args:
        name: The key of `ranges`, for errors.
        ranges: A range for some of the axes.
        axes: The axes, in the order of the result's last dimension.
        shape: Any dimensions between the env and the axis.

    Returns:
        Shape (num_envs, *shape, len(axes)).
    """
    hashable = tuple((axis, tuple(bounds)) for axis, bounds in ranges.items())
    low, high = _bounds_on_device(name, hashable, tuple(axes), env.device)
    return env.rng.uniform(low, high, *shape, len(axes))


@cache  # A step must not copy from the host to the device.
def _bounds_on_device(
    name: str, ranges: tuple[tuple[str, Range], ...], axes: tuple[str, ...], device: torch.device
) -> Tensor:
    bounds_by_axis = dict.fromkeys(axes, (0.0, 0.0))
    for axis, bounds in ranges:
        if axis not in axes:
            raise ConfigError(f"{name} has no axis '{axis}'. {suggest(axis, axes)}")
        bounds_by_axis[axis] = check_range(f"{name}.{axis}", bounds)
    return torch.tensor(list(bounds_by_axis.values()), device=device).T
