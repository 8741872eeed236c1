"""What both solvers are given."""

from dataclasses import dataclass

from torch import Tensor

Inputs = tuple[Tensor, ...]
"""The tensors that are differentiated, in one of two forms.

Points `(x, y)` of shapes (B, N, D) and (B, M, D), under the squared distance; or `(cost,)` of
shape (B, N, M).
"""


@dataclass(frozen=True)
class Problem:
    """All that is not differentiated."""

    gamma: float
    radius: int | None = None
    """The band's largest |i - j|. Each pair widens it to its own difference in length."""
    x_lengths: Tensor | None = None
    """(B,) int64 on the inputs' device, or None if nothing is padded."""
    y_lengths: Tensor | None = None


def are_points(inputs: Inputs) -> bool:
    """Whether the inputs are points, rather than costs."""
    return len(inputs) == 2


def extent(inputs: Inputs) -> tuple[int, int, int]:
    """B, N and M."""
    pairs, n, m = inputs[0].shape
    if are_points(inputs):
        m = inputs[1].shape[1]
    return pairs, n, m
