"""One seed names a run. Its other ranks and its evaluations get seeds that no user can ask for."""

import hashlib

SEED_LIMIT = 2**32
"""A run's own seed is below this, and no derived seed is."""


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed of its own for each purpose, such as `derive_seed(seed, "rank", 1)`."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=6).digest()
    return SEED_LIMIT + int.from_bytes(digest, "little")
