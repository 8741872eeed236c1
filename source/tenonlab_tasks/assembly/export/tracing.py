"""From a torch function that writes in place to an ONNX graph.

Torch's ONNX exporter can lose a write to a view without a word. So the function is first made pure
by `functionalize`, and the operators that this leaves and the exporter lacks are spelt out.
"""

import io
import warnings
from collections.abc import Callable, Sequence

import onnx
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.export.operators import RENAMED, SPELT_OUT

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
            node.target = SPELT_OUT.get(str(node.target), node.target)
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
    for operator in model.graph.node:
        if operator.domain and operator.op_type in RENAMED:
            operator.op_type = RENAMED[operator.op_type]
            operator.domain = ""
    del model.opset_import[:]
    model.opset_import.append(onnx.helper.make_opsetid("", _OPSET))
    if missing := {node.op_type for node in model.graph.node if node.domain}:
        raise ConfigError(f"Torch cannot export {', '.join(sorted(missing))} to ONNX.")
    return model
