"""The recursion in plain Torch, one anti-diagonal at a time: for any device, and differentiable to any order."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from tenonlab.softdtw.problem import Inputs, Problem, extent


def _soft_min(totals: Tensor, gamma: float) -> Tensor:
    """Over the first axis. Unlike `logsumexp`, it has a finite gradient where every total is infinite."""
    least = totals.min(0).values
    if gamma == 0:
        return least
    least = least.detach()
    reached = least != torch.inf
    mass = ((least.where(reached, 0) - totals) / gamma).exp().sum(0)
    return least - gamma * mass.where(reached, 1).log()


def _without_padding(points: Tensor, lengths: Tensor) -> Tensor:
    return points.where(
        torch.arange(points.shape[1], device=points.device)[:, None] < lengths[..., None], 0
    )


def sweep_diagonals(inputs: Inputs, problem: Problem) -> Tensor:
    """The value of each pair, in float64 where the device has it."""
    pairs, n, m = extent(inputs)
    device = inputs[0].device
    wide = torch.float64 if device.type in ("cpu", "cuda") else inputs[0].dtype
    rows, columns = (
        (torch.full((pairs,), size, device=device) if lengths is None else lengths)[:, None]
        for size, lengths in ((n, problem.x_lengths), (m, problem.y_lengths))
    )
    radius = (
        (rows - columns)
        .abs()
        .clamp(min=n + m if problem.radius is None else min(problem.radius, n + m))
    )
    if len(inputs) == 2:
        x, reversed_y = (
            _without_padding(inputs[0], rows),
            _without_padding(inputs[1], columns).flip(1),
        )
    else:
        mirrored = inputs[0].flip(2)

    # Entry i + 1 of a diagonal is the total in row i.
    previous = torch.full((pairs, n + 1), torch.inf, dtype=wide, device=device)
    older = pad(previous[:, 1:], (1, 0))
    values = previous[:, :1]
    for k in range(n + m - 1):
        low, high = max(0, k - m + 1), min(k + 1, n)
        if len(inputs) == 2:
            cost = (
                (x[:, low:high] - reversed_y[:, m - 1 - k + low : m - 1 - k + high]).square().sum(2)
            )
        else:
            cost = mirrored.diagonal(m - 1 - k, 1, 2)
        i = torch.arange(low, high, device=device)
        inside = (i < rows) & (k - i < columns) & ((2 * i - k).abs() <= radius)
        before = torch.stack(
            (older[:, low:high], previous[:, low:high], previous[:, low + 1 : high + 1])
        )
        totals = (cost + _soft_min(before, problem.gamma)).where(inside, torch.inf)
        older, previous = previous, pad(totals, (low + 1, n - high), value=torch.inf)
        values = torch.where(rows + columns - 2 == k, previous.gather(1, rows), values)
    return values[:, 0]
