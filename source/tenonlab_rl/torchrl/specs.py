"""The action's spec, with its real bounds."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torchrl.data import Bounded, TensorSpec, Unbounded

from tenonlab.base.errors import ConfigError


def action_spec(bounds: Tensor, batch: torch.Size, shape: Sequence[int] | None) -> TensorSpec:
    """From the lower and upper bounds of the flat action, (2, size), a spec of shape (*batch, *shape)."""
    shape = tuple(bounds.shape[1:] if shape is None else shape)
    if math.prod(shape) != bounds.shape[1] or min(shape, default=0) < 1:
        raise ConfigError(
            f"action_shape {shape} must hold exactly the task's {bounds.shape[1]} actions."
        )
    if not bounds.isfinite().any():
        return Unbounded((*batch, *shape), device=bounds.device)
    low, high = (bound.view(shape).expand(*batch, *shape).clone() for bound in bounds)
    return (Bounded if bounds.isfinite().all() else _PartlyBounded)(
        low, high, low.shape, bounds.device
    )


class _KeepsItsClass(type(Bounded)):  # type: ignore[misc]
    """`Bounded` turns every instance of a subclass into one of its own."""

    __call__ = type.__call__


class _PartlyBounded(Bounded, metaclass=_KeepsItsClass):
    """`Bounded` draws NaN between infinite bounds."""

    def rand(self, shape: torch.Size | None = None) -> Tensor:
        uniform = super().rand(shape)
        return torch.where(
            uniform.isfinite(), uniform, torch.randn_like(uniform).clamp(self.low, self.high)
        )
