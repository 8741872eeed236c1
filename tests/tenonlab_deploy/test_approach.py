from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tenonlab_deploy.approach import plan_approach
from tenonlab_deploy.driver import SetupError

RATE = 15.0
# In the socket's frame, which opens upwards.
SEAT = np.array([[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1.0]])
# In the tool's: the plug's end, and the corners of a Franka Hand.
HAND = np.array([[0, 0, 0.05, 1], [0, 0.1, -0.04, 1], [0, -0.1, -0.04, 1]]).T


def moved(pose, shift=(0, 0, 0), rotvec=(0, 0, 0)):
    result = pose.copy()
    result[:3, 3] += shift
    result[:3, :3] = Rotation.from_rotvec(rotvec).as_matrix() @ pose[:3, :3]
    return result


START = moved(SEAT, (0, 0, 0.03))


def triples(low, high):
    return st.tuples(*[st.floats(low, high)] * 3)


@given(triples(-0.1, 0.1), triples(-1.1, 1.1), triples(-2, 2))
def test_the_tool_crosses_only_where_it_is_clear_and_is_never_fast(shift, rotvec, socket_rotvec):
    tool = moved(SEAT, (shift[0], shift[1], abs(shift[2])), rotvec)
    socket = moved(np.eye(4), (0.5, 0.1, 0.2), socket_rotvec)
    legs = plan_approach(socket @ tool, socket @ START, socket @ SEAT)
    path = [tool, *(np.linalg.inv(socket) @ pose for leg in legs for pose in leg.targets(RATE))]
    assert path[-1] == pytest.approx(START, abs=1e-7)

    for before, after in pairwise(path):
        step = after[:3, 3] - before[:3, 3]
        turn = Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T).magnitude()
        assert np.linalg.norm(step) * RATE < 0.052
        assert turn * RATE < 0.32
        rises_only = step[2] > 0 and np.abs(step[:2]).max() < 1e-7 and turn < 1e-7
        if not rises_only:
            assert ((after @ HAND)[2] > (START @ HAND)[2] - 1e-7).all()


def test_from_beside_the_socket_it_goes_out_across_and_in():
    legs = plan_approach(moved(SEAT, (0.1, 0, 0)), START, SEAT)
    corners = np.array([leg.end[:3, 3] for leg in legs])
    assert corners == pytest.approx(np.array([[0.1, 0, 0.05], [0, 0, 0.05], [0, 0, 0.03]]))
    assert legs[-1].seconds == pytest.approx(np.pi / 2)  # 20 mm, at a peak of 20 mm/s


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (moved(START, (0.7, 0, 0)), "0.70 m from the start"),
        (moved(START, rotvec=(np.pi, 0, 0)), "turn by 180 degrees"),
        (moved(SEAT, (0, 0, -0.1)), "100 mm further in"),
    ],
)
def test_a_tool_that_is_far_away_or_behind_the_socket_is_refused(tool, cause):
    with pytest.raises(SetupError, match=cause):
        plan_approach(tool, START, SEAT)
