"""The memory of an insertion, fed estimates by hand."""

import pytest
import torch

from tenonlab_tasks.assembly.skill import progress
from tenonlab_tasks.assembly.skill.estimator import Estimate

DT = 0.1


def estimate(height, force=(0.0, 0.0, 0.0), shift=(0.0, 0.0, 0.0)):
    rows = [(0.0, 0.0, height), (0.0,) * 3, (*shift, 0.0, 0.0, 0.0), (*force, 0.0, 0.0, 0.0)]
    return Estimate(*(torch.tensor([row]) for row in rows))


def history(estimates):
    states = [progress.start(estimate(0.03))]
    for each in estimates:
        states.append(progress.advance(states[-1], each, DT))
    return progress.Progress(*map(torch.cat, zip(*states[1:], strict=True)))


def test_the_first_landing_is_kept_and_a_push_from_the_side_is_none():
    heights = [0.02, 0.018, 0.015, 0.025, 0.001]
    forces = [(0, 0, 1.9), (9.0, 0, 0), (0, 0, 2.1), (0, 0, 0.0), (0, 0, 9.0)]
    found = history(map(estimate, heights, forces))
    assert found.landed[:, 0].tolist() == [0, 0, 1, 1, 1]
    assert found.landing_height[:, 0] == pytest.approx([0.02, 0.018, 0.015, 0.015, 0.015])


def test_the_time_near_the_seat_starts_again_when_the_plug_leaves():
    found = history(map(estimate, [0.004, 0.002, -0.001, 0.004, 0.0]))
    assert found.elapsed[:, 0] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5])
    assert found.near_seat[:, 0] == pytest.approx([0, 0.1, 0.2, 0, 0.1])


def test_a_stroke_cancels_in_the_mean_wrench_but_not_in_the_load_or_the_motion():
    signs = [1, -1] * 10
    found = history(estimate(0.01, (s, -3.0 * s, 5.0), (s * 1e-3, 0.0, -2e-3)) for s in signs)
    reached = 1 - (1 - progress.MEAN_RATE) ** len(signs)
    assert found.mean_wrench[-1, :2].abs().max() < 0.2
    assert found.mean_wrench[-1, 2] == pytest.approx(5 * reached)
    assert found.mean_load[-1] / reached == pytest.approx([1, 3], rel=1e-5)
    assert found.mean_shift[-1] / reached == pytest.approx([1e-3, 0, -2e-3], rel=1e-5)
