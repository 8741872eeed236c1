"""Running out of memory or of disk: refused beforehand where the need is known, else explained."""

import errno
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tenonlab.base.errors import BadKeyError, ConfigError, FileError, TenonError

_GIGABYTE = 10**9
_NEARLY_FULL = 2**20  # bytes left on a disk
# NumPy, Torch, Warp and MuJoCo share no type for a failed allocation.
_ALLOCATION_FAILED = re.compile(
    r"out of memory|(can't|cannot|could not|unable to|failed to) allocate|bad_alloc"
    r"|array is too big|size calculation overflowed|maximum allowed (size|dimension)",
    re.IGNORECASE,
)


def require_memory(needed: float, key: str, what: str) -> None:
    """Refuse a size at once, where the system would grant it and then kill the process.

    Args:
        needed: Bytes of main memory.
        key: The setting to lower.
        what: What needs them, as the subject of a sentence.
    """
    import psutil  # Its import would slow every command's --help.

    total = psutil.virtual_memory().total
    if needed > total:
        raise BadKeyError(
            key,
            f"{what} would take about {needed / _GIGABYTE:,.0f} GB of memory, and this machine has "
            f"{total / _GIGABYTE:,.0f} GB. Make it smaller.",
        )


@contextmanager
def explaining_exhaustion() -> Iterator[None]:
    """Turn a library's failure for want of memory or disk into an error that names the cure."""
    try:
        yield
    except TenonError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        if isinstance(error, MemoryError) or _ALLOCATION_FAILED.search(reason):
            raise ConfigError(
                f"There is not enough memory ({reason or 'MemoryError'}). "
                "Lower num_envs, or whichever size you have raised."
            ) from error
        is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        kernel_cache = _full_kernel_cache()
        if kernel_cache is not None and (is_disk_full or "build failed" in reason):
            raise FileError(
                f"Cannot compile kernels, since the disk of their cache {kernel_cache} is full. "
                "Make room there, or set WARP_CACHE_PATH to another folder."
            ) from error
        if is_disk_full:
            raise FileError(f"A disk is full ({reason}). Make room, and run this again.") from error
        raise


def _full_kernel_cache() -> Path | None:
    warp = sys.modules.get("warp")
    folder = warp and warp.config.kernel_cache_dir
    if folder and Path(folder).is_dir() and shutil.disk_usage(folder).free < _NEARLY_FULL:
        return Path(folder)
    return None
