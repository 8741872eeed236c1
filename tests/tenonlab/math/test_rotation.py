import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tenonlab.math import rotation

vectors = st.tuples(*[st.floats(-1.8, 1.8)] * 3).map(lambda v: torch.tensor(v, dtype=torch.float64))


def as_scipy(quat):
    return Rotation.from_quat(quat.numpy(), scalar_first=True)


def same(quat, expected):
    return (as_scipy(quat) * expected.inv()).magnitude() < 1e-9


@given(vectors, vectors, vectors)
def test_quaternions_agree_with_scipy(a, b, point):
    qa, qb = rotation.quat_from_rotvec(a), rotation.quat_from_rotvec(b)
    ra, rb = Rotation.from_rotvec(a.numpy()), Rotation.from_rotvec(b.numpy())
    assert same(rotation.quat_mul(qa, qb), ra * rb)
    assert same(rotation.quat_from_euler(a), Rotation.from_euler("xyz", a.numpy()))
    assert same(rotation.quat_from_yaw(a[0]), Rotation.from_euler("z", a[0].item()))
    matrix = torch.tensor(ra.as_matrix())
    for turned in (rotation.quat_apply(qa, point), rotation.to_world(matrix, point)):
        np.testing.assert_allclose(turned, ra.apply(point.numpy()), atol=1e-12)
    for turned in (rotation.quat_apply_inverse(qa, point), rotation.to_local(matrix, point)):
        np.testing.assert_allclose(turned, ra.inv().apply(point.numpy()), atol=1e-12)


@given(st.floats(-50, 50))
def test_wrapping_keeps_the_direction(angle):
    wrapped = rotation.wrap_to_pi(torch.tensor(angle, dtype=torch.float64)).item()
    assert -np.pi <= wrapped <= np.pi
    assert abs(np.exp(1j * wrapped) - np.exp(1j * angle)) < 1e-12


def test_a_matrix_gives_its_quaternion_back_at_half_turns_too():
    half_turns = Rotation.from_rotvec(np.pi * np.vstack([np.eye(3), [[0.6, -0.8, 0.0]]]))
    turns = Rotation.concatenate([Rotation.identity(), half_turns, Rotation.random(200, 0)])
    found = rotation.quat_from_matrix(torch.tensor(turns.as_matrix())).numpy()
    assert np.abs((found * turns.as_quat(scalar_first=True)).sum(1)) == pytest.approx(1, abs=1e-14)
    assert np.linalg.norm(found, axis=1) == pytest.approx(1, abs=1e-14)
