"""Rotations.

Quaternions are (w, x, y, z) and of unit length. Angles are in radians, and turn by the right-hand
rule. Every function broadcasts over the leading dimensions, which the shapes write as `...`.
"""

import math

import torch
from torch import Tensor


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """Compose two rotations.

    Args:
        a: The rotation that is applied second, shape (..., 4).
        b: The rotation that is applied first, shape (..., 4).

    Returns:
        Their Hamilton product `a b`, shape (..., 4).
    """
    a_scalar = a[..., :1]
    a_vector = a[..., 1:]
    b_scalar = b[..., :1]
    b_vector = b[..., 1:]
    scalar = a_scalar * b_scalar - (a_vector * b_vector).sum(-1, keepdim=True)
    vector = a_scalar * b_vector + b_scalar * a_vector + _cross(a_vector, b_vector)
    return torch.cat([scalar, vector], dim=-1)


def quat_inv(quat: Tensor) -> Tensor:
    """Invert a rotation.

    Args:
        quat: Shape (..., 4).

    Returns:
        Its conjugate, shape (..., 4).
    """
    return torch.cat([quat[..., :1], -quat[..., 1:]], dim=-1)


def quat_unique(quat: Tensor) -> Tensor:
    """Of q and -q, which are the same rotation, the one with w ≥ 0.

    Args:
        quat: Shape (..., 4).

    Returns:
        Shape (..., 4).
    """
    return torch.where(quat[..., :1] < 0, -quat, quat)


def quat_apply(quat: Tensor, vector: Tensor) -> Tensor:
    """Rotate a vector: v + 2 w (u × v) + 2 u × (u × v), for the quaternion (w, u).

    Args:
        quat: A frame's orientation in its parent, shape (..., 4).
        vector: A vector in that frame, shape (..., 3).

    Returns:
        The vector in the parent frame, shape (..., 3).
    """
    twice_cross = 2 * _cross(quat[..., 1:], vector)
    return vector + quat[..., :1] * twice_cross + _cross(quat[..., 1:], twice_cross)


def quat_apply_inverse(quat: Tensor, vector: Tensor) -> Tensor:
    """Rotate a vector back.

    Args:
        quat: A frame's orientation in its parent, shape (..., 4).
        vector: A vector in the parent frame, shape (..., 3).

    Returns:
        The vector in that frame, shape (..., 3).
    """
    return quat_apply(quat_inv(quat), vector)


def quat_from_rotvec(rotvec: Tensor) -> Tensor:
    """The rotation about an axis by an angle.

    Args:
        rotvec: The unit axis times the angle in rad, shape (..., 3). It may be zero.

    Returns:
        A quaternion, shape (..., 4).
    """
    half_angle = 0.5 * rotvec.norm(dim=-1, keepdim=True)
    scale = 0.5 * torch.sinc(half_angle / math.pi)  # sin(angle / 2) / angle, and finite at zero
    return torch.cat([half_angle.cos(), scale * rotvec], dim=-1)


def rotvec_from_quat(quat: Tensor) -> Tensor:
    """The axis times the angle, the shorter way round.

    Args:
        quat: A quaternion of any length, shape (..., 4). One of zeros stands for no rotation.

    Returns:
        A rotation vector of at most π rad, shape (..., 3).
    """
    w, axis = quat.split([1, 3], dim=-1)
    sine = axis.norm(dim=-1, keepdim=True)
    angle = 2 * torch.atan2(sine, w.abs())
    return axis * (angle.copysign(w) / sine.clamp(min=torch.finfo(quat.dtype).tiny))


def quat_from_yaw(yaw: Tensor) -> Tensor:
    """The rotation about the z axis.

    Args:
        yaw: The angle in rad, shape (...).

    Returns:
        A quaternion, shape (..., 4).
    """
    half_angle = 0.5 * yaw
    zero = torch.zeros_like(yaw)
    return torch.stack([half_angle.cos(), zero, zero, half_angle.sin()], dim=-1)


