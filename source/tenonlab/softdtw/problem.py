"""What both solvers are given, besides the tensors that are differentiated."""

from dataclasses import dataclass

from torch import Tensor

Inputs = tuple[Tensor, ...]
"""Points `(x, y)` of shapes (B, N, D) and (B, M, D), under the squared distance, or `(cost,)` of shape (B, N, M)."""


@dataclass(frozen=True)
class Problem:
    """`radius` is the band's, which each pair widens to its difference in length. Lengths are int64, on the device."""

    gamma: float
    radius: int | None = None
    x_lengths: Tensor | None = None
    y_lengths: Tensor | None = None


def extent(inputs: Inputs) -> tuple[int, int, int]:
    """B, N and M."""
    pairs, n, last = inputs[0].shape
    return pairs, n, inputs[1].shape[1] if len(inputs) == 2 else last
