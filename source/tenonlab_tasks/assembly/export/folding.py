"""Shortening a traced graph. A step's time is nearly all the overhead of its many small nodes.

What is known beforehand is worked out, a select whose mask is known is dropped, and nothing is
computed twice. No number that is left changes.
"""

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, fx, nn
from torch.fx.node import Argument, map_arg

aten = torch.ops.aten
Call = Callable[..., object]

_SMALL = 64  # entries, up to which two constants are compared by value
_READ_ONLY_A_SHAPE = {
    *(aten.copy, aten.fill, aten.zero),
    *(aten.zeros_like, aten.ones_like, aten.full_like, aten.new_zeros, aten.new_ones),
}
_KEEP_THE_ORDER = {
    *(aten.alias, aten.clone, aten.detach, aten.lift_fresh_copy),
    *(aten.view, aten._unsafe_view, aten.squeeze, aten.unsqueeze),
}
_ANDS = {aten.logical_and, aten.bitwise_and}
_ORS = {aten.logical_or, aten.bitwise_or}


def folded(
    traced: fx.GraphModule, examples: Sequence[Tensor], known: Mapping[int, Tensor]
) -> fx.GraphModule:
    """The same pure function of the same inputs, for known values of some of them.

    Args:
        traced: A graph of Torch's operators, which returns a sequence of tensors.
        examples: A value for each input.
        known: By their places, the inputs that always have these values.
    """
    builder = _Builder()
    inputs = iter(enumerate(examples))
    made: dict[fx.Node, Argument] = {}
    for node in traced.graph.nodes:
        args = map_arg(node.args, made.__getitem__)
        if node.op == "placeholder":
            place, example = next(inputs)
            given = builder.input(node.name, example)
            made[node] = builder.constant(known[place]) if place in known else given
        elif node.op == "get_attr":
            made[node] = builder.constant(getattr(traced, node.target))
        elif node.op == "output":
            builder.graph.output(args[0])
        else:
            made[node] = builder.call(node.target, args, map_arg(node.kwargs, made.__getitem__))
    module = fx.GraphModule(builder.constants, builder.graph)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


def known_outputs(module: fx.GraphModule) -> dict[int, Tensor]:
    """By their places, those outputs of a folded graph that depend on no input."""
    (outputs,) = module.graph.output_node().args
    assert isinstance(outputs, Sequence)
    return {place: _value(node) for place, node in enumerate(outputs) if _is_known(node)}


def read_inputs(module: fx.GraphModule) -> list[int]:
    """The places of those inputs of a folded graph that it reads."""
    inputs = module.graph.find_nodes(op="placeholder")
    return [place for place, node in enumerate(inputs) if node.users]


class _Builder:
    """Adds to a graph only what it lacks. Each node carries its value for the examples."""

    def __init__(self) -> None:
        self.graph = fx.Graph()
        self.constants = nn.Module()
        self._nodes: dict[Hashable, fx.Node] = {}

    def input(self, name: str, example: Tensor) -> fx.Node:
        return _holding(self.graph.placeholder(name), example)

    def constant(self, value: Tensor) -> fx.Node:
        is_small = value.numel() <= _SMALL
        key = (value.dtype, value.shape, repr(value.tolist())) if is_small else id(value)
        if key not in self._nodes:
            name = f"constant_{len(self._nodes)}"
            self.constants.register_buffer(name, value.detach().contiguous())
            self._nodes[key] = _holding(self.graph.get_attr(name), value)
        return self._nodes[key]

    def call(
        self, target: Call, args: tuple[Argument, ...], kwargs: Mapping[str, Argument]
    ) -> Argument:
        kind = getattr(target, "overloadpacket", target)
        if kind is operator.getitem and isinstance(args[0], tuple):  # of a folded split
            return target(*args)  # type: ignore[return-value]
        if kind in _READ_ONLY_A_SHAPE:
            args = (self.constant(torch.zeros_like(_value(args[0]))), *args[1:])
        key = repr((target, args, kwargs))
        if key in self._nodes:
            return self._nodes[key]

        run = aten.reshape if kind in (aten.view, aten._unsafe_view) else target  # for any strides
        value = cast(Tensor, run(*map_arg(args, _value), **map_arg(kwargs, _value)))
        operands: list[fx.Node] = []
        map_arg((args, kwargs), operands.append)
        if all(map(_is_known, operands)):
            is_one = isinstance(value, Tensor)
            return self.constant(value) if is_one else tuple(map(self.constant, value))

        if kind in _KEEP_THE_ORDER:
            return self._reshaped(operands[0], value)
        chosen = _chosen(kind, args)
        if isinstance(chosen, fx.Node) and _are_alike(_value(chosen), value):
            return chosen
        if target is aten.masked_fill.Scalar and _uniform(args[1]):
            return self.constant(value)
        return self._add(key, target, args, kwargs, value)

    def _reshaped(self, source: fx.Node, value: Tensor) -> fx.Node:
        """One node at most, for any chain of reshapes."""
        if source.target is torch.reshape:
            (source,) = source.all_input_nodes
        if _value(source).shape == value.shape:
            return source
        key = (source, value.shape)
        return self._nodes.get(key) or self._add(
            key, torch.reshape, (source, [*value.shape]), {}, value
        )

    def _add(
        self,
        key: Hashable,
        target: Call,
        args: tuple[Argument, ...],
        kwargs: Mapping[str, Argument],
        value: object,
    ) -> fx.Node:
        self._nodes[key] = _holding(self.graph.call_function(target, args, dict(kwargs)), value)
        return self._nodes[key]


def _chosen(kind: object, args: Sequence[Argument]) -> Argument:
    """The operand that is the result, if it has the result's shape and type. Or None."""
    if kind is aten.copy:
        return args[1]
    if kind in (aten.slice, aten.expand, aten._to_copy):
        return args[0]
    if kind is aten.where and (mask := _uniform(args[0])) is not None:
        return args[1] if mask else args[2]
    if kind is aten.masked_fill and _uniform(args[1]) is False:
        return args[0]
    if kind in _ANDS | _ORS:
        for one, other in (args, args[::-1]):
            if (mask := _uniform(one)) is not None:
                return one if mask == (kind in _ORS) else other
    return None


def _uniform(node: Argument) -> bool | None:
    """The value of a known mask, if it has one throughout."""
    if not _is_known(node) or _value(node).dtype != torch.bool:
        return None
    values = _value(node).unique().tolist()
    return values[0] if len(values) == 1 else None


def _are_alike(one: Tensor, other: Tensor) -> bool:
    return (one.shape, one.dtype) == (other.shape, other.dtype)


def _is_known(node: Argument) -> bool:
    return isinstance(node, fx.Node) and node.op == "get_attr"


def _holding(node: fx.Node, value: object) -> fx.Node:
    node.meta["value"] = value
    return node


def _value(node: Argument) -> Tensor:
    return node.meta["value"] if isinstance(node, fx.Node) else torch.tensor(node)
