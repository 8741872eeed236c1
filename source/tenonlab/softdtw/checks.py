"""Turn a caller's arguments into what the solvers take, or raise an error that names the argument."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError

Lengths = Tensor | Sequence[int] | None


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ConfigError(f"{name} must be a number, not {value!r}.") from None


def check_gamma(gamma: Any) -> float:
    gamma = _number("gamma", gamma)
    if not 0 <= gamma < math.inf:
        raise ConfigError(
            f"gamma must be finite and not negative, but is {gamma}. Use 0 for hard DTW."
        )
    return gamma


def band_radius(bandwidth: Any) -> int | None:
    """The largest |i - j| allowed. As in Isaac Lab, 0 or less means no band."""
    width = 0.0 if bandwidth is None else _number("bandwidth", bandwidth)
    if math.isnan(width):
        raise ConfigError("bandwidth is NaN. Give a number of steps, or None for no band.")
    return int(width) if 0 < width < math.inf else None


def check_points(x: Tensor, y: Tensor, same_features: bool) -> tuple[Tensor, Tensor]:
    """x and y with one batch size."""
    for name, points in (("x", x), ("y", y)):
        if not isinstance(points, Tensor):
            raise ConfigError(
                f"{name} must be a torch.Tensor, not {type(points).__name__}. Use torch.as_tensor({name})."
            )
        if points.ndim != 3:
            raise ConfigError(
                f"{name} must have the shape (batch, length, features), not {tuple(points.shape)}."
            )
        if 0 in points.shape[1:]:
            raise ConfigError(
                f"{name} is empty: its shape {tuple(points.shape)} needs a point and a feature at least."
            )
        if not points.is_floating_point():
            raise ConfigError(
                f"{name} must be floating point, not {points.dtype}. Use {name}.float()."
            )
    if x.device != y.device:
        raise ConfigError(f"x is on the device {x.device} and y on {y.device}. Use y.to(x.device).")
    if same_features and x.shape[2] != y.shape[2]:
        raise ConfigError(
            f"x and y must have the same number of features, but have {x.shape[2]} and {y.shape[2]}."
        )
    x_batch, y_batch = x.shape[0], y.shape[0]
    if x_batch == y_batch:
        return x, y
    if 1 not in (x_batch, y_batch):
        raise ConfigError(
            f"x and y must have the same batch size, or one of them 1, but have {x_batch} and {y_batch}."
        )
    return (x.expand(y_batch, -1, -1), y) if x_batch == 1 else (x, y.expand(x_batch, -1, -1))


def check_lengths(name: str, lengths: Lengths, points: Tensor) -> Tensor | None:
    """An int64 copy on the points' device. Reading lengths that are on a GPU is the call's one host sync."""
    if lengths is None:
        return None
    pairs, padded, _ = points.shape
    try:
        given = torch.as_tensor(lengths).detach().cpu()
    except (TypeError, ValueError, RuntimeError):
        raise ConfigError(
            f"{name} must be a tensor or a list of whole numbers, not {lengths!r}."
        ) from None
    if given.shape != (pairs,):
        raise ConfigError(
            f"{name} must have the shape ({pairs},), one length a pair, not {tuple(given.shape)}."
        )
    if given.dtype == torch.bool or given.is_complex():
        raise ConfigError(f"{name} must hold whole numbers, not {given.dtype}.")
    whole = given.to(torch.int64, copy=True)
    wrong = whole.clamp(1, padded) != (given if given.is_floating_point() else whole)
    if wrong.any():
        index = int(wrong.nonzero()[0])
        raise ConfigError(
            f"{name}[{index}] is {given[index].item()}, but must be a whole number from 1 to {padded}."
        )
    return whole.to(points.device)


def check_cost(cost: Any, x: Tensor, y: Tensor) -> Tensor:
    shape = (x.shape[0], x.shape[1], y.shape[1])
    if not isinstance(cost, Tensor) or cost.shape != shape or cost.device != x.device:
        found = (
            f"{tuple(cost.shape)} on {cost.device}"
            if isinstance(cost, Tensor)
            else type(cost).__name__
        )
        raise ConfigError(
            f"dist_func must return a tensor of shape {shape} on {x.device}, not {found}."
        )
    return cost
