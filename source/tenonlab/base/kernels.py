"""Warp kernels on every CPU thread, or on CUDA.

Import `wp` from here, so that Warp starts silently.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import warp as wp

if TYPE_CHECKING:
    import torch

__all__ = [
    "CPU_FLAGS",
    "KERNEL_OPTIONS",
    "Launch",
    "block_size",
    "compile_ahead",
    "cpu_count",
    "has_compiled_before",
    "in_parallel",
    "load",
    "on_torch_stream",
    "warm_up_compiler",
    "wp",
]

WARP = 32  # threads that a GPU runs in lockstep
_STDERR = 2  # file descriptor
_NO_DRIVER = b"load the NVIDIA CUDA driver"

# Warp compiles two modules at once only if they have the same `-mllvm` flags, so all share these.
CPU_FLAGS = " ".join(
    [
        # Warp's default stops the vectoriser four operations deep.
        (wp.config.cpu_compiler_flags or "").replace("max-depth=4", "max-depth=64"),
        # Or a loop with one float64 in it would fill only half of a register with its float32s.
        "-mllvm=-vectorizer-maximize-bandwidth",
    ]
)
KERNEL_OPTIONS = {"enable_backward": False, "cpu_compiler_flags": CPU_FLAGS}

_log = logging.getLogger("tenonlab")
_compiling: dict["wp.Module", Future[object]] = {}


def _start_quietly() -> None:
    """Start Warp without its banner, or its warning that a machine with no GPU has no driver."""
    wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
    if sys.stderr is None:
        return
    # Native code prints the warning, so the file descriptor itself has to be redirected.
    with tempfile.TemporaryFile() as captured:
        real_stderr = os.dup(_STDERR)
        os.dup2(captured.fileno(), _STDERR)
        try:
            wp.init()
        finally:
            os.dup2(real_stderr, _STDERR)
            os.close(real_stderr)
            captured.seek(0)
            other_lines = [line for line in captured if _NO_DRIVER not in line]
            os.write(_STDERR, b"".join(other_lines))


_start_quietly()


def cpu_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(cpu_count(), thread_name_prefix="tenonlab-kernel")


def in_parallel(calls: Sequence[Callable[[], None]]) -> None:
    """Run the first call on this thread and the others beside it. All have ended on return."""
    if not calls:
        return
    others = [_pool(os.getpid()).submit(call) for call in calls[1:]]
    try:
        calls[0]()
        for call, other in zip(calls[1:], others, strict=True):
            # A thread that has not begun by now is waiting for a core, and this one is free.
            if other.cancel():
                call()
            else:
                other.result()
    except BaseException:
        wait([other for other in others if not other.cancelled()])
        raise


@cache
def _compiler(process_id: int) -> ThreadPoolExecutor:
    """One thread compiles for the CPU, since each would spend a second on Warp's headers."""
    return ThreadPoolExecutor(1, thread_name_prefix="tenonlab-compiler")


def compile_ahead(*kernels: "wp.Kernel") -> None:
    """Begin to compile kernels for the CPU on another core. A `Launch` of one waits for that."""
    for module in (kernel.module for kernel in kernels):
        if module not in _compiling and not module.execs:
            _compiling[module] = _compiler(os.getpid()).submit(module.load, "cpu", 1)


def warm_up_compiler() -> None:
    """Have the compiler read Warp's headers now, before any real kernel is known."""
    compile_ahead(_nothing)


@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _nothing() -> None:
    pass


if hasattr(os, "register_at_fork"):  # A child would wait for ever for its parent's threads.
    os.register_at_fork(before=lambda: wait(_compiling.values()))


def load(kernel: "wp.Kernel", device: str, block: int) -> None:
    """Make a kernel ready to launch. If it must be compiled first, a terminal is told."""
    module = kernel.module
    if not module.execs and sys.stderr and sys.stderr.isatty() and not _is_cached(module, block):
        _log.info("Compiling %s.", kernel.func.__module__)
    if module in _compiling:
        _compiling[module].result()
    elif device == "cpu" and not module.execs and not _is_cached(module, block):
        _compiler(os.getpid()).submit(module.load, device, block).result()
    if not module.load(device, block):
        raise RuntimeError(f"Warp did not load {module.name}")


def _is_cached(module: "wp.Module", block: int) -> bool:
    return Path(wp.config.kernel_cache_dir or "", module.get_module_identifier(block)).exists()


def has_compiled_before() -> bool:
    """Whether Warp's cache holds any kernel."""
    return any(Path(wp.config.kernel_cache_dir or "").glob("wp_*"))


def block_size(device: str, on_gpu: int) -> int:
    """The threads that a block really has."""
    return 1 if device == "cpu" and not wp.config.enable_cpu_blocks else on_gpu


def on_torch_stream(device: "str | wp.Device") -> AbstractContextManager[object]:
    """Make `device` Warp's default, and put Warp's work in order with Torch's.

    A graph that is being captured keeps its own stream.
    """
    warp_device = wp.get_device(device)
    if not warp_device.is_cuda or warp_device.is_capturing:
        return wp.ScopedDevice(warp_device)
    import torch

    stream = _warp_stream(torch.cuda.current_stream(warp_device.ordinal))
    return wp.ScopedStream(stream, sync_enter=False)


@cache
def _warp_stream(stream: "torch.cuda.Stream") -> "wp.Stream":
    """One wrapper for each of Torch's streams: Warp forgets a stream when a wrapper is freed."""
    return wp.stream_from_torch(stream)


class Launch:
    """A recorded launch of a kernel over independent items, to be called any number of times.

    Warp runs a CPU launch on one thread and releases the GIL, so the items are dealt out to
    several launches. Dealing in turn, not in blocks, keeps the threads level when neighbouring
    items are alike in cost. On CUDA there is one launch, on Torch's current stream.

    Args:
        kernel: It takes `first: int, stride: int` before `args`, and works on the item
            `first + stride * wp.tid()`.
        count: The number of items.
        args: The kernel's other arguments. Arrays are read afresh at each call.
        device: Warp's name for the device, such as `cpu` or `cuda:0`.
        threads: The most CPU threads to use.
        block: The threads of a CUDA block. The default is one warp, which spreads a few long
            items over as many multiprocessors as it can.
    """

    def __init__(
        self,
        kernel: "wp.Kernel",
        count: int,
        args: Sequence[object],
        device: str = "cpu",
        threads: int = 1,
        block: int = WARP,
    ) -> None:
        self._device = device
        self._args = args  # Kept alive here, because a recorded launch holds raw pointers only.
        self._shares = []
        if kernel.is_generic:
            kernel = kernel.add_overload(kernel.infer_argument_types([0, 1, *args]))
        load(kernel, device, block_size(device, block))
        stride = max(1, min(threads, count)) if device == "cpu" else 1
        for first in range(min(stride, count)):
            items = len(range(first, count, stride))
            inputs = [first, stride, *args]
            share = wp.launch(
                kernel, items, inputs, device=device, block_dim=block, record_cmd=True
            )
            self._shares.append(share)

    def __call__(self) -> None:
        stream = nullcontext() if self._device == "cpu" else on_torch_stream(self._device)
        with stream:
            in_parallel([share.launch for share in self._shares])
