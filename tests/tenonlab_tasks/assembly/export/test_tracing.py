"""What is traced at one input gives Torch's own answer at another."""

import numpy as np
import onnxruntime
import pytest
import torch

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.export.folding import folded, known_outputs, read_inputs
from tenonlab_tasks.assembly.export.tracing import spell_out, to_onnx, trace


def exported(function, x, count):
    graph = folded(trace(function, [x]), [x], {})
    spell_out(graph)
    return to_onnx(graph, {"x": x}, [f"y{i}" for i in range(count)])


def writes(x):
    y = torch.ones(2, 4)
    y[0, ::2] = x[0, :2]
    y[:, 1].add_(x[:, 2])
    y[:, [3, 0]] = x[:, :2] * y[:, :2]
    y[1, 1:3].zero_()
    y[0, -1].fill_(2.0)
    z = x.clone()
    z[x > 0.2] = 5.0
    z.addcdiv_(x, x + 3, value=2)
    return y, z


def booleans(x):
    a = x > 0
    b = x.abs() > 0.3
    return a ^ b, a + b, torch.where(a, b, ~b), a.masked_fill(b, True), a.masked_fill(b, False)


def functions(x):
    small = x * 1e-6
    return (
        x.softmax(1),
        torch.linalg.cross(x, x.flip(0) + 1),
        torch.linalg.cross(x.T, x.T.flip(1) + 1, dim=0),
        (x + 2).acosh()[:, 1:].T.flatten(),
        torch.stack([x.asinh(), x.atanh(), x.cosh(), x.sinh(), x.sinc(), (0 * x).sinc()]),
        torch.stack([small.asinh(), small.expm1()]) * 1e6,
        torch.stack([x.deg2rad(), x.rad2deg(), x // 0.3, torch.hypot(x, x + 1)]),
        (30 * x).sigmoid().log(),
        torch.stack([x.lerp(x.flip(0), 0.8), x.lerp(x.flip(1), x + 0.5)]),
    )


@pytest.mark.parametrize("function", [writes, booleans, functions])
def test_the_graph_follows_the_function(function):
    traced_at = torch.tensor([[0.3, -0.5, 0.1], [0.0, 0.0, 0.0]])
    run_at = torch.tensor([[-0.2, 0.7, 0.4], [0.25, -0.8, 0.1]])
    expected = function(run_at)
    model = exported(function, traced_at, len(expected))
    found = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": run_at.numpy()})
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(1.0 * mine, 1.0 * theirs.numpy(), rtol=1e-5, atol=1e-7)


def test_a_missing_operator_is_named_without_a_dump_of_the_graph(capfd):
    with pytest.raises(ConfigError, match="cumprod"):
        exported(lambda x: [x.cumprod(0)], torch.ones(3), 1)
    assert capfd.readouterr() == ("", "")


def selects(mask, x):
    y = x.clone()
    y[:, 1:].copy_(x[:, :1])
    positive = x > 0
    return (
        torch.where(mask, x.sin(), x.cos()),
        x.masked_fill(mask, 3.0),
        torch.where(mask, x[:1], x),
        mask & positive,
        positive | mask,
        torch.zeros_like(x) + 2 * mask,
        x.T.unsqueeze(0).reshape(6).view(3, 2) + y.T,
        torch.stack([x * 1, x * 1.0, x * -0.0, x * 0.0]).signbit(),
        x.double()[:, :3].expand(2, 3),
    )


@pytest.mark.parametrize("mask", [[True] * 3, [False] * 3, [True, False, True]])
def test_folding_changes_no_result(mask):
    mask = torch.tensor(mask)
    examples = [~mask, torch.ones(2, 3)]
    graph = folded(trace(selects, examples), examples, {0: mask})
    x = torch.tensor([[-0.2, 0.7, 0.4], [0.25, -0.8, 0.1]])
    torch.testing.assert_close(tuple(graph(None, x)), selects(mask, x), rtol=0, atol=0)
    assert read_inputs(graph) == [1]
    assert known_outputs(graph)[5].equal(2.0 * mask.expand(2, 3))


def test_folding_leaves_one_side_of_a_select_and_computes_nothing_twice():
    def function(mask, x):
        return [torch.where(mask, x.cos(), x.sin().view(6).view(2, 3) + x.clone().sin())]

    examples = [torch.tensor([True]), torch.ones(2, 3)]
    graph = folded(trace(function, examples), examples, {0: torch.tensor([False])})
    calls = [str(node.target) for node in graph.graph.nodes if node.op == "call_function"]
    assert calls == ["aten.sin.default", "aten.add.Tensor"]