def quat_from_euler(angles: Tensor) -> Tensor:
    """The rotation about the fixed x, y and z axes, in that order.

    Args:
        angles: Roll, pitch and yaw in rad, shape (..., 3).

    Returns:
        A quaternion, shape (..., 4).
    """
    half_angles = 0.5 * angles
    cos_roll, cos_pitch, cos_yaw = half_angles.cos().unbind(-1)
    sin_roll, sin_pitch, sin_yaw = half_angles.sin().unbind(-1)
    cos_cos = cos_pitch * cos_yaw
    cos_sin = cos_pitch * sin_yaw
    sin_cos = sin_pitch * cos_yaw
    sin_sin = sin_pitch * sin_yaw
    w = cos_roll * cos_cos + sin_roll * sin_sin
    x = sin_roll * cos_cos - cos_roll * sin_sin
    y = cos_roll * sin_cos + sin_roll * cos_sin
    z = cos_roll * cos_sin - sin_roll * sin_cos
    return torch.stack([w, x, y, z], dim=-1)


def matrix_from_quat(quat: Tensor) -> Tensor:
    """The same rotation as a matrix.

    Args:
        quat: Shape (..., 4).

    Returns:
        The rotated axes as columns, shape (..., 3, 3).
    """
    axes = torch.eye(3, dtype=quat.dtype, device=quat.device)
    return quat_apply(quat.unsqueeze(-2), axes).mT


def quat_from_matrix(matrix: Tensor) -> Tensor:
    """The same rotation as a quaternion.

    The entries give the outer product 4 q qᵀ. Its row with the greatest diagonal entry is the
    multiple of q that rounding harms least.

    Args:
        matrix: The rotated axes as columns, shape (..., 3, 3).

    Returns:
        A quaternion, shape (..., 4), whose greatest entry is positive.
    """
    trace = (matrix[..., 0, 0] + matrix[..., 1, 1] + matrix[..., 2, 2])[..., None, None]
    identity = torch.eye(3, dtype=matrix.dtype, device=matrix.device)
    with_w = 2 * small_rotvec(matrix).unsqueeze(-2)
    without_w = matrix + matrix.mT + (1 - trace) * identity
    outer = torch.cat(
        [torch.cat([1 + trace, with_w], dim=-1), torch.cat([with_w.mT, without_w], dim=-1)], dim=-2
    )
    # A row's length is 4 |q_i|, so the longest has the greatest diagonal entry.
    longest = outer.square().sum(-1, keepdim=True).argmax(-2, keepdim=True)
    row = outer.gather(-2, longest.expand(*longest.shape[:-1], 4)).squeeze(-2)
    return row / row.square().sum(-1, keepdim=True).sqrt()


def small_rotvec(matrix: Tensor) -> Tensor:
    """The axis times the sine of the angle, which is the rotation vector to 0.5% up to 10°.

    Args:
        matrix: A rotation, shape (..., 3, 3).

    Returns:
        In rad, shape (..., 3).
    """
    skew = matrix - matrix.mT
    return 0.5 * torch.stack([skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0]], dim=-1)


def to_local(matrix: Tensor, vector: Tensor) -> Tensor:
    """Express a world vector in a frame: Rᵀ v.

    Args:
        matrix: The frame's axes in the world, as columns, shape (..., 3, 3).
        vector: A vector in the world frame, shape (..., 3).

    Returns:
        The vector in that frame, shape (..., 3).
    """
    # Written out, since Torch is slow to sum over so short an axis.
    x, y, z = vector.unsqueeze(-1).unbind(-2)
    row_x, row_y, row_z = matrix.unbind(-2)
    return row_x * x + row_y * y + row_z * z


def to_world(matrix: Tensor, vector: Tensor) -> Tensor:
    """Express a frame's vector in the world: R v.

    Args:
        matrix: The frame's axes in the world, as columns, shape (..., 3, 3).
        vector: A vector in that frame, shape (..., 3).

    Returns:
        The vector in the world frame, shape (..., 3).
    """
    return (matrix * vector.unsqueeze(-2)).sum(-1)


def wrap_to_pi(angle: Tensor) -> Tensor:
    """Take whole turns off an angle.

    Args:
        angle: In rad, of any shape.

    Returns:
        The same direction as an angle from -π to π, of the same shape.
    """
    return torch.remainder(angle + math.pi, 2 * math.pi) - math.pi


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.cross(*torch.broadcast_tensors(a, b))
