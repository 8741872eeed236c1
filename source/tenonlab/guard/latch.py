"""Keeping the guard's findings on the device until the host asks."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.guard.faults import Fault
from tenonlab.sim.backend import Backend

_MIN_CAPACITY = 1024  # faults
_CAPACITY_PER_ENV = 4  # faults


class Column(NamedTuple):
    """One checked value: its source, and its index there. A flag has no index."""

    source: str
    index_in_source: int | None


class Latch:
    """Which envs are faulted, and a queue of why. Only `drain` waits for the device.

    Attributes:
        faulted: The envs whose episode has met a bad value, shape (num_envs,).
        uncommitted: Those that have faulted since the last `commit`.
        count: The faults that were committed since the last `drain`, as a tensor.
        step: The step counter that `commit` gives to faults, as a tensor.
    """

    def __init__(self, sim: Backend, faulted: Tensor) -> None:
        self.sim = sim
        self.faulted = faulted
        self.uncommitted = torch.zeros_like(faulted)
        self.count = torch.zeros((), dtype=torch.long, device=sim.device)
        self.step = torch.zeros((), dtype=torch.float64, device=sim.device)
        self._columns: list[Column] = []
        self._bad_column = torch.zeros(sim.num_envs, dtype=torch.long, device=sim.device)
        self._bad_value = torch.zeros(sim.num_envs, device=sim.device)
        self._env_ids = torch.arange(sim.num_envs, dtype=torch.float64, device=sim.device)
        self._capacity = max(_MIN_CAPACITY, _CAPACITY_PER_ENV * sim.num_envs)
        # A row holds env, step, column and value. The last row takes the writes of healthy envs,
        # and of faults that find the queue full.
        self._queue = torch.zeros(self._capacity + 1, 4, dtype=torch.float64, device=sim.device)

    def add_columns(self, columns: Sequence[Column]) -> int:
        """Number more checked values, and return the number of the first."""
        first = len(self._columns)
        self._columns += columns
        return first

    def mark(self, bad: Tensor, column: Tensor, value: Tensor) -> None:
        """Fault the `bad` envs. All three arguments have shape (num_envs,).

        Only an episode's first bad value is kept, since the others follow from it.
        """
        is_first = bad & ~(self.faulted | self.uncommitted)
        torch.where(is_first, column, self._bad_column, out=self._bad_column)
        torch.where(is_first, value, self._bad_value, out=self._bad_value)
        self.uncommitted |= is_first
        self.faulted |= bad

    def commit(self) -> tuple[Tensor, Tensor]:
        """Queue the uncommitted faults. Returns their mask, and each env's place in the queue."""
        new = self.uncommitted.clone()
        next_places = new.cumsum(0) + (self.count - 1)
        places = torch.where(new, next_places, self._capacity).clamp_(max=self._capacity)
        steps = self.step.expand_as(self._env_ids)
        entries = [self._env_ids, steps, self._bad_column.double(), self._bad_value.double()]
        self._queue.index_copy_(0, places, torch.stack(entries, dim=1))
        self.count += new.sum()
        self.uncommitted.zero_()
        return new, places

    def drain(self) -> tuple[list[Fault], int]:
        """Empty the queue. Returns its faults, and how many there were, which may be more."""
        count = int(self.count)
        faults = []
        for env, step, column, value in self._queue[: min(count, self._capacity)].tolist():
            source, index = self._columns[int(column)]
            seen = None if index is None else value
            fault = Fault(env=int(env), step=int(step), source=source, index=index, value=seen)
            faults.append(fault)
        self.count.zero_()
        return faults, count
