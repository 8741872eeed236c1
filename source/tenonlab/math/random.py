"""Random numbers that are a function of seed, env, term and a counter, and of nothing else.

No generator is shared, so one env's reset, a new term, or another number of envs never shifts an env's draws.
The function is SplitMix64's mixer, applied to the sum of an env's counter and a key per term and column.
"""

import hashlib
import math
from functools import lru_cache

import torch
from torch import Tensor

from tenonlab.math.masks import assign

_TICK = 0x9E3779B97F4A7C15 - 2**64
_MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)


def _hash(text: str) -> int:
    return int.from_bytes(
        hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True
    )


def _mix(bits: Tensor) -> Tensor:
    """Scramble `bits` in place. The high bits of the result are the good ones."""
    for shift, multiplier in zip((30, 27), _MULTIPLIERS, strict=True):
        bits.bitwise_xor_(bits >> shift).mul_(multiplier)
    return bits


@lru_cache(maxsize=4096)
def column_keys(name: str, count: int, device: torch.device) -> Tensor:
    """Keys for `count` independent numbers per env."""
    return _mix(torch.arange(count, device=device) * _TICK + _hash(name))


class Random:
    """An env's source of random tensors, each of shape (num_envs, *shape).

    Draws are keyed by the term that is running and by how many it has made in this call. An env's counter moves
    with each control step and each of its own resets, so a term that is called twice in between draws the same.
    """

    def __init__(self, counter: Tensor, seed: int) -> None:
        self._counter = counter
        self._term, self._draws = "", 0
        self.seed(seed, torch.ones_like(counter, dtype=torch.bool))

    def seed(self, seed: int, mask: Tensor) -> None:
        assign(self._counter, mask, column_keys(f"seed {seed}", len(mask), mask.device))

    def tick(self, mask: Tensor | None = None, times: int = 1) -> None:
        self._counter.add_(_TICK if mask is None else mask * _TICK, alpha=times)

    def enter(self, term: str) -> None:
        self._term, self._draws = term, 0

    def unit(self, keys: Tensor) -> Tensor:
        """Uniform numbers strictly between 0 and 1, one column per key."""
        bits = _mix(self._counter.unsqueeze(1) + keys).bitwise_right_shift_(41)
        return bits.float().mul_(2.0**-23).add_(0.5 + 2.0**-24)

    def uniform(self, low: float | Tensor, high: float | Tensor, *shape: int) -> Tensor:
        return low + (high - low) * self._draw(shape)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, mean: float | Tensor, std: float | Tensor, *shape: int) -> Tensor:
        return mean + std * torch.special.ndtri(self._draw(shape))

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """From `low` to `high`, both included."""
        return (self._draw(shape) * (high - low + 1)).long().clamp_(max=high - low) + low

    def _draw(self, shape: tuple[int, ...]) -> Tensor:
        self._draws += 1
        keys = column_keys(f"{self._term}#{self._draws}", math.prod(shape), self._counter.device)
        return self.unit(keys).view(len(self._counter), *shape)
