"""Launches that are captured once and then replayed, with one call from Python and no wait for the device."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from tenonlab.base.kernels import on_torch_stream, wp


class Graphs:
    """A graph holds the addresses of arrays. Write to them in place, and `forget` before replacing one."""

    def __init__(self, device: str) -> None:
        self._device = wp.get_device(device)
        self._captures = _can_capture(self._device)
        # Torch's default stream cannot be captured. A graph is replayed on any stream, whichever it was captured on.
        self._stream = wp.Stream(self._device) if self._device.is_cuda else None
        self._graphs: dict[Hashable, Any] = {}

    @property
    def has_loops(self) -> bool:
        """Whether the device can end a loop by itself. Outside a graph, every turn would ask the host."""
        return self._captures

    def run(self, launches: Callable[..., None], *arguments: Hashable) -> None:
        """Do what `launches(*arguments)` does, in order with Torch's work. It must do the same at every call."""
        key = launches.__name__, *arguments
        if not self._captures:
            with outside_graphs(self._device):
                return launches(*arguments)
        if key not in self._graphs:
            with self._capture() as capture:
                launches(*arguments)
            self._graphs[key] = capture.graph
        with on_torch_stream(self._device):
            wp.capture_launch(self._graphs[key])

    def forget(self) -> None:
        wp.synchronize_device(self._device)  # A graph may still be running.
        self._graphs.clear()

    @contextmanager
    def _capture(self) -> Iterator[Any]:
        collecting = gc.isenabled()
        gc.disable()  # Freeing another env's graph or arrays in the middle would spoil the capture.
        try:
            with (
                wp.ScopedDevice(self._device),
                wp.ScopedStream(self._stream, sync_enter=False),
                wp.ScopedCapture(self._device) as capture,
            ):
                yield capture
        finally:
            if collecting:
                gc.enable()


@contextmanager
def outside_graphs(device: Any) -> Iterator[None]:
    """For Warp's work that allocates. Warp frees on the default stream, so the work must be there too, in its turn."""
    device = wp.get_device(device)
    if not device.is_cuda:
        with wp.ScopedDevice(device):
            yield
        return
    current, default = (
        torch.cuda.current_stream(device.ordinal),
        torch.cuda.default_stream(device.ordinal),
    )
    default.wait_stream(current)
    with torch.cuda.stream(default), on_torch_stream(device):
        yield
    current.wait_stream(default)


def _can_capture(device: Any) -> bool:
    """The engine allocates as it goes, which a graph allows only from a memory pool, and its solver is a loop."""
    return not device.is_cuda or (
        wp.is_mempool_enabled(device) and wp.is_conditional_graph_supported()
    )
