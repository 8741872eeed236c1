"""Writes to some envs only. A boolean mask does it without the host sync that a list of ids costs."""

from collections.abc import Sequence

import torch
from torch import Tensor

Index = slice | Tensor


def rows(mask: Tensor, like: Tensor) -> Tensor:
    """`mask`, of shape (N,), shaped to broadcast over the rows of `like`."""
    return mask.view(-1, *[1] * (like.ndim - 1))


def assign(
    target: Tensor, mask: Tensor, value: Tensor | float, columns: Index | None = None
) -> None:
    """`target[mask] = value[mask]`, or `target[mask, columns] = ...`, where `value` broadcasts to all rows."""
    if columns is not None:
        target[:, columns] = torch.where(rows(mask, target), value, target[:, columns])
    elif isinstance(value, Tensor):
        torch.where(rows(mask, target), value, target, out=target)
    else:
        target.masked_fill_(rows(mask, target), value)


def as_index(ids: Sequence[int], device: torch.device) -> Index:
    """A slice where the ids are evenly spaced, since slicing copies nothing, and else a tensor."""
    step = ids[1] - ids[0] if len(ids) > 1 else 1
    if not len(ids):
        return slice(0, 0)
    if step > 0 and list(ids) == list(range(ids[0], ids[-1] + 1, step)):
        return slice(int(ids[0]), int(ids[-1]) + 1, int(step))
    return torch.tensor(list(ids), dtype=torch.long, device=device)
