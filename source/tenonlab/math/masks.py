"""Writing to some envs only. A boolean mask does it without the host sync that ids would cost."""

from collections.abc import Sequence

import torch
from torch import Tensor

Index = slice | Tensor
"""Some columns of a tensor. Neither form makes the host wait for a GPU."""


def rows(mask: Tensor, like: Tensor) -> Tensor:
    """Shape a mask to broadcast over the rows of another tensor.

    Args:
        mask: One value for each env, shape (num_envs,).
        like: Shape (num_envs, ...).

    Returns:
        A view of `mask`, shape (num_envs, 1, ...), with as many dimensions as `like`.
    """
    ones = (1,) * (like.ndim - 1)
    return mask.view(-1, *ones)


def assign(
    target: Tensor, mask: Tensor, value: Tensor | float, columns: Index | None = None
) -> None:
    """Do `target[mask] = value[mask]` in place, without making the host wait for a GPU.

    Args:
        target: The tensor to write to, shape (num_envs, ...).
        mask: True for the envs to change, shape (num_envs,).
        value: A number, or a tensor that broadcasts to all the rows, not only the masked ones.
        columns: If given, only these columns of `target` are written, and `value` holds only them.
    """
    chosen = rows(mask, target)
    if columns is not None:
        target[:, columns] = torch.where(chosen, value, target[:, columns])
    elif isinstance(value, Tensor):
        torch.where(chosen, value, target, out=target)
    else:
        target.masked_fill_(chosen, value)


def as_index(ids: Sequence[int], device: torch.device) -> Index:
    """The fastest index that picks some columns.

    Args:
        ids: The columns, in the order wanted.
        device: That of the tensors to be indexed.

    Returns:
        A slice if the ids rise evenly, since slicing copies nothing, and else a tensor.
    """
    if len(ids) == 0:
        return slice(0, 0)
    start = int(ids[0])
    stop = int(ids[-1]) + 1
    step = int(ids[1]) - start if len(ids) > 1 else 1
    if step > 0 and list(ids) == list(range(start, stop, step)):
        return slice(start, stop, step)
    return torch.tensor(list(ids), dtype=torch.long, device=device)
