"""Poses as 4 x 4 arrays, and the six-value differences between them, in NumPy alone."""

import numpy as np

from tenonlab_deploy.driver import Array


def rotation_from_quat(quat: Array) -> Array:
    """(3, 3) from a quaternion wxyz of any length."""
    w, *axis = quat / np.linalg.norm(quat)
    skew = np.cross(np.eye(3), axis)
    return np.eye(3) + 2 * w * skew + 2 * skew @ skew


def rotation_from_rotvec(rotvec: Array) -> Array:
    """(3, 3) from an axis times an angle in rad."""
    half = np.linalg.norm(rotvec) / 2
    return rotation_from_quat(np.array([np.cos(half), *(rotvec / 2 * np.sinc(half / np.pi))]))


def rotvec_from_rotation(rotation: Array) -> Array:
    """(3,) the axis times the angle, which is at most π."""
    # The axis is the direction that stays put. The skew part alone would lose it at a half turn.
    axis = np.linalg.svd(rotation - np.eye(3)).Vh[-1]
    skew = (rotation - rotation.T) / 2
    sine = axis @ [skew[2, 1], skew[0, 2], skew[1, 0]]
    return axis * np.arctan2(sine, (np.trace(rotation) - 1) / 2)


def rotation_from_rpy(rpy: Array) -> Array:
    """(3, 3) from turns in rad about the fixed x, y and z axes, in that order, as in URDF."""
    roll, pitch, yaw = map(rotation_from_rotvec, np.diag(rpy))
    return yaw @ pitch @ roll


def rpy_from_rotation(rotation: Array) -> Array:
    """(3,) in rad: the inverse of `rotation_from_rpy`."""
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    rest = rotation_from_rpy(np.array([0, 0, -yaw])) @ rotation
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])


def make_pose(position: Array, rotation: Array) -> Array:
    pose = np.eye(4)
    pose[:3, :3] = rotation
    pose[:3, 3] = position
    return pose


def difference(target: Array, pose: Array) -> Array:
    """(6,) the shift and the turn that bring `pose` to `target`, in the base's axes."""
    turn = rotvec_from_rotation(target[:3, :3] @ pose[:3, :3].T)
    return np.concatenate([target[:3, 3] - pose[:3, 3], turn])


def displaced(pose: Array, step: Array) -> Array:
    """The pose shifted, and turned about its own origin, by a `difference`."""
    return make_pose(pose[:3, 3] + step[:3], rotation_from_rotvec(step[3:]) @ pose[:3, :3])


def lengths(six: Array) -> Array:
    """(2,) the lengths of the linear and the angular part of a difference or a wrench."""
    return np.linalg.norm(six.reshape(2, 3), axis=1)


def describe(pose: Array) -> str:
    """One line, in the form that `--socket_pose` takes."""
    # Adding zero turns -0.0 into 0.0.
    position = " ".join(f"{value:.4f}" for value in pose[:3, 3].round(4) + 0.0)
    degrees = np.degrees(rpy_from_rotation(pose[:3, :3])).round(2) + 0.0
    return f"xyz {position} m, rpy {' '.join(f'{value:.2f}' for value in degrees)} degrees"
