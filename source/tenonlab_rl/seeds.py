"""One seed names a run. Its other ranks and its evaluations get seeds that no user can ask for."""

import hashlib

SEED_LIMIT = 2**32


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed of its own for each purpose, always above `SEED_LIMIT`."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=6).digest()
    return SEED_LIMIT + int.from_bytes(digest, "little")
