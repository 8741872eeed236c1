"""`extras["log"]`: averages over the episodes that ended, kept as sums and counts until someone reads them."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor


class Log(Mapping[str, float]):
    """Reading costs a host sync, and writing does not. A key with nothing to average is absent."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, ...], tuple[Tensor, Tensor]] = {}
        self._counts: dict[str, Tensor] = {}
        self._means: dict[str, float] | None = None

    def add(self, keys: Sequence[str], values: Tensor, mask: Tensor) -> None:
        """Count `values`, of shape (keys, envs), where `mask` holds. The mask has shape (envs,) or the values'."""
        if keys:
            self._add(tuple(keys), torch.where(mask, values, 0.0).sum(-1), mask.sum(-1))

    def count(self, key: str, number: Tensor) -> None:
        """Note a number of events. Such a key reads as their sum, and is absent while that is zero."""
        self._counts[key], self._means = number + self._counts.get(key, 0), None

    def merge(self, other: "Log") -> None:
        """Take in another log, as when summing over a rollout."""
        for keys, (sums, counts) in other._entries.items():
            self._add(keys, sums, counts)
        for key, number in other._counts.items():
            self.count(key, number)

    def totals(self) -> dict[str, tuple[float, float]]:
        """The sum and the count behind each key."""
        totals: dict[str, tuple[float, float]] = {}
        for keys, (sums, counts) in self._entries.items():
            for key, total, count in zip(
                keys, sums.tolist(), counts.expand_as(sums).tolist(), strict=True
            ):
                before = totals.get(key, (0.0, 0.0))
                totals[key] = before[0] + total, before[1] + count
        totals |= {
            key: (total, 1.0) for key, number in self._counts.items() if (total := float(number))
        }
        return {key: pair for key, pair in totals.items() if pair[1]}

    def _add(self, keys: tuple[str, ...], sums: Tensor, counts: Tensor) -> None:
        if keys in self._entries:
            sums, counts = sums + self._entries[keys][0], counts + self._entries[keys][1]
        self._entries[keys], self._means = (sums, counts), None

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
