"""Finding bad values, and keeping the findings on the device until the host asks."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from tenonlab.guard.faults import Fault
from tenonlab.sim.backend import Backend


class Latch:
    """Which envs are faulted, and a queue of why. Only `count` and `drain` wait for the device."""

    def __init__(self, sim: Backend, faulted: Tensor) -> None:
        self.sim, self.faulted = sim, faulted
        self.columns: list[tuple[str, int | None]] = []
        """The source and index of every watched value."""
        self.fresh = torch.zeros_like(faulted)
        """The envs that have faulted since the last `commit`."""
        self._column = torch.zeros(sim.num_envs, dtype=torch.long, device=sim.device)
        self._value = torch.zeros(sim.num_envs, device=sim.device)
        self._envs = torch.arange(sim.num_envs, dtype=torch.float64, device=sim.device)
        self._capacity = max(1024, 4 * sim.num_envs)
        # The last row takes the writes of healthy envs, and of faults that find the queue full.
        self._queue = torch.zeros(self._capacity + 1, 4, dtype=torch.float64, device=sim.device)
        self.count = torch.zeros((), dtype=torch.long, device=sim.device)

    def mark(self, bad: Tensor, column: Tensor, value: Tensor) -> None:
        """Fault the `bad` envs. Whatever follows an episode's first bad value is its consequence, and is not kept."""
        first = bad & ~(self.faulted | self.fresh)
        torch.where(first, column, self._column, out=self._column)
        torch.where(first, value, self._value, out=self._value)
        self.fresh |= first
        self.faulted |= bad

    def commit(self, step: int) -> tuple[Tensor, Tensor]:
        """Queue the fresh faults. Returns their mask, and each one's place in the queue."""
        fresh = self.fresh.clone()
        places = torch.where(fresh, fresh.cumsum(0) + (self.count - 1), self._capacity).clamp_(
            max=self._capacity
        )
        entries = [
            self._envs,
            torch.full_like(self._envs, step),
            self._column.double(),
            self._value.double(),
        ]
        self._queue.index_copy_(0, places, torch.stack(entries, dim=1))
        self.count += fresh.sum()
        self.fresh.zero_()
        return fresh, places

    def drain(self) -> tuple[list[Fault], int]:
        """Empty the queue. Returns its faults, and how many there were, which may be more."""
        count, faults = int(self.count), []
        for env, step, column, value in self._queue[: min(count, self._capacity)].tolist():
            source, index = self.columns[int(column)]
            seen = None if index is None else value
            faults.append(
                Fault(env=int(env), step=int(step), source=source, index=index, value=seen)
            )
        self.count.zero_()
        return faults, count


class Watch:
    """Checks rows that join several sources side by side.

    `sizes` gives each source's width. None stands for a flag, which has one column and no value to report.
    """

    def __init__(
        self, latch: Latch, sizes: Mapping[str, int | None], limit_of: Callable[[str], float]
    ) -> None:
        self._latch, self._first = latch, len(latch.columns)
        for source, size in sizes.items():
            latch.columns += (
                [(source, None)] if size is None else [(source, index) for index in range(size)]
            )
        per_column = [limit_of(source) for source, _ in latch.columns[self._first :]]
        self._limits, self._least = (
            torch.tensor(per_column, device=latch.sim.device),
            min(per_column, default=0.0),
        )

    def __call__(self, rows: Tensor, mask: Tensor | None = None) -> Tensor | None:
        """Fault the envs of `mask` whose row holds a bad value, and return them. None means that there are none."""
        sim = self._latch.sim
        if not sim.may_exceed(rows, self._least) or not len(self._limits):
            return None
        bad, column = (~(rows.abs() <= self._limits)).max(dim=1)
        if mask is not None:
            bad &= mask
        if not sim.may_be_any(bad):
            return None
        self._latch.mark(bad, column + self._first, rows.gather(1, column.unsqueeze(1)).squeeze(1))
        return bad
