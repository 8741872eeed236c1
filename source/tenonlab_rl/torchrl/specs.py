"""The action's spec, with its real bounds."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torchrl.data import Bounded, TensorSpec, Unbounded

from tenonlab.base.errors import ConfigError


def action_spec(bounds: Tensor, batch: torch.Size, shape: Sequence[int] | None) -> TensorSpec:
    """The spec of a batch of actions.

    Args:
        bounds: The lower and upper bounds of the flat action, (2, size).
        batch: The env's batch size.
        shape: The shape of one action, or None to keep it flat.

    Returns:
        A spec of shape (*batch, *shape).
    """
    size = bounds.shape[1]
    shape = (size,) if shape is None else tuple(shape)
    if math.prod(shape) != size or min(shape, default=0) < 1:
        raise ConfigError(f"action_shape {shape} must hold exactly the task's {size} actions.")
    is_finite = bounds.isfinite()
    if not is_finite.any():
        return Unbounded((*batch, *shape), device=bounds.device)
    low = bounds[0].view(shape).expand(*batch, *shape).clone()
    high = bounds[1].view(shape).expand(*batch, *shape).clone()
    spec_class = Bounded if is_finite.all() else _PartlyBounded
    return spec_class(low, high, low.shape, bounds.device)


class _KeepsItsClass(type(Bounded)):  # type: ignore[misc]
    """The metaclass of `Bounded` would turn every instance of a subclass into one of its own."""

    __call__ = type.__call__


class _PartlyBounded(Bounded, metaclass=_KeepsItsClass):
    """Draws from a Gaussian where a bound is infinite. `Bounded` would draw NaN there."""

    def rand(self, shape: torch.Size | None = None) -> Tensor:
        uniform = super().rand(shape)
        gaussian = torch.randn_like(uniform).clamp(self.low, self.high)
        return torch.where(uniform.isfinite(), uniform, gaussian)
