"""From a torch function that writes in place to an ONNX graph.

Torch's ONNX exporter can lose a write to a view without a word. So the function is first made pure
by `functionalize`, and the operators that this leaves and the exporter lacks are spelt out.
"""

import io
import math
import warnings
from collections.abc import Callable, Sequence

import onnx
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from tenonlab.base.errors import ConfigError

_OPSET = 18


def to_onnx(
    function: Callable[..., Sequence[Tensor]],
    inputs: dict[str, Tensor],
    output_names: Sequence[str],
) -> onnx.ModelProto:
    """Trace `function(*inputs.values())`, at these shapes. It must make all that it writes to."""
    tensors = tuple(inputs.values())
    pure = torch.func.functionalize(lambda *given: tuple(function(*given)))
    saved = io.BytesIO()
    # With oneDNN, an LSTM would be one operator of that library's own.
    with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
        graph = make_fx(pure)(*tensors)
        graph.graph.eliminate_dead_code()
        for node in graph.graph.nodes:
            node.target = _SPELT_OUT.get(str(node.target), node.target)
        graph.recompile()
        torch.onnx.export(
            graph,
            tensors,
            saved,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=output_names,
            opset_version=_OPSET,
            # It would print the whole graph with an error of its own about a missing operator.
            operator_export_type=torch.onnx.OperatorExportTypes.ONNX_FALLTHROUGH,
            dynamo=False,  # The newer exporter takes seconds to start, and records stack traces.
        )
    model = onnx.load_from_string(saved.getvalue())
    if missing := {node.op_type for node in model.graph.node if node.domain}:
        raise ConfigError(f"Torch cannot export {', '.join(sorted(missing))} to ONNX.")
    return model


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


def _where(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    if chosen.dtype != torch.bool:  # ONNX Runtime has no kernel for booleans.
        return torch.where(condition, chosen, other)
    return (condition & chosen) | (~condition & other)


def _masked_fill(target: Tensor, mask: Tensor, value: float) -> Tensor:
    if target.dtype != torch.bool:
        return target.masked_fill(mask, value)
    return target | mask if value else target & ~mask


def _asinh(x: Tensor) -> Tensor:
    wide = x.double()  # In float32 the logarithm would lose a small x.
    return (wide.sign() * (wide.abs() + (wide * wide + 1).sqrt()).log()).to(x.dtype)


def _sinc(x: Tensor) -> Tensor:
    angle = (math.pi * x).abs().clamp(min=1e-20)
    return angle.sin() / angle


_SPELT_OUT = {
    "aten.copy.default": _copy,
    "aten.fill.Scalar": _fill,
    "aten.fill.Tensor": _fill,
    "aten.zero.default": torch.zeros_like,
    "aten.lift_fresh_copy.default": _same,
    "aten._to_copy.default": _to_copy,
    "aten._unsafe_view.default": torch.reshape,
    "aten.slice_scatter.default": _slice_scatter,
    "aten.select_scatter.default": _select_scatter,
    "aten.where.self": _where,
    "aten.masked_fill.Scalar": _masked_fill,
    "aten.asinh.default": _asinh,
    "aten.sinc.default": _sinc,
}
