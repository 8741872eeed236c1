"""SoftDTW from its definition, slowly."""

import numpy as np
import torch


def _paths(i, j):
    if i < 0 or j < 0:
        return []
    if i == j == 0:
        return [[(0, 0)]]
    return [[*path, (i, j)] for path in _paths(i - 1, j - 1) + _paths(i - 1, j) + _paths(i, j - 1)]


def by_enumeration(x, y, gamma, radius=None):
    """The value and the expected alignment of one short pair, from a list of all its alignments."""
    cost = (x[:, None] - y).square().sum(2)
    paths = [
        p
        for p in _paths(len(x) - 1, len(y) - 1)
        if radius is None or all(abs(i - j) <= radius for i, j in p)
    ]
    masks = torch.zeros(len(paths), *cost.shape, dtype=cost.dtype)
    for mask, path in zip(masks, paths, strict=True):
        mask[tuple(zip(*path, strict=True))] = 1
    totals = (masks * cost).sum((1, 2))
    if gamma == 0:
        return totals.min(), masks[totals.argmin()]
    return -gamma * (-totals / gamma).logsumexp(0), torch.tensordot(
        (-totals / gamma).softmax(0), masks, 1
    )


def by_cells(x, y, gamma):
    """The value of one pair of arrays, cell by cell."""
    cost = np.square(x[:, None] - y).sum(2)
    totals = np.full((len(x) + 1, len(y) + 1), np.inf)
    totals[0, 0] = 0
    for i, j in np.ndindex(cost.shape):
        a, b, c = totals[i, j], totals[i, j + 1], totals[i + 1, j]
        best = (
            -gamma * np.logaddexp(np.logaddexp(-a / gamma, -b / gamma), -c / gamma)
            if gamma
            else min(a, b, c)
        )
        totals[i + 1, j + 1] = cost[i, j] + best
    return totals[-1, -1]


def random_pairs(batch, n, m, features=3, dtype=torch.float64, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [
        torch.randn(batch, size, features, generator=generator).to(dtype).requires_grad_()
        for size in (n, m)
    ]


def with_gradients(loss, x, y, *lengths):
    """The values, and the gradients of a sum that weighs each pair differently."""
    x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
    values = loss.forward_with_lengths(x, y, *lengths) if lengths else loss(x, y)
    weights = torch.linspace(1, -0.5, len(values), dtype=values.dtype, device=values.device)
    return values.detach(), *torch.autograd.grad(values, (x, y), weights)
