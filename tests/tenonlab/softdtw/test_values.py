import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from dtw_oracles import by_enumeration, random_pairs, with_gradients
from tenonlab import SoftDTW

assert_exact = partial(assert_close, rtol=1e-10, atol=1e-10)
GAMMAS = [0, 0.01, 0.1, 1]


def cosine(x, y):
    return 1 - (x / x.norm(dim=2, keepdim=True)) @ (y / y.norm(dim=2, keepdim=True)).mT


def squared(x, y):
    return (x[:, :, None] - y[:, None]).square().sum(3)


def test_known_answers_through_isaac_labs_call(each_solver):
    x, y = torch.tensor([[[0.0], [1.0]]]), torch.tensor([[[0.0], [2.0]]])
    assert SoftDTW(use_cuda=True, device="cuda:0", gamma=0)(x, y).item() == 1
    assert SoftDTW()(x, y).item() == pytest.approx(
        -math.log(math.exp(-1) + math.exp(-2) + math.exp(-5))
    )
    # With no cost, the value counts the alignments: the Delannoy number D(5, 5).
    assert SoftDTW()(torch.zeros(1, 6, 1), torch.zeros(1, 6, 1)).item() == pytest.approx(
        -math.log(1683)
    )


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize(
    ("n", "m", "bandwidth", "radius"),
    [
        *[
            (1, 1, None, None),
            (1, 4, None, None),
            (4, 1, 0, None),
            (4, 5, -1, None),
            (4, 4, math.inf, None),
        ],
        *[(5, 5, 1, 1), (5, 4, 2.9, 2), (4, 4, 0.5, 0)],
        *[(3, 6, 1, 3), (6, 4, 1, 2)],  # too narrow, so widened
    ],
)
def test_against_every_alignment(each_solver, gamma, n, m, bandwidth, radius):
    x, y = random_pairs(1, n, m)
    loss = SoftDTW(gamma=gamma, bandwidth=bandwidth)
    value, alignment = by_enumeration(x[0], y[0], gamma, radius)
    assert_exact(with_gradients(loss, x, y), (value[None], *torch.autograd.grad(value, (x, y))))
    assert_exact(loss(x.detach(), y.detach())[0], value)
    assert_exact(loss.alignment(x, y)[0], alignment)


@pytest.mark.parametrize("gamma", [0.1, 1.0])
def test_against_tslearn(gamma):
    metrics = pytest.importorskip("tslearn.metrics")
    x, y = (points.detach() for points in random_pairs(1, 10, 40))
    alignment, value = metrics.soft_dtw_alignment(x[0].numpy(), y[0].numpy(), gamma=gamma)
    assert SoftDTW(gamma=gamma)(x, y).item() == pytest.approx(value, rel=1e-12)
    assert_exact(SoftDTW(gamma=gamma).alignment(x, y)[0].numpy(), alignment)


