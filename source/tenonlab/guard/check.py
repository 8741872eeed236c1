"""Finding bad values: NaN, infinity, and magnitudes beyond a limit."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from tenonlab.guard.latch import Column, Latch


class ValueCheck:
    """Checks rows that join several sources side by side, and faults the envs with a bad value.

    Args:
        latch: Where the findings go.
        sizes: Each source's number of columns, by its name in reports. None stands for a flag,
            which has one column and no value to report.
        limit_of: Gives the largest magnitude that a source may have.
    """

    def __init__(
        self, latch: Latch, sizes: Mapping[str, int | None], limit_of: Callable[[str], float]
    ) -> None:
        columns = []
        for source, size in sizes.items():
            if size is None:
                columns.append(Column(source, None))
            else:
                columns += [Column(source, index) for index in range(size)]
        self._latch = latch
        self._first_column = latch.add_columns(columns)
        limits = [limit_of(column.source) for column in columns]
        self._limits = torch.tensor(limits, device=latch.sim.device)
        self._least_limit = min(limits, default=0.0)

    def __call__(self, rows: Tensor, mask: Tensor | None = None) -> Tensor | None:
        """Check one row for each env.

        Args:
            rows: The values, shape (num_envs, columns).
            mask: The envs to check, booleans of shape (num_envs,). None means all.

        Returns:
            The mask of the envs with a bad value, or None if it is known that there are none.
        """
        sim = self._latch.sim
        if not sim.may_exceed(rows, self._least_limit) or not len(self._limits):
            return None
        is_good = rows.abs() <= self._limits  # False for NaN too.
        bad, column = (~is_good).max(dim=1)
        if mask is not None:
            bad &= mask
        if not sim.may_be_any(bad):
            return None
        value = rows.gather(1, column.unsqueeze(1)).squeeze(1)
        self._latch.mark(bad, column + self._first_column, value)
        return bad
