"""Rotations. Quaternions are wxyz and of unit length; all functions broadcast over leading dimensions."""

import math

import torch
from torch import Tensor


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.cross(*torch.broadcast_tensors(a, b))


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b`, followed by `a`."""
    aw, av, bw, bv = a[..., :1], a[..., 1:], b[..., :1], b[..., 1:]
    return torch.cat(
        [aw * bw - (av * bv).sum(-1, keepdim=True), aw * bv + bw * av + _cross(av, bv)], dim=-1
    )


def quat_inv(quat: Tensor) -> Tensor:
    return torch.cat([quat[..., :1], -quat[..., 1:]], dim=-1)


def quat_apply(quat: Tensor, vector: Tensor) -> Tensor:
    twice = 2 * _cross(quat[..., 1:], vector)
    return vector + quat[..., :1] * twice + _cross(quat[..., 1:], twice)


def quat_apply_inverse(quat: Tensor, vector: Tensor) -> Tensor:
    return quat_apply(quat_inv(quat), vector)


def quat_from_rotvec(rotvec: Tensor) -> Tensor:
    """The rotation about `rotvec` by its length in radians."""
    half = 0.5 * rotvec.norm(dim=-1, keepdim=True)
    return torch.cat([half.cos(), 0.5 * torch.sinc(half / math.pi) * rotvec], dim=-1)


def quat_from_yaw(yaw: Tensor) -> Tensor:
    half, zero = 0.5 * yaw, torch.zeros_like(yaw)
    return torch.stack([half.cos(), zero, zero, half.sin()], dim=-1)


def quat_from_euler(angles: Tensor) -> Tensor:
    """From (roll, pitch, yaw): about the fixed x, y and z axes, in that order."""
    (cr, cp, cy), (sr, sp, sy) = (0.5 * angles).cos().unbind(-1), (0.5 * angles).sin().unbind(-1)
    cc, cs, sc, ss = cp * cy, cp * sy, sp * cy, sp * sy
    return torch.stack(
        [cr * cc + sr * ss, sr * cc - cr * ss, cr * sc + sr * cs, cr * cs - sr * sc], dim=-1
    )


def to_local(matrix: Tensor, vector: Tensor) -> Tensor:
    """A world vector in the frame whose axes are the columns of `matrix`."""
    # Written out, since Torch is slow to sum over so short an axis.
    (x, y, z), (first, second, third) = vector.unsqueeze(-1).unbind(-2), matrix.unbind(-2)
    return first * x + second * y + third * z


def to_world(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix * vector.unsqueeze(-2)).sum(-1)


def wrap_to_pi(angle: Tensor) -> Tensor:
    return torch.remainder(angle + math.pi, 2 * math.pi) - math.pi
