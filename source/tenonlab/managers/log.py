"""`extras["log"]`: means over the episodes that ended."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor


class Log(Mapping[str, float]):
    """Means by key, kept as sums and counts on the device until someone reads them.

    Reading costs a host sync, and writing does not. A key with nothing to average is absent.
    """

    def __init__(self) -> None:
        self._sums_and_counts: dict[tuple[str, ...], tuple[Tensor, Tensor]] = {}
        self._events: dict[str, Tensor] = {}
        self._means: dict[str, float] | None = None

    def add(self, keys: Sequence[str], values: Tensor, mask: Tensor) -> None:
        """Count values towards the means of their keys.

        Args:
            keys: A key for each row of `values`.
            values: Shape (len(keys), num_envs).
            mask: Which values count: booleans of shape (num_envs,), or of the values' shape.
        """
        if keys:
            sums = torch.where(mask, values, 0.0).sum(-1)
            self._add(tuple(keys), sums, mask.sum(-1))

    def count(self, key: str, number: Tensor) -> None:
        """Note a number of events. Such a key reads as their sum, and is absent while that is 0."""
        self._events[key] = number + self._events.get(key, 0)
        self._means = None

    def merge(self, other: "Log") -> None:
        """Take in another log, as when summing over a rollout."""
        for keys, (sums, counts) in other._sums_and_counts.items():
            self._add(keys, sums, counts)
        for key, number in other._events.items():
            self.count(key, number)

    def map(self, function: Callable[[Tensor], Tensor]) -> "Log":
        """A log with what `function` makes of each tensor of this one."""
        mapped = Log()
        for keys, (sums, counts) in self._sums_and_counts.items():
            mapped._sums_and_counts[keys] = (function(sums), function(counts))
        mapped._events = {key: function(number) for key, number in self._events.items()}
        return mapped

    def totals(self) -> dict[str, tuple[float, float]]:
        """The sum and the count behind each key."""
        totals: dict[str, tuple[float, float]] = {}
        for keys, (sums, counts) in self._sums_and_counts.items():
            count_of_each = counts.expand_as(sums).tolist()
            for key, total, count in zip(keys, sums.tolist(), count_of_each, strict=True):
                earlier_total, earlier_count = totals.get(key, (0.0, 0.0))
                totals[key] = (earlier_total + total, earlier_count + count)
        for key, number in self._events.items():
            total = float(number)
            if total:
                totals[key] = (total, 1.0)
        return {key: (total, count) for key, (total, count) in totals.items() if count}

    def _add(self, keys: tuple[str, ...], sums: Tensor, counts: Tensor) -> None:
        if keys in self._sums_and_counts:
            earlier_sums, earlier_counts = self._sums_and_counts[keys]
            sums = sums + earlier_sums
            counts = counts + earlier_counts
        self._sums_and_counts[keys] = (sums, counts)
        self._means = None

    def _read(self) -> dict[str, float]:
        if self._means is None:
            self._means = {key: total / count for key, (total, count) in self.totals().items()}
        return self._means

    def __getitem__(self, key: str) -> float:
        return self._read()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return f"Log({self._read()})"
