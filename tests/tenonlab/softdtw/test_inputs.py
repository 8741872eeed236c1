import math

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

from dtw_oracles import random_pairs, with_gradients
from tenonlab import ConfigError, SoftDTW

X, Y = torch.zeros(2, 3, 4), torch.zeros(2, 5, 4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gamma", -1),
        ("gamma", math.nan),
        ("gamma", None),
        ("bandwidth", math.nan),
        ("bandwidth", "x"),
        ("dist_func", 2),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ConfigError, match=name):
        SoftDTW(**{name: value})


def test_options_are_keyword_only():
    with pytest.raises(TypeError):
        SoftDTW(True, "cpu")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[0], Y), "x must have the shape"),
        ((X, Y.numpy()), "y must be a torch.Tensor"),
        ((X, Y[:, :0]), "y is empty"),
        ((X.long(), Y), "x must be floating point"),
        ((X, Y.to("meta")), "y on meta"),
        ((X, Y[..., :2]), "number of features"),
        ((X, torch.zeros(3, 5, 4)), "batch size"),
        ((X, Y, [5, 0]), r"y_lengths\[1\] is 0"),
        ((X, Y, [6, 1]), r"y_lengths\[0\] is 6"),
        ((X, Y, [2.5, 1]), r"y_lengths\[0\] is 2.5"),
        ((X, Y, [math.nan, 1]), r"y_lengths\[0\] is nan"),
        ((X, Y, [True, True]), "y_lengths must hold whole numbers"),
        ((X, Y, "ab"), "y_lengths must be a tensor"),
        ((X, Y, [5]), "y_lengths must have the shape"),
        ((X, Y, None, [3, 4]), r"x_lengths\[1\] is 4"),
    ],
)
def test_a_bad_input_is_named(arguments, message):
    with pytest.raises(ConfigError, match=message):
        SoftDTW().forward_with_lengths(*arguments)


def test_a_bad_cost_is_named():
    with pytest.raises(ConfigError, match=r"dist_func must return .* \(2, 3, 5\)"):
        SoftDTW(dist_func=lambda x, y: y @ x.mT)(X, Y)


def test_gamma_can_follow_a_schedule():
    loss = SoftDTW(gamma=1)
    loss.gamma = 0.5
    assert_close(loss(X, Y), SoftDTW(gamma=0.5)(X, Y))
    loss.gamma = -1
    with pytest.raises(ConfigError, match="gamma"):
        loss(X, Y)


def test_strides_precisions_and_broadcasting():
    loss = SoftDTW()
    x, y = random_pairs(4, 5, 6, dtype=torch.float32)
    lengths = torch.tensor([6, 0, 2, 0, 3, 0, 1, 0], dtype=torch.int32)[::2]
    strided = x.permute(2, 1, 0).contiguous().permute(2, 1, 0)
    assert_close(
        with_gradients(loss, strided, y, lengths), with_gradients(loss, x, y, [6, 2, 3, 1])
    )
    assert_close(loss(x[:1], y), loss(x[:1].repeat(4, 1, 1), y))
    assert_close(loss(x, y.double()), loss(x.double(), y.double()))
    assert_close(loss(x.half(), y.half()), loss(x.half().float(), y.half().float()).half())
    assert [tuple(result.shape) for result in with_gradients(loss, x[:0], y[:0])] == [
        (0,),
        (0, 5, 3),
        (0, 6, 3),
    ]


def test_a_learned_distance_gets_gradients():
    x, y = (points.detach() for points in random_pairs(2, 3, 4))

    def value(metric):
        return SoftDTW(dist_func=lambda x, y: x @ metric @ y.mT)(x, y[..., :2])

    assert torch.autograd.gradcheck(value, torch.eye(3, 2, dtype=x.dtype, requires_grad=True))


def test_inference_mode(each_solver):
    x, y = random_pairs(2, 3, 4)
    loss = SoftDTW()
    expected = loss.forward_with_lengths(x, y, [4, 2]), loss.alignment(x, y, [4, 2])
    with torch.inference_mode():
        assert_close(
            (loss.forward_with_lengths(x + 0, y, [4, 2]), loss.alignment(x + 0, y, [4, 2])),
            expected,
        )


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")  # from inside Torch
def test_torch_func_and_forward_mode():
    x, y = random_pairs(2, 3, 4)
    loss = SoftDTW()
    (gradient,) = torch.autograd.grad(loss(x, y).sum(), x)
    x, y = x.detach(), y.detach()
    assert_close(
        torch.vmap(torch.func.grad(lambda x, y: loss(x[None], y[None])[0]))(x, y), gradient
    )
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(
            loss(forward_ad.make_dual(x, torch.ones_like(x)), y)
        ).tangent
    assert_close(tangent, gradient.sum((1, 2)))


@pytest.mark.filterwarnings("error::UserWarning")
def test_torch_compile_steps_around_the_kernel():
    x, y = (points.detach() for points in random_pairs(2, 3, 4))
    assert_close(torch.compile(SoftDTW(), backend="eager")(x, y), SoftDTW()(x, y))
