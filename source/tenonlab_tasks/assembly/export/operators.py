"""Torch's operators that its ONNX exporter lacks or gets wrong, in terms of those that it has."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def _same(tensor: Tensor) -> Tensor:
    return tensor


def _to_copy(tensor: Tensor, dtype: torch.dtype | None = None, **_: object) -> Tensor:
    return tensor.to(dtype or tensor.dtype)


def _copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    source = source.to(target.dtype)
    return source if source.shape == target.shape else source.expand(target.shape)


def _fill(target: Tensor, value: float | Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return _copy(target, value)
    return torch.full(target.shape, value, dtype=target.dtype)


def _slice_scatter(
    target: Tensor,
    source: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    size = target.shape[dim]
    picks = list(range(size))
    for index, place in enumerate(range(size)[start:end:step]):
        picks[place] = size + index
    return torch.cat([target, source], dim).index_select(dim, torch.tensor(picks))


def _select_scatter(target: Tensor, source: Tensor, dim: int, index: int) -> Tensor:
    index %= target.shape[dim]
    return _slice_scatter(target, source.unsqueeze(dim), dim, index, index + 1)


def _index_put(
    target: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    index = tuple(slice(None) if each is None else each for each in indices)
    places = torch.arange(target.numel()).view(target.shape)[index]
    scatter = torch.scatter_add if accumulate else torch.scatter
    flat = scatter(target.flatten(), 0, places.flatten(), values.expand_as(places).flatten())
    return flat.view(target.shape)


def _where(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    if chosen.dtype != torch.bool:  # ONNX Runtime has no kernel for booleans.
        return torch.where(condition, chosen, other)
    return (condition & chosen) | (~condition & other)


def _masked_fill(target: Tensor, mask: Tensor, value: float) -> Tensor:
    if target.dtype != torch.bool:
        return target.masked_fill(mask, value)
    return target | mask if value else target & ~mask


def _add(a: Tensor, b: Tensor, alpha: float = 1) -> Tensor:
    return a | b if torch.result_type(a, b) == torch.bool else torch.add(a, b, alpha=alpha)


def _cross(a: Tensor, b: Tensor, dim: int = -1) -> Tensor:
    """Torch's own takes twice the nodes, and a step's time is nearly all the nodes' overhead."""
    following = torch.tensor([1, 2, 0])
    turned = a * b.index_select(dim, following) - a.index_select(dim, following) * b
    return turned.index_select(dim, following)


def _lerp(start: Tensor, end: Tensor, weight: Tensor | float) -> Tensor:
    """Torch's own computes it from both ends, and chooses."""
    return start + weight * (end - start)


def _sigmoid(x: Tensor) -> Tensor:
    """ONNX Runtime's own is a fit, whose tails are too rough for a likelihood."""
    return ((-x).exp() + 1).reciprocal()


def _sinc(x: Tensor) -> Tensor:
    angle = (math.pi * x).abs().clamp(min=1e-20)
    return angle.sin() / angle


# ONNX has these, each with one input, though the exporter does not know it.
RENAMED = {name.lower(): name for name in ("Acosh", "Asinh", "Atanh", "Cosh", "Sinh")}

SPELT_OUT: dict[str, Callable[..., Tensor]] = {
    # What `functionalize` makes of writes
    "aten.copy.default": _copy,
    "aten.fill.Scalar": _fill,
    "aten.fill.Tensor": _fill,
    "aten.zero.default": torch.zeros_like,
    "aten.slice_scatter.default": _slice_scatter,
    "aten.select_scatter.default": _select_scatter,
    "aten.index_put.default": _index_put,
    # Torch's inner names
    "aten.lift_fresh_copy.default": _same,
    "aten._to_copy.default": _to_copy,
    "aten._unsafe_view.default": torch.reshape,
    "aten._softmax.default": lambda x, dim, _: x.softmax(dim),
    # Booleans
    "aten.where.self": _where,
    "aten.masked_fill.Scalar": _masked_fill,
    "aten.add.Tensor": _add,
    "aten.bitwise_xor.Tensor": lambda a, b: (a | b) & ~(a & b),
    # Functions
    "aten.addcdiv.default": lambda x, a, b, value=1: x + value * a / b,
    "aten.deg2rad.default": lambda x: x * (math.pi / 180),
    "aten.expm1.default": lambda x: (x.double().exp() - 1).to(x.dtype),
    "aten.floor_divide.default": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    "aten.hypot.default": lambda a, b: (a * a + b * b).sqrt(),
    "aten.lerp.Scalar": _lerp,
    "aten.lerp.Tensor": _lerp,
    "aten.linalg_cross.default": _cross,
    "aten.rad2deg.default": lambda x: x * (180 / math.pi),
    "aten.sigmoid.default": _sigmoid,
    "aten.sinc.default": _sinc,
}
