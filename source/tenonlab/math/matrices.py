"""Rotation matrices, whose columns are a frame's axes."""

import torch
from torch import Tensor

from tenonlab.math.rotation import quat_apply


def matrix_from_quat(quat: Tensor) -> Tensor:
    """(..., 3, 3) with the rotated axes as columns, from (..., 4) wxyz."""
    return quat_apply(quat.unsqueeze(-2), torch.eye(3, dtype=quat.dtype, device=quat.device)).mT


def small_rotvec(matrix: Tensor) -> Tensor:
    """(..., 3): axis times the sine of the angle: the rotation vector, to 0.5% up to 10°."""
    skew = matrix - matrix.mT
    return 0.5 * torch.stack([skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0]], dim=-1)
