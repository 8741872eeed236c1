import platform
import subprocess
import sys
import warnings

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from dtw_oracles import random_pairs, with_gradients
from tenonlab import SoftDTW
from tenonlab.base.kernels import wp
from tenonlab.softdtw import solve, sweep
from tenonlab.softdtw.diagonals import sweep_diagonals
from tenonlab.softdtw.kernel import sweep_kernel
from tenonlab.softdtw.problem import Problem


def assert_solvers_agree(inputs, problem, threads=1):
    results = []
    for values in (solve.solve(inputs, problem, threads), sweep_diagonals(inputs, problem)):
        results.append((values, *torch.autograd.grad(values.sum(), inputs)))
    assert_close(*results, rtol=1e-9, atol=1e-9)


def random_lengths(batch, *sizes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(1, size + 1, (batch,), generator=generator) for size in sizes]


@given(
    batch=st.integers(1, 40),
    n=st.integers(1, 20),
    m=st.integers(1, 20),
    gamma=st.sampled_from([0.0, 0.05, 2.0]),
    radius=st.none() | st.integers(0, 6),
    ragged=st.booleans(),
    from_cost=st.booleans(),
    seed=st.integers(0, 999),
)
def test_the_kernel_agrees_with_the_torch_path(batch, n, m, gamma, radius, ragged, from_cost, seed):
    x, y = random_pairs(batch, n, m, seed=seed)
    problem = Problem(gamma, radius, *(random_lengths(batch, n, m, seed=seed) if ragged else ()))
    assert_solvers_agree((x @ y.mT,) if from_cost else (x, y), problem)


def test_torchs_threads_share_the_work(monkeypatch):
    counts, launch = [], sweep.Launch
    monkeypatch.setattr(sweep, "Launch", lambda *args: counts.append(args[4]) or launch(*args))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert_solvers_agree(
        tuple(random_pairs(101, 60, 70)),
        Problem(0.1, 9, *random_lengths(101, 60, 70)),
        threads=None,
    )
    assert counts == [3]


def test_long_sequences():
    x, y = random_pairs(1, 1100, 1030, 1)
    assert_solvers_agree((x, y), Problem(0.1))


def test_memory_is_linear_without_gradients():
    def allocated(length):
        x, y = random_pairs(2, length, length, dtype=torch.float32)
        with torch.no_grad(), torch.profiler.profile(profile_memory=True) as profile:
            SoftDTW()(x, y)
        return sum(max(0, event.self_cpu_memory_usage) for event in profile.events())

    assert 0 < allocated(2000) <= 4.2 * allocated(500) < 2000 * 2000


@pytest.mark.parametrize(
    ("batch", "n", "m", "from_cost"), [(5, 7, 9, False), (5, 7, 9, True), (1, 260, 258, False)]
)
def test_blocks_of_threads_as_on_cuda(monkeypatch, batch, n, m, from_cost):
    """Warp runs a block's threads as fibers that switch only at a barrier: a missing one shows."""
    monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
    monkeypatch.setattr(sweep, "_FEWEST_BLOCKS", 2)
    monkeypatch.setattr(sweep, "_MOST_BLOCKS", 2)
    x, y = random_pairs(batch, n, m, 2)
    problem = Problem(0.1, 3, *random_lengths(batch, n, m)) if batch > 1 else Problem(0.1)
    assert_solvers_agree((x @ y.mT,) if from_cost else (x, y), problem)


@pytest.mark.parametrize(
    ("real", "soft", "backward"), [(wp.float32, False, False), (wp.float64, True, True)]
)
def test_the_kernel_compiles_for_cuda(tmp_path, real, soft, backward):
    wp.compile_aot_module(
        sweep_kernel(real, soft, backward).module, arch=90, module_dir=tmp_path, use_ptx=True
    )
    (ptx,) = tmp_path.glob("*.ptx")
    assert "bar.sync" in ptx.read_text()


@pytest.mark.gpu
@pytest.mark.parametrize("gamma", [0, 0.1])
def test_cuda_agrees_with_the_cpu_on_a_side_stream(gamma):
    x, y = random_pairs(300, 40, 1100)
    loss, lengths = SoftDTW(gamma=gamma, bandwidth=20), random_lengths(300, 1100, 40)
    with torch.cuda.stream(torch.cuda.Stream()):
        results = [result.cpu() for result in with_gradients(loss, x.cuda(), y.cuda(), *lengths)]
    assert_close(results, list(with_gradients(loss, x, y, *lengths)))


def test_other_devices_take_the_torch_path_and_read_nothing_back():
    x, y = (torch.empty(2, size, 3, device="meta") for size in (4, 5))
    values = SoftDTW(normalize=True, bandwidth=2).forward_with_lengths(x, y, [5, 2])
    assert values.is_meta and values.shape == (2,)


def test_the_torch_path_takes_over_with_one_warning(monkeypatch):
    x, y = random_pairs(2, 4, 5)
    expected = with_gradients(SoftDTW(), x, y)

    def fail(*args):
        raise Exception("the compiler is broken")

    monkeypatch.setattr(solve, "_without_kernels", set())
    monkeypatch.setattr(wp.Module, "load", fail)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_close(with_gradients(SoftDTW(), x, y), expected)
        assert_close(solve.bind((x.detach(), y.detach()), Problem(1.0), 1)(), expected[0])
    assert ["the compiler is broken" in str(warning.message) for warning in caught] == [True]


def test_numba_is_never_imported():
    program = (
        "import sys, torch, tenonlab;"
        "x = torch.ones(1, 3, 2, requires_grad=True);"
        "tenonlab.SoftDTW()(x, x).sum().backward();"
        "assert 'warp' in sys.modules and 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", program], check=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 is slow at subnormal floats")
def test_the_kernel_flushes_subnormals_and_leaves_the_thread_as_it_was():
    x = torch.full((1, 1, 1), 1e-20)
    assert SoftDTW(gamma=0)(x, torch.zeros(1, 1, 1)) == 0
    assert x.square() > 0
