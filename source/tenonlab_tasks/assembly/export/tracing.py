"""From a torch function that writes in place to an ONNX graph.

Torch's ONNX exporter can lose a write to a view without a word. So the function is first made pure
by `functionalize`, and the operators that this leaves and the exporter lacks are spelt out.
"""

import io
import warnings
from collections.abc import Callable, Sequence

import onnx
import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.export.operators import RENAMED, SPELT_OUT

_OPSET = 18


def trace(function: Callable[..., Sequence[Tensor]], examples: Sequence[Tensor]) -> fx.GraphModule:
    """`function(*examples)` as a pure graph, at these shapes. It must make what it writes to."""
    pure = torch.func.functionalize(lambda *given: tuple(function(*given)))
    # With oneDNN, an LSTM would be one operator of that library's own.
    with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
        traced = make_fx(pure)(*examples)
    # A recurrent layer is taken apart after `functionalize`, and writes to its own temporaries.
    for node in traced.graph.nodes:
        space, _, rest = str(node.target).partition(".")
        name, writes, overload = rest.partition("_.")
        if space == "aten" and writes and not name.startswith("__"):
            node.target = getattr(getattr(torch.ops.aten, name), overload)
    traced.graph.eliminate_dead_code()
    return traced


def spell_out(traced: fx.GraphModule) -> None:
    """Replace the operators that the exporter lacks."""
    for node in traced.graph.nodes:
        node.target = SPELT_OUT.get(str(node.target), node.target)
    traced.recompile()


def to_onnx(
    module: nn.Module, inputs: dict[str, Tensor], output_names: Sequence[str]
) -> onnx.ModelProto:
    """Export `module(*inputs.values())`, whose traced graphs are spelt out."""
    saved = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            saved,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=output_names,
            opset_version=_OPSET,
            # It would print the whole graph with an error of its own about a missing operator.
            operator_export_type=torch.onnx.OperatorExportTypes.ONNX_FALLTHROUGH,
            dynamo=False,  # The newer exporter takes seconds to start, and records stack traces.
        )
    model = onnx.load_from_string(saved.getvalue())
    for operator in model.graph.node:
        if operator.domain and operator.op_type in RENAMED:
            operator.op_type = RENAMED[operator.op_type]
            operator.domain = ""
    del model.opset_import[:]
    model.opset_import.append(onnx.helper.make_opsetid("", _OPSET))
    if missing := {node.op_type for node in model.graph.node if node.domain}:
        raise ConfigError(f"Torch cannot export {', '.join(sorted(missing))} to ONNX.")
    return model