@pytest.mark.parametrize("bandwidth", [None, 2])
def test_against_pysdtw(bandwidth):
    peer = pytest.importorskip("pysdtw").SoftDTW(gamma=0.5, use_cuda=False, bandwidth=bandwidth)
    x, y = random_pairs(4, 20, 20, dtype=torch.float32)
    ours = with_gradients(SoftDTW(gamma=0.5, bandwidth=bandwidth), x, y)
    assert_close(ours, with_gradients(peer, x, y), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("gamma", [0, 0.3])
@pytest.mark.parametrize(
    "options", [{}, {"normalize": True, "bandwidth": 1}, {"dist_func": cosine}]
)
def test_gradcheck(gamma, options):
    loss = partial(
        SoftDTW(gamma=gamma, **options).forward_with_lengths, y_lengths=[5, 2], x_lengths=[3, 4]
    )
    assert torch.autograd.gradcheck(loss, random_pairs(2, 4, 5, 2))


def test_second_derivatives():
    x, y = random_pairs(2, 3, 4, 2)
    loss = SoftDTW(gamma=0.5, normalize=True, bandwidth=1)
    assert torch.autograd.gradgradcheck(loss, (x, y), fast_mode=True)
    assert_exact(
        *(
            torch.autograd.grad(loss(x, y.detach()).sum(), x, create_graph=graph)
            for graph in (True, False)
        )
    )


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize("bandwidth", [None, 2, 20])
@pytest.mark.parametrize("normalize", [False, True])
def test_float32_is_close_to_float64_and_the_torch_path_agrees(
    gamma, bandwidth, normalize, torch_path
):
    loss = SoftDTW(gamma=gamma, bandwidth=bandwidth, normalize=normalize)
    for shape in [(3, 10, 10), (8, 10, 100)]:
        x, y = random_pairs(*shape, dtype=torch.float32)
        single, double = with_gradients(loss, x, y), with_gradients(loss, x.double(), y.double())
        assert all(result.dtype == torch.float32 for result in single)
        assert_close(single[0].double(), double[0], rtol=0, atol=2e-4)
        assert_close(single[1:], double[1:], rtol=2e-4, atol=2e-4, check_dtype=False)
    torch_path()
    assert_close(with_gradients(loss, x.double(), y.double()), double, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("gamma", [0, 0.2])
@pytest.mark.parametrize(
    "options", [{}, {"normalize": True, "bandwidth": 2}, {"normalize": True, "dist_func": cosine}]
)
@pytest.mark.parametrize("padding", [math.nan, math.inf])
def test_padding_has_no_effect(each_solver, gamma, options, padding):
    loss = SoftDTW(gamma=gamma, **options)
    x_lengths, y_lengths = [6, 1, 3, 6, 1], [9, 9, 4, 1, 1]
    x, y = random_pairs(5, 6, 9)
    pairs = [
        (x[b : b + 1, :n], y[b : b + 1, :m])
        for b, (n, m) in enumerate(zip(x_lengths, y_lengths, strict=True))
    ]
    values = torch.cat([loss(*pair) for pair in pairs])
    expected = (
        values,
        *torch.autograd.grad(values, (x, y), torch.linspace(1, -0.5, 5, dtype=x.dtype)),
    )
    alignment = torch.zeros(5, 6, 9, dtype=x.dtype)
    x, y = x.detach().clone(), y.detach().clone()
    for b, (n, m) in enumerate(zip(x_lengths, y_lengths, strict=True)):
        x[b, n:] = y[b, m:] = padding
        alignment[b, :n, :m] = loss.alignment(*pairs[b])
    assert_exact(with_gradients(loss, x, y, y_lengths, x_lengths), expected)
    assert_exact(loss.alignment(x, y, y_lengths, x_lengths), alignment)


@given(
    st.integers(1, 12),
    st.integers(1, 12),
    st.integers(1, 5),
    st.sampled_from(GAMMAS),
    st.integers(0, 999),
)
def test_properties(n, m, features, gamma, seed):
    x, y = (points.detach() for points in random_pairs(3, n, m, features, seed=seed))
    loss, divergence = SoftDTW(gamma=gamma), SoftDTW(gamma=gamma, normalize=True)
    value, hard = loss(x, y), SoftDTW(gamma=0)(x, y)
    for same in (
        loss(y, x),
        loss(x.flip(1), y.flip(1)),
        loss(x + 3, y + 3),
        SoftDTW(gamma=4 * gamma)(2 * x, 2 * y) / 4,
    ):
        assert_exact(same, value)
    assert_exact(SoftDTW(gamma=gamma, dist_func=squared)(x, y), value)
    assert (value <= hard + 1e-9).all() and (value >= hard - gamma * (n + m) * math.log(3)).all()
    assert (SoftDTW(gamma=gamma, bandwidth=1)(x, y) >= value - 1e-9).all()
    assert_exact(divergence(x, y), value - (loss(x, x) + loss(y, y)) / 2)
    assert (divergence(x, x) == 0).all()
    alignment = loss.alignment(x, y)  # Every path visits every point.
    assert alignment.sum(1).min() > 1 - 1e-9 and alignment.sum(2).min() > 1 - 1e-9


def test_hard_ties_give_one_path(each_solver):
    assert_close(
        SoftDTW(gamma=0).alignment(torch.zeros(1, 4, 2), torch.zeros(1, 4, 2))[0], torch.eye(4)
    )


@pytest.mark.parametrize("gamma", [1e-320, 1e-12])
def test_a_tiny_gamma_is_hard_dtw(each_solver, gamma):
    x, y = random_pairs(2, 5, 7, dtype=torch.float32)
    assert_close(SoftDTW(gamma=gamma)(x, y), SoftDTW(gamma=0)(x, y))


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_an_infinite_cost_forbids_a_match(each_solver, gamma):
    outside = (torch.arange(6)[:, None] - torch.arange(6)).abs() > 1
    masked = SoftDTW(
        gamma=gamma, dist_func=lambda x, y: squared(x, y).masked_fill(outside, math.inf)
    )
    x, y = random_pairs(2, 6, 6)
    assert_exact(
        with_gradients(masked, x, y), with_gradients(SoftDTW(gamma=gamma, bandwidth=1), x, y)
    )


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_a_nan_shows_in_its_own_pair_only(each_solver, gamma):
    x, y = (points.detach() for points in random_pairs(20, 5, 7))
    clean = with_gradients(SoftDTW(gamma=gamma), x, y)
    x[1, 2, 0] = math.nan
    others = torch.arange(20) != 1
    for result, expected in zip(with_gradients(SoftDTW(gamma=gamma), x, y), clean, strict=True):
        assert result[1].isnan().any()
        assert torch.equal(result[others], expected[others])
