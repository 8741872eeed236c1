"""Random numbers that are a function of seed, env, term and a counter, and of nothing else.

No generator is shared, so one env's reset, a new term, or another number of envs never shifts an
env's draws. The function is SplitMix64's mixer, applied to the sum of an env's counter and a key
for each term and column.
"""

import hashlib
import math
from functools import lru_cache

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.math.masks import assign

# SplitMix64's constants, as the signed integers that Torch has.
_TICK = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MULTIPLIER = 0xBF58476D1CE4E5B9 - 2**64
_SECOND_MULTIPLIER = 0x94D049BB133111EB - 2**64

_FRACTION_BITS = 23  # of a float32
_SPACING = 2.0**-_FRACTION_BITS  # between the numbers that `unit` gives


@lru_cache(maxsize=4096)
def column_keys(name: str, count: int, device: torch.device) -> Tensor:
    """Keys for `count` independent numbers in each env, shape (count,). Do not write to them."""
    return _mix(torch.arange(count, device=device) * _TICK + _hash(name))


class Random:
    """An env's source of random tensors, which a term finds at `env.rng`.

    Draws are keyed by the term that is running, and by how many it has made in this call. An
    env's counter moves with each control step and each of its own resets, so a term that is
    called twice in between draws the same numbers.

    Args:
        counter: Registered state, int64 of shape (num_envs,). It is written in place.
        seed: Where every env's counter starts from.
    """

    def __init__(self, counter: Tensor, seed: int) -> None:
        self._counter = counter
        self.key = ""
        """The term that is drawing."""
        self._draws = 0
        self._keys: dict[tuple[str, int, int], Tensor] = {}  # A CUDA graph needs them to stay.
        self.seed(seed, torch.ones_like(counter, dtype=torch.bool))

    def seed(self, seed: int, mask: Tensor) -> None:
        """Start the envs of `mask`, shape (num_envs,), afresh from `seed`."""
        starts = column_keys(f"seed {seed}", len(mask), mask.device)
        assign(self._counter, mask, starts)

    def tick(self, mask: Tensor | None = None, times: int = 1) -> None:
        """Move the envs of `mask`, or all, on to new numbers. A negative `times` goes back."""
        step = _TICK if mask is None else mask * _TICK
        self._counter.add_(step, alpha=times)

    def enter(self, term: str) -> None:
        """Key the draws that follow by this term. Its manager does so before each call."""
        self.key = term
        self._draws = 0

    def unit(self, keys: Tensor) -> Tensor:
        """Draw uniformly, strictly between 0 and 1.

        Args:
            keys: From `column_keys`, shape (count,).

        Returns:
            Shape (num_envs, count).
        """
        bits = _mix(self._counter.unsqueeze(1) + keys)
        high_bits = bits.bitwise_right_shift_(64 - _FRACTION_BITS)
        # They are signed, so they scale to [-0.5, 0.5). Half a spacing more keeps 0 out.
        return high_bits.float().mul_(_SPACING).add_(0.5 + _SPACING / 2)

    def uniform(self, low: float | Tensor, high: float | Tensor, *shape: int) -> Tensor:
        """Draw uniformly.

        Args:
            low: The lower bound. A tensor broadcasts to the result.
            high: The upper bound, likewise.
            shape: The shape of one env's draw.

        Returns:
            Shape (num_envs, *shape).
        """
        return low + (high - low) * self._draw(shape)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Draw numbers whose logarithm is uniform, as suits a scale factor.

        Args:
            low: The lower bound, above 0.
            high: The upper bound.
            shape: The shape of one env's draw.

        Returns:
            Shape (num_envs, *shape).
        """
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, mean: float | Tensor, std: float | Tensor, *shape: int) -> Tensor:
        """Draw from a Gaussian.

        Args:
            mean: Its mean. A tensor broadcasts to the result.
            std: Its standard deviation, likewise.
            shape: The shape of one env's draw.

        Returns:
            Shape (num_envs, *shape).
        """
        return mean + std * torch.special.ndtri(self._draw(shape))

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """Draw whole numbers uniformly.

        Args:
            low: The least.
            high: The greatest, which is included.
            shape: The shape of one env's draw.

        Returns:
            int64 of shape (num_envs, *shape).
        """
        span = high - low
        offsets = (self._draw(shape) * (span + 1)).long()
        return offsets.clamp_(max=span) + low

    def _draw(self, shape: tuple[int, ...]) -> Tensor:
        if shape and isinstance(shape[0], tuple | list):
            raise ConfigError(
                f"a random draw was given the shape {shape[0]}. Give that of one env's draw, as "
                "separate integers: `uniform(low, high, 3)` has the shape (num_envs, 3)."
            )
        self._draws += 1
        count = math.prod(shape)
        draw = (self.key, self._draws, count)
        if draw not in self._keys:
            self._keys[draw] = column_keys(f"{self.key}#{self._draws}", count, self._counter.device)
        return self.unit(self._keys[draw]).view(len(self._counter), *shape)


def _hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _mix(bits: Tensor) -> Tensor:
    """Scramble `bits` in place. The high bits of the result are the good ones."""
    bits.bitwise_xor_(bits >> 30).mul_(_FIRST_MULTIPLIER)
    bits.bitwise_xor_(bits >> 27).mul_(_SECOND_MULTIPLIER)
    return bits
