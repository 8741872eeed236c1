"""Warp kernels on every CPU thread, or on CUDA. Import `wp` from here, so that Warp starts silently."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import warp as wp

__all__ = ["Launch", "cpu_count", "in_parallel", "on_torch_stream", "wp"]


def _start_quietly() -> None:
    """Start Warp without its banner, and without its native warning that a machine with no GPU has no GPU driver."""
    wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
    if sys.stderr is None:
        return
    with tempfile.TemporaryFile() as said:
        stderr = os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            wp.init()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            said.seek(0)
            os.write(
                2, b"".join(line for line in said if b"load the NVIDIA CUDA driver" not in line)
            )


_start_quietly()


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(cpu_count(), thread_name_prefix="tenonlab-kernel")


def in_parallel(calls: Sequence[Callable[[], None]]) -> None:
    """Run the first call on this thread and the others beside it. None is still running when this ends."""
    others = [_pool(os.getpid()).submit(call) for call in calls[1:]]
    try:
        for call in calls[:1]:
            call()
        for other in others:
            other.result()
    except BaseException:
        wait(others)
        raise


def on_torch_stream(device: Any) -> AbstractContextManager[Any]:
    """Make `device` Warp's default, and put Warp's work in order with Torch's. A capture keeps its own stream."""
    device = wp.get_device(device)
    if not device.is_cuda or device.is_capturing:
        return wp.ScopedDevice(device)
    import torch

    return wp.ScopedStream(
        _warp_stream(torch.cuda.current_stream(device.ordinal)), sync_enter=False
    )


@cache
def _warp_stream(stream: Any) -> Any:
    """One wrapper for each of Torch's streams: Warp forgets a stream when any wrapper of it is freed."""
    return wp.stream_from_torch(stream)


class Launch:
    """A recorded launch of `kernel` over `count` independent items, to be called any number of times.

    Warp runs a CPU launch on one thread and releases the GIL, so the items are dealt out to `threads` launches.
    The kernel therefore takes `first: int, stride: int` before `args`, and works on item `first + stride * wp.tid()`.
    Dealing in turn, not in blocks, keeps the threads level when neighbouring items are alike in cost.
    On CUDA there is one launch, on Torch's current stream.
    """

    def __init__(
        self, kernel: Any, count: int, args: Sequence[Any], device: str = "cpu", threads: int = 1
    ) -> None:
        stride = max(1, min(threads, count)) if device == "cpu" else 1
        self._device = device
        self._args = args  # A recorded launch holds raw pointers only.
        self._shares = [
            wp.launch(
                kernel,
                len(range(first, count, stride)),
                [first, stride, *args],
                device=device,
                record_cmd=True,
            )
            for first in range(min(stride, count))
        ]

    def __call__(self) -> None:
        with nullcontext() if self._device == "cpu" else on_torch_stream(self._device):
            in_parallel([share.launch for share in self._shares])
