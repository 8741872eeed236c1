"""The report's arithmetic, against known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.stats import binomtest

from tenonlab_tasks.assembly.cell.seat import Seat
from tenonlab_tasks.assembly.report.chart import MOST_INTERVALS, ticks
from tenonlab_tasks.assembly.report.endings import Ending, ending
from tenonlab_tasks.assembly.report.episodes import Episode
from tenonlab_tasks.assembly.report.rates import Rate, by_goal_error

MM = 1e-3


def episode(at=(0, 0, 0), degrees=(0, 0, 0), sank=0.0, **fields):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    pose[:3, 3] = MM * np.array(at)
    heights = pose[2, 3] + MM * np.array([9.0] * 10 + [sank] * 7 + [0.0] * 3)
    return Episode(0, 0.0, np.zeros(20), heights, pose, None, False)._replace(**fields)


@given(st.integers(1, 2000), st.floats(0, 1))
def test_the_interval_is_wilsons(trials, share):
    rate = Rate(round(share * trials), trials)
    expected = binomtest(*rate).proportion_ci(method="wilson")
    assert rate.interval == pytest.approx(expected, abs=1e-6)


def test_the_bins_of_the_goals_error_share_the_episodes_equally():
    errors = np.random.default_rng(0).permutation(60)
    episodes = [episode(goal_error=e, seconds_to_seat=1.0 if e < 30 else None) for e in errors]
    assert by_goal_error(episodes) == [(9.5, (20, 20)), (29.5, (10, 20)), (49.5, (0, 20))]


@pytest.mark.parametrize("count", [1, 100])
def test_without_an_error_there_is_one_bin(count):
    assert by_goal_error([episode()] * count) == [(0.0, (0, count))]


@given(st.floats(1e-6, 1e6))
def test_ticks_cover_the_data_and_little_more(greatest):
    found = ticks(greatest)
    assert found[0] == 0 and found[-2] < greatest <= found[-1] * (1 + 1e-9)
    assert 2 <= len(found) - 1 <= MOST_INTERVALS


@pytest.mark.parametrize(
    ("failed", "expected"),
    [
        (episode(faulted=True), Ending.FAULT),
        (episode((3, 0, 14.5)), Ending.OUTSIDE),
        (episode((3, 0, 8)), Ending.ASIDE),
        (episode((0, 2.1, 0)), Ending.ASIDE),
        (episode((0, 0, 8), sank=1.0), Ending.LATE),
        (episode((0, 0, 8), degrees=(5, 0, 0), sank=0.2), Ending.STUCK),
        (episode((0, 0, -6.1)), Ending.DEEP),
        (episode(degrees=(0, 3.1, 0)), Ending.TILTED),
        (episode(degrees=(0, 0, 90)), Ending.TURNED),
    ],
)
def test_each_ending_is_told_from_the_others(failed, expected):
    assert ending(failed, Seat(np.zeros(3), order=2), rim=0.015, step_seconds=1 / 15) is expected
