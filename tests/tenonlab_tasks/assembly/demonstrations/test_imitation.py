import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from dtw_oracles import by_cells
from tenonlab import ConfigError
from tenonlab.base.kernels import wp
from tenonlab_tasks.assembly.demonstrations import imitation
from tenonlab_tasks.assembly.demonstrations.imitation import Imitation

MM = 1e-3
LIFTS = [5 * MM, 30 * MM, 70 * MM]
UP, SIDEWAYS = torch.tensor([0.0, 0.0, 1.0]), torch.tensor([1.0, 0.0, 0.0])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def fan(lift, count=20, points=100):
    """Demonstrations from scattered starts to the top of the socket, then straight down."""
    starts = (
        lift * UP
        + (torch.tensor([-15, -15, 5]) + torch.rand(count, 1, 3) * torch.tensor([30, 30, 20])) * MM
    )
    half = torch.linspace(0, 1, points // 2 + 1)[1:, None]
    return torch.cat(
        (starts.lerp(lift * UP, half), (lift * UP * (1 - half)).expand(count, -1, -1)), 1
    )


def on_axis(first, last):
    return torch.linspace(first, last, 10)[:, None] * UP


def rewards(paths, windows, **options):
    recent = torch.stack(list(windows))
    return Imitation(paths[None], torch.zeros(len(recent), dtype=torch.long), **options)(recent)


def random_windows(paths, groups):
    """Up and down the demonstrations, by stretches of any length, and a little off them."""
    ends = torch.rand(2, len(groups), 1) * (paths.shape[2] - 1)
    along = ends[0].lerp(ends[1], torch.linspace(0, 1, 10)).long()
    chosen = torch.randint(paths.shape[1], (len(groups), 1))
    return paths[groups[:, None], chosen, along] + 2 * MM * torch.randn(len(groups), 10, 3)


def plain_reward(paths, window, gamma, length_scale):
    """One env's reward and its segment's length, by brute force."""
    paths, window = ((points / length_scale).double().numpy() for points in (paths, window))
    k, start = np.unravel_index(np.linalg.norm(paths - window[0], axis=2).argmin(), paths.shape[:2])
    end = start + np.linalg.norm(paths[k, start:] - window[-1], axis=1).argmin()
    segment = paths[k, start : end + 1]
    divergence = by_cells(window, segment, gamma)
    if gamma:
        divergence -= (by_cells(window, window, gamma) + by_cells(segment, segment, gamma)) / 2

    def way(points):
        return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()

    oldest, newest = (
        math.exp(-2 * way([position, *paths[k, index + 1 :], paths[k, -1]]) / max(map(way, paths)))
        for position, index in ((window[0], start), (window[-1], end))
    )
    progress = newest + (1 - newest) * max(0, newest - oldest) / 2
    return progress / (1 + max(0, divergence) / max(len(window), len(segment))), len(segment)


@pytest.mark.parametrize(("gamma", "points"), [(0.0, 100), (0.1, 40)])
def test_the_batch_equals_a_plain_loop(gamma, points):
    paths, groups = torch.stack([fan(lift, 100, points) for lift in LIFTS]), torch.arange(128) % 3
    recent = random_windows(paths, groups)
    expected, lengths = zip(
        *(plain_reward(paths[groups[e]], recent[e], gamma, 8 * MM) for e in range(128)), strict=True
    )
    assert min(lengths) == 1 and len(set(lengths)) > 15
    found = Imitation(paths, groups, gamma=gamma, length_scale=8 * MM)(recent)
    assert_close(found, torch.tensor(expected, dtype=torch.float32), rtol=1e-4, atol=1e-6)


@given(st.integers(1, 12), st.integers(2, 30), st.integers(1, 4), st.integers(0, 999))
def test_the_search_is_exact_for_any_points_and_takes_the_first_of_equals(
    count, points, window, seed
):
    torch.manual_seed(seed)
    paths, recent = (
        torch.randint(-4, 5, (2, count, points, 3)).float(),
        torch.randint(-9, 10, (8, window, 3)).float(),
    )
    paths[:, :, 0] = 5  # so that no path has length zero
    expected = [plain_reward(paths[env % 2], recent[env], 0, 4.0)[0] for env in range(8)]
    found = Imitation(paths, torch.arange(8) % 2, window=window, length_scale=4.0)(recent)
    assert found.tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("gamma", [0, 0.1])
@pytest.mark.parametrize("lift", LIFTS)
@pytest.mark.parametrize(("high", "low"), [(1.0, 0.2), (0.9, 0.6), (0.3, 0.2)])
def test_inserting_beats_standing_still_which_beats_backing_out(gamma, lift, high, low):
    moves = [(high, low), (low, low), (high, high), (low, high)]
    found = rewards(fan(lift), (lift * on_axis(*move) for move in moves), gamma=gamma)
    inserting, still_low, still_high, backing_out = found
    assert 1 > inserting > still_low > still_high > backing_out > 0


@pytest.mark.parametrize("gamma", [0, 0.1])
@pytest.mark.parametrize("step", [0, 0.1 * MM, MM, 3 * MM, 10 * MM])
def test_the_reward_falls_off_the_path_alike_for_any_segment_length(gamma, step):
    straight = torch.linspace(100 * MM, 0, 100)[None, :, None] * UP
    windows = (on_axis(95 * MM, 95 * MM - 9 * step) + off * MM * SIDEWAYS for off in (0, 5, 10))
    on, near, far = rewards(straight, windows, gamma=gamma)
    assert near < 0.85 * on and 0 < far < 0.7 * near
    if gamma == 0:
        # The mismatch alone leaves 0.8 and 0.5. Being off the path also lengthens the way to go.
        assert 0.7 < near / on < 0.85 and 0.4 < far / on < 0.55


@pytest.mark.parametrize("lift", LIFTS)
@pytest.mark.parametrize("period", [2, 6, 20, 60])
@pytest.mark.parametrize(("rest", "swing"), [(0, 0.1), (0, 1), (0.5, 0.1), (0.5, 0.5)])
def test_resting_pays_more_than_moving_out_and_in(lift, period, rest, swing):
    paths = fan(lift)
    heights = lift * (rest + swing * (1 - torch.cos(2 * math.pi * torch.arange(69) / period)) / 2)
    moving = rewards(paths, (heights[t : t + 10, None] * UP for t in range(60)))
    resting = rewards(paths, [lift * on_axis(rest, rest)] * 60)
    assert moving.sum() < resting.sum()
    assert resting.tolist() == [1] * 60 if rest == 0 else resting.max() < 1


@pytest.mark.parametrize("gamma", [0, 0.1])
@pytest.mark.parametrize("bad", [math.nan, math.inf, -1e30])
def test_no_env_affects_another(gamma, bad):
    paths, groups = torch.stack([fan(lift) for lift in LIFTS]), torch.arange(600) % 3
    recent, reward = random_windows(paths, groups), Imitation(paths, groups, gamma=gamma, threads=2)
    clean = reward(recent)
    assert ((clean >= 0) & (clean <= 1)).all()
    assert torch.equal(Imitation(paths, groups[7:12], gamma=gamma)(recent[7:12]), clean[7:12])
    spoiled = recent.clone()
    spoiled[0], spoiled[1, 0, 1], spoiled[2, 4, 0], spoiled[3, -1, 2] = bad, bad, bad, bad
    found = reward(spoiled)
    assert torch.equal(found[4:], clean[4:])
    assert found[:4].isnan().all() if math.isnan(bad) else not (found[:4] > 0).any()
    assert torch.equal(reward(recent), clean)


def test_any_mode_in_any_order():
    recent = on_axis(20 * MM, 5 * MM)[None].requires_grad_()
    with torch.inference_mode():
        reward = Imitation(fan(30 * MM)[None], torch.zeros(1, dtype=torch.long))
        first = reward(recent)
    assert torch.equal(reward(recent), first) and not reward(recent).requires_grad
    assert reward(2 * recent) != first


def test_the_search_compiles_for_cuda(tmp_path):
    wp.compile_aot_module(
        wp.get_module(imitation.__name__), arch=90, module_dir=tmp_path, use_ptx=True
    )
    (ptx,) = tmp_path.glob("*.ptx")
    assert "_match" in ptx.read_text()


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu_without_a_sync():
    paths, groups = fan(30 * MM)[None], torch.zeros(128, dtype=torch.long)
    recent = random_windows(paths, groups)
    reward, on_device = Imitation(paths.cuda(), groups), recent.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = reward(on_device)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(found.cpu(), Imitation(paths, groups)(recent))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("paths", torch.zeros(2, 5, 3)),
        ("paths", torch.full((1, 2, 5, 3), math.nan)),
        ("group_of_env", torch.tensor([0, 1])),
        ("group_of_env", torch.tensor([0.0])),
        ("window", 0),
        ("gamma", -1),
        ("length_scale", 0),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ConfigError, match=name):
        Imitation(
            **{"paths": torch.zeros(1, 2, 5, 3), "group_of_env": torch.tensor([0]), name: value}
        )


def test_a_window_of_the_wrong_shape_is_refused():
    with pytest.raises(ConfigError, match="recent"):
        Imitation(torch.zeros(1, 2, 5, 3), torch.tensor([0]))(torch.zeros(1, 9, 3))
