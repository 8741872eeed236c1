"""CUDA graphs: launches that are captured once, then replayed in one call and with no host sync."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import torch

from tenonlab.base.kernels import on_torch_stream, wp
from tenonlab.base.tape import between_graphs, without_garbage_collection


class Graphs:
    """The graphs of one simulation, each captured when it is first run.

    A graph holds the addresses of arrays: write in place, and `forget` before replacing an array.
    """

    def __init__(self, device: str) -> None:
        self._device = wp.get_device(device)
        self._captures = _can_capture(self._device)
        # Torch's default stream cannot be captured. A graph can be replayed on any stream.
        self._capture_stream = wp.Stream(self._device) if self._device.is_cuda else None
        self._graphs: dict[Hashable, wp.Graph] = {}

    @property
    def has_loops(self) -> bool:
        """Whether the device can end a loop by itself. Outside a graph, each turn asks the host."""
        return self._captures

    @between_graphs  # These hold loops and allocations, so they cannot be part of another graph.
    def run(self, launches: Callable[..., None], *arguments: Hashable) -> None:
        """Do what `launches(*arguments)` does, in order with Torch's work.

        `launches` must do the same whenever it is given the same arguments.
        """
        if not self._captures:
            with outside_graphs(self._device):
                launches(*arguments)
            return

        key = (launches.__name__, *arguments)
        if key not in self._graphs:
            with self._capture() as capture:
                launches(*arguments)
            self._graphs[key] = capture.graph
        with on_torch_stream(self._device):
            wp.capture_launch(self._graphs[key])

    def forget(self) -> None:
        """Drop all graphs. Each is captured again at its next run."""
        wp.synchronize_device(self._device)  # A graph may still be running.
        self._graphs.clear()

    @contextmanager
    def _capture(self) -> Iterator[wp.ScopedCapture]:
        with (
            without_garbage_collection(),
            wp.ScopedDevice(self._device),
            wp.ScopedStream(self._capture_stream, sync_enter=False),
            wp.ScopedCapture(self._device) as capture,
        ):
            yield capture


@contextmanager
def outside_graphs(device: str | wp.Device) -> Iterator[None]:
    """A scope for Warp's work that allocates.

    Warp frees memory on the default stream. So the work runs there too, after what Torch has queued
    on its current stream and before what Torch queues next.
    """
    warp_device = wp.get_device(device)
    if not warp_device.is_cuda:
        with wp.ScopedDevice(warp_device):
            yield
        return

    current = torch.cuda.current_stream(warp_device.ordinal)
    default = torch.cuda.default_stream(warp_device.ordinal)
    default.wait_stream(current)
    with torch.cuda.stream(default), on_torch_stream(warp_device):
        yield
    current.wait_stream(default)


def _can_capture(device: wp.Device) -> bool:
    if not device.is_cuda:
        return True
    # The engine allocates as it goes, which a graph allows only from a memory pool.
    # Its solver is a loop, which needs conditional graph nodes.
    return wp.is_mempool_enabled(device) and wp.is_conditional_graph_supported()
