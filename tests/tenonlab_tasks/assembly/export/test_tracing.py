"""What is traced at one input gives Torch's own answer at another."""

import numpy as np
import onnxruntime
import pytest
import torch

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.export.tracing import to_onnx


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
    )


@pytest.mark.parametrize("function", [writes, booleans, functions])
def test_the_graph_follows_the_function(function):
    traced_at = torch.tensor([[0.3, -0.5, 0.1], [0.0, 0.0, 0.0]])
    run_at = torch.tensor([[-0.2, 0.7, 0.4], [0.25, -0.8, 0.1]])
    expected = function(run_at)
    model = to_onnx(function, {"x": traced_at}, [f"y{i}" for i in range(len(expected))])
    found = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": run_at.numpy()})
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(1.0 * mine, 1.0 * theirs.numpy(), rtol=1e-5, atol=1e-7)


def test_a_missing_operator_is_named_without_a_dump_of_the_graph(capfd):
    with pytest.raises(ConfigError, match="cumprod"):
        to_onnx(lambda x: [x.cumprod(0)], {"x": torch.ones(3)}, ["y"])
    assert capfd.readouterr() == ("", "")
