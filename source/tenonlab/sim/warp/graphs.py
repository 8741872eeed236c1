"""Launches that are captured once and then replayed, with one call from Python and no wait for the device."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from tenonlab.base.kernels import on_torch_stream, wp


class Graphs:
    """A graph holds the addresses of arrays. Write to them in place, and `forget` before replacing one."""

    def __init__(self, device: str) -> None:
        self._device = wp.get_device(device)
        on_cuda = self._device.is_cuda
        # The engine allocates as it goes, which a capture allows only from a memory pool.
        self._captures = not on_cuda or (wp.is_mempool_enabled(self._device) and wp.is_conditional_graph_supported())
        # Torch's default stream cannot be captured. A graph is replayed on any stream, whichever it was captured on.
        self._stream = wp.Stream(self._device) if on_cuda else None
        self._graphs: dict[Hashable, Any] = {}

    @property
    def has_loops(self) -> bool:
        """Whether the device can end a loop by itself. Outside a graph, every turn would ask the host."""
        return self._captures

    def run(self, launches: Callable[..., None], *arguments: Hashable) -> None:
        """Do what `launches(*arguments)` does, in order with Torch's work. It must do the same at every call."""
        key = launches.__name__, *arguments
        if self._captures and key not in self._graphs:
            with self._capture() as capture:
                launches(*arguments)
            self._graphs[key] = capture.graph
        with on_torch_stream(self._device):
            if self._captures:
                wp.capture_launch(self._graphs[key])
            else:
                launches(*arguments)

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
