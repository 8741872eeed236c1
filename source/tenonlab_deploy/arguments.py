"""Checking the poses, wrenches and paths that a robot's program passes in."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tenonlab_deploy.driver import Array, SetupError

_ROUNDING = 5e-3  # of a pose's entries: what three decimals leave
_IDENTITY = np.eye(3)
_LAST_ROW = np.array([0.0, 0.0, 0.0, 1.0])


def as_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` would raise for a name such as `~draft`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def as_array(value: ArrayLike, name: str, *shape: int) -> Array:
    """A float64 copy of that shape."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "fiu":
        raise SetupError(f"{name} must be numbers of shape {shape}, and is {value!r:.80}.")
    if array.shape != shape:
        raise SetupError(f"{name} must have shape {shape}, and has shape {array.shape}.")
    return np.array(array, dtype=np.float64, order="C")


def as_pose(value: ArrayLike, name: str) -> Array:
    """A (4, 4) copy with an exact rotation, or a `SetupError` that says why it is no pose."""
    matrix = as_array(value, name, 4, 4)
    if fault := fault_of_pose(matrix):
        raise SetupError(f"{name} {fault}.")
    return tidied(matrix)


def fault_of_pose(matrix: Array) -> str:
    """Why a (4, 4) matrix is no pose, as the rest of a sentence. Empty if it is one."""
    if not np.isfinite(matrix).all():
        return "is not finite"
    if np.abs(matrix[3] - _LAST_ROW).max() > 1e-6:
        if np.abs(matrix[:, 3] - _LAST_ROW).max() <= 1e-6:
            return "has its position in the last row. Transpose it: it was read as column-major"
        return "is no pose: its last row must be 0, 0, 0, 1"
    rotation = matrix[:3, :3]
    if np.abs(rotation).max() > 2 or np.abs(rotation.T @ rotation - _IDENTITY).max() > _ROUNDING:
        return "is no pose: its upper left 3 x 3 must be a rotation, without any scale"
    if np.linalg.det(rotation) < 0:
        return "is no pose: its axes are left-handed"
    return ""


def tidied(pose: Array) -> Array:
    """A copy whose rotation is the nearest exact one, by Newton's steps on a nearly exact one."""
    rotation = pose[:3, :3]
    for _ in range(3):
        error = rotation.T @ rotation - _IDENTITY
        if np.abs(error).max() < 1e-12:
            break
        rotation = rotation - rotation @ error / 2
    tidy = pose.copy()
    tidy[:3, :3] = rotation
    tidy[3] = _LAST_ROW
    return tidy
