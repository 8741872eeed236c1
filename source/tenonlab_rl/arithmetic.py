"""How Torch should use the CPU for networks as small as a robot's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_WORK_PER_THREAD = 25e6  # multiplications. Less is done before a sleeping thread has woken.


@contextmanager
def threads_for(samples: int, multiplications: int) -> Iterator[None]:
    """A block with no more of Torch's threads than a pass over a batch can keep busy."""
    usual = torch.get_num_threads()
    torch.set_num_threads(max(1, min(usual, int(samples * multiplications / _WORK_PER_THREAD))))
    try:
        yield
    finally:
        torch.set_num_threads(usual)
