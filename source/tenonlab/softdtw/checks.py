"""Turn a caller's arguments into what the solvers take, or raise an error that names them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError

Lengths = Tensor | Sequence[int] | None


def check_gamma(gamma: float) -> float:
    gamma = _number("gamma", gamma)
    if not 0 <= gamma < math.inf:
        raise ConfigError(
            f"gamma must be finite and not negative, but is {gamma}. Use 0 for hard DTW."
        )
    return gamma


def band_radius(bandwidth: float | None) -> int | None:
    """The largest |i - j| allowed, or None for no band. As in Isaac Lab, 0 or less means none."""
    if bandwidth is None:
        return None
    width = _number("bandwidth", bandwidth)
    if math.isnan(width):
        raise ConfigError("bandwidth is NaN. Give a number of steps, or None for no band.")
    return int(width) if 0 < width < math.inf else None


def check_points(x: Tensor, y: Tensor, same_features: bool) -> tuple[Tensor, Tensor]:
    """x and y with one batch size."""
    _check_sequences("x", x)
    _check_sequences("y", y)
    if x.device != y.device:
        raise ConfigError(f"x is on the device {x.device} and y on {y.device}. Use y.to(x.device).")
    if same_features and x.shape[2] != y.shape[2]:
        raise ConfigError(
            "x and y must have the same number of features, "
            f"but have {x.shape[2]} and {y.shape[2]}."
        )
    x_batch = x.shape[0]
    y_batch = y.shape[0]
    if x_batch == y_batch:
        return x, y
    if x_batch == 1:
        return x.expand(y_batch, -1, -1), y
    if y_batch == 1:
        return x, y.expand(x_batch, -1, -1)
    raise ConfigError(
        "x and y must have the same batch size, or one of them 1, "
        f"but have {x_batch} and {y_batch}."
    )


def check_lengths(name: str, lengths: Lengths, points: Tensor) -> Tensor | None:
    """An int64 copy on the points' device. Lengths on a GPU cost the call's one host sync."""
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
    unrounded = given if given.is_floating_point() else whole
    wrong = whole.clamp(1, padded) != unrounded
    if wrong.any():
        index = int(wrong.nonzero()[0])
        raise ConfigError(
            f"{name}[{index}] is {given[index].item()}, "
            f"but must be a whole number from 1 to {padded}."
        )
    return whole.to(points.device)


def check_cost(cost: object, x: Tensor, y: Tensor) -> Tensor:
    """What a `dist_func` returned, if it is (B, N, M) and on the points' device."""
    shape = (x.shape[0], x.shape[1], y.shape[1])
    if not isinstance(cost, Tensor):
        found = type(cost).__name__
    elif cost.shape != shape or cost.device != x.device:
        found = f"{tuple(cost.shape)} on {cost.device}"
    else:
        return cost
    raise ConfigError(
        f"dist_func must return a tensor of shape {shape} on {x.device}, not {found}."
    )


def _number(name: str, value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ConfigError(f"{name} must be a number, not {value!r}.") from None


def _check_sequences(name: str, points: Tensor) -> None:
    if not isinstance(points, Tensor):
        raise ConfigError(
            f"{name} must be a torch.Tensor, not {type(points).__name__}. "
            f"Use torch.as_tensor({name})."
        )
    shape = tuple(points.shape)
    if points.ndim != 3:
        raise ConfigError(f"{name} must have the shape (batch, length, features), not {shape}.")
    if 0 in shape[1:]:
        raise ConfigError(
            f"{name} is empty: its shape {shape} needs a point and a feature at least."
        )
    if not points.is_floating_point():
        raise ConfigError(f"{name} must be floating point, not {points.dtype}. Use {name}.float().")
