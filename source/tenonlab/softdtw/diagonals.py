"""The recursion in plain Torch, one anti-diagonal i + j = k at a time.

It runs on any device, and is differentiable to any order.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from tenonlab.softdtw.problem import Inputs, Problem, are_points, extent


def sweep_diagonals(inputs: Inputs, problem: Problem) -> Tensor:
    """(B,): the value of each pair, in float64 where the device has it."""
    pairs, n, m = extent(inputs)
    device = inputs[0].device
    dtype = torch.float64 if device.type in ("cpu", "cuda") else inputs[0].dtype
    rows = _column_of(problem.x_lengths, pairs, n, device)
    columns = _column_of(problem.y_lengths, pairs, m, device)
    band = n + m if problem.radius is None else min(problem.radius, n + m)
    radius = (rows - columns).abs().clamp(min=band)

    # With y reversed, the cells of an anti-diagonal are consecutive in both sequences.
    if are_points(inputs):
        x = _zero_padding(inputs[0], rows)
        reversed_y = _zero_padding(inputs[1], columns).flip(1)
    else:
        mirrored_cost = inputs[0].flip(2)

    # Entry i + 1 of a diagonal is the total in row i. Paths start at (-1, -1), at no cost.
    previous = torch.full((pairs, n + 1), torch.inf, dtype=dtype, device=device)
    older = pad(previous[:, 1:], (1, 0))
    values = previous[:, :1]
    for k in range(n + m - 1):
        low = max(0, k - m + 1)
        high = min(k + 1, n)
        offset = m - 1 - k
        if are_points(inputs):
            differences = x[:, low:high] - reversed_y[:, offset + low : offset + high]
            cost = differences.square().sum(2)
        else:
            cost = mirrored_cost.diagonal(offset, 1, 2)

        i = torch.arange(low, high, device=device)
        j = k - i
        inside = (i < rows) & (j < columns) & ((i - j).abs() <= radius)
        corner = older[:, low:high]
        up = previous[:, low:high]
        left = previous[:, low + 1 : high + 1]
        totals = cost + _soft_min(torch.stack((corner, up, left)), problem.gamma)

        older = previous
        previous = pad(totals.where(inside, torch.inf), (low + 1, n - high), value=torch.inf)
        ends_here = rows + columns - 2 == k
        values = torch.where(ends_here, previous.gather(1, rows), values)
    return values[:, 0]


def _soft_min(totals: Tensor, gamma: float) -> Tensor:
    """Over the first axis. Unlike `logsumexp`, its gradient is finite where all are infinite."""
    least = totals.min(0).values
    if gamma == 0:
        return least
    least = least.detach()
    reached = least != torch.inf
    mass = ((least.where(reached, 0) - totals) / gamma).exp().sum(0)
    return least - gamma * mass.where(reached, 1).log()


def _column_of(lengths: Tensor | None, pairs: int, padded: int, device: torch.device) -> Tensor:
    """(B, 1): each pair's length."""
    if lengths is None:
        return torch.full((pairs, 1), padded, device=device)
    return lengths[:, None]


def _zero_padding(points: Tensor, lengths: Tensor) -> Tensor:
    is_real = torch.arange(points.shape[1], device=points.device) < lengths
    return points.where(is_real[..., None], 0)
