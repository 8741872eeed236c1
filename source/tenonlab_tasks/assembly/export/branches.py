"""The skill's ONNX model: an `If`, with a branch for an episode's first step and one for the rest.

An env computes every stage's start at every step, and selects by a mask. In a branch the mask is
known, so only one side of each select is left.

The model's `state` is a 1, which says that the episode has begun, and then those of the env's
tensors that a later step reads.
"""

from collections import defaultdict
from collections.abc import Sequence

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, fx, nn

from tenonlab_tasks.assembly.export.folding import folded, known_outputs, read_inputs
from tenonlab_tasks.assembly.export.graph import Inputs, SkillGraph
from tenonlab_tasks.assembly.export.tracing import spell_out, to_onnx, trace

# Places among the arguments of a `SkillGraph`
_BEGINS = 0
_PART = 1 + Inputs._fields.index("part")
_STATE_IN = 1 + len(Inputs._fields)


def branched(
    graph: SkillGraph, inputs: Inputs, state: Sequence[Tensor], has_one_part: bool
) -> onnx.ModelProto:
    """Trace a skill once, at some `inputs` and `state`, and fold it into the two branches."""
    examples = [torch.tensor([True]), *inputs, *state]
    num_outputs = len(graph.output_names)
    step = trace(graph, examples)
    known = {_PART: inputs.part} if has_one_part else {}
    first = folded(step, examples, known | {_BEGINS: torch.tensor([True])})
    later = folded(step, examples, known | {_BEGINS: torch.tensor([False])})
    later = folded(later, examples, _settled(first, later, num_outputs))

    carried = [place - _STATE_IN for place in read_inputs(later) if place >= _STATE_IN]
    packing = _Packing(state, carried)
    named = inputs._asdict() | {"state": packing.pack(state)}
    first_model, later_model = (
        to_onnx(_Branch(each, packing, num_outputs), named, [*graph.output_names, "next_state"])
        for each in (first, later)
    )
    return _joined(first_model, later_model, named)


def _settled(first: fx.GraphModule, later: fx.GraphModule, num_outputs: int) -> dict[int, Tensor]:
    """The inputs of the state that every step leaves at one value, such as a cleared flag."""
    after_first = known_outputs(first)
    return {
        place - num_outputs + _STATE_IN: value
        for place, value in known_outputs(later).items()
        if place >= num_outputs and place in after_first and value.equal(after_first[place])
    }


class _Packing:
    """Between the state's tensors and one float64 vector, which holds only the `carried` ones."""

    def __init__(self, state: Sequence[Tensor], carried: Sequence[int]) -> None:
        self._state = state
        self._groups: dict[torch.dtype, list[int]] = defaultdict(list)  # One cast does for each.
        for place in carried:
            self._groups[state[place].dtype].append(place)
        self._shapes = [tensor.shape for tensor in state]

    def pack(self, state: Sequence[Tensor]) -> Tensor:
        rows = [torch.ones(1, 1, dtype=torch.float64)]
        for places in self._groups.values():
            pieces = [_shaped(state[i], self._shapes[i], self._row(i)) for i in places]
            rows.append(torch.cat(pieces, dim=1).double())
        return torch.cat(rows, dim=1).reshape(-1)

    def unpack(self, vector: Tensor) -> list[Tensor]:
        state = list(self._state)
        widths = [[self._row(i)[1] for i in places] for places in self._groups.values()]
        _, *rows = vector.reshape(1, -1).split([1, *map(sum, widths)], dim=1)
        for (dtype, places), row, sizes in zip(self._groups.items(), rows, widths, strict=True):
            for i, piece in zip(places, row.to(dtype).split(sizes, dim=1), strict=True):
                state[i] = _shaped(piece, self._row(i), self._shapes[i])
        return state

    def _row(self, place: int) -> torch.Size:
        return torch.Size([1, self._shapes[place].numel()])


def _shaped(tensor: Tensor, present: torch.Size, wanted: torch.Size) -> Tensor:
    """It is told the present shape, since asking a tensor would be traced."""
    return tensor if present == wanted else tensor.reshape(wanted)


class _Branch(nn.Module):
    """A folded step, with the model's inputs and outputs."""

    def __init__(self, step: fx.GraphModule, packing: _Packing, num_outputs: int) -> None:
        super().__init__()
        spell_out(step)
        self._step = step
        self._packing = packing
        self._num_outputs = num_outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        *inputs, state = tensors
        results = self._step(None, *inputs, *self._packing.unpack(state))
        return (*results[: self._num_outputs], self._packing.pack(results[self._num_outputs :]))


def _joined(
    first: onnx.ModelProto, later: onnx.ModelProto, inputs: dict[str, Tensor]
) -> onnx.ModelProto:
    """The model that runs `later` if its state begins with a 1, and else `first`."""
    size = len(inputs["state"])
    shapes = {"target": (4, 4), "seated": (1,), "hand_open": (1,), "next_state": (size,)}
    outputs = [
        helper.make_tensor_value_info(each.name, each.type.tensor_type.elem_type, shapes[each.name])
        for each in later.graph.output
    ]
    branches = {"else_branch": _nested(first, "first/"), "then_branch": _nested(later, "later/")}
    nodes = [
        helper.make_node("Gather", ["state", "front"], ["flag"]),
        helper.make_node("Cast", ["flag"], ["has_begun"], to=onnx.TensorProto.BOOL),
        helper.make_node("If", ["has_begun"], [each.name for each in outputs], **branches),
    ]
    graph = helper.make_graph(
        nodes,
        "skill",
        [_declared(name, tensor) for name, tensor in inputs.items()],
        outputs,
        initializer=[numpy_helper.from_array(torch.tensor([0]).numpy(), "front")],
    )
    return helper.make_model(graph, ir_version=later.ir_version, opset_imports=later.opset_import)


def _nested(model: onnx.ModelProto, prefix: str) -> onnx.GraphProto:
    """Its graph under names of its own, reading its inputs from the graph around it."""
    graph = onnx.compose.add_prefix_graph(model.graph, prefix, rename_inputs=False)
    del graph.input[:]
    return graph


def _declared(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(tensor.numpy().dtype)
    return helper.make_tensor_value_info(name, kind, tensor.shape)
