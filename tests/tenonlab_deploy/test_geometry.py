import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tenonlab_deploy import geometry

VECTORS = st.tuples(*[st.floats(-np.pi, np.pi)] * 3).map(np.array)


@given(VECTORS)
@example(np.zeros(3))
@example(np.array([np.pi, 0, 0]))
@example(np.array([0.3, np.pi / 2, -1.0]))  # Gimbal lock, as angles.
@example(np.array([0, 1e-9, 0]))
def test_rotations_agree_with_scipy_and_go_both_ways(vector):
    by_rotvec = Rotation.from_rotvec(vector)
    matrix = by_rotvec.as_matrix()
    assert geometry.rotation_from_rotvec(vector) == pytest.approx(matrix)
    wxyz = np.roll(by_rotvec.as_quat(), 1)
    assert geometry.rotation_from_quat(wxyz) == pytest.approx(matrix)
    found = geometry.rotvec_from_rotation(matrix)
    assert Rotation.from_rotvec(found).as_matrix() == pytest.approx(matrix, abs=1e-7)
    assert np.linalg.norm(found) == pytest.approx(by_rotvec.magnitude(), abs=1e-7)

    matrix = Rotation.from_euler("xyz", vector).as_matrix()
    assert geometry.rotation_from_rpy(vector) == pytest.approx(matrix)
    found = geometry.rpy_from_rotation(matrix)
    assert Rotation.from_euler("xyz", found).as_matrix() == pytest.approx(matrix, abs=1e-7)


def test_a_difference_is_in_the_axes_of_the_base():
    hand_down = np.array([[1, 0, 0, 0.5], [0, -1, 0, 0], [0, 0, -1, 0.2], [0, 0, 0, 1]])
    turned_left = np.array([[0, 1, 0, 0.5], [1, 0, 0, 0.1], [0, 0, -1, 0.2], [0, 0, 0, 1]])
    step = np.array([0, 0.1, 0, 0, 0, np.pi / 2])
    assert geometry.difference(turned_left, hand_down) == pytest.approx(step)
    assert geometry.displaced(hand_down, step) == pytest.approx(turned_left)
