"""A run of Torch code as CUDA graphs, with the calls that no graph can hold between them.

A graph replays the kernels that were launched while it was captured, on the same addresses, and
runs no Python. So a function that keeps anything on the host, or waits for the device, is marked
`between_graphs`: the tape ends its graph there, and really calls the function at every replay.
"""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Generic, ParamSpec, TypeVar, cast

import torch
from torch import Tensor

P = ParamSpec("P")
T = TypeVar("T")

_capturing: ContextVar["Tape | None"] = ContextVar("capturing", default=None)


def between_graphs(function: Callable[P, T]) -> Callable[P, T]:
    """Have a tape call this function at each replay, with the arguments of the recording.

    Tensors among those arguments then hold the replay's values. The function may return None, a
    tensor of one shape, or a float, which the rest of the recording gets as a tensor.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return call_between_graphs(function, *args, **kwargs)

    return call


def call_between_graphs(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """One call of any callable, as `between_graphs` would make it."""
    tape = _capturing.get()
    if tape is None:
        return function(*args, **kwargs)
    return cast(T, tape.interrupt(partial(function, *args, **kwargs)))


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For a capture, which freeing another env's graphs or arrays in the middle would spoil."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class CaptureError(Exception):
    """Code did something in a graph that a graph cannot hold. The cause is chained."""


class CudaGraphs:
    """Captures one graph after another. They share their memory, so replay them in that order."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)  # The default stream cannot be captured.
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._scope = ExitStack()

    def begin(self) -> None:
        """From here on Torch's work is captured, and not done."""
        self._scope.enter_context(torch.cuda.stream(self._stream))
        self._graphs.append(torch.cuda.CUDAGraph())
        # Other threads, such as NCCL's, may go on using the device.
        self._graphs[-1].capture_begin(self._pool, capture_error_mode="thread_local")

    def end(self) -> Callable[[], None] | None:
        """Do the work that was captured. Returns its replay, or None if there was no work."""
        graph = self._graphs[-1]
        with self._scope, warnings.catch_warnings(record=True, action="always") as notices:
            try:
                graph.capture_end()
            except RuntimeError:
                _release_random_generator()
                raise
        if any("Graph is empty" in str(notice.message) for notice in notices):
            return None
        graph.replay()
        return graph.replay


def _release_random_generator() -> None:
    """Torch's generator refuses every draw after a failed capture, until another one has ended."""
    empty = torch.cuda.CUDAGraph()
    empty.capture_begin(capture_error_mode="thread_local")
    empty.capture_end()


class Tape(Generic[T]):
    """Runs `function` once, and records it.

    Attributes:
        result: What it returned. Each replay writes its tensors anew.

    Raises:
        CaptureError: The function cannot be captured, and has been run only in part.
    """

    def __init__(self, function: Callable[[], T], device: torch.device) -> None:
        self._device = device
        self._graphs = CudaGraphs(device)
        self._calls: list[Callable[[], object]] = []
        with without_garbage_collection():
            try:
                self._begin_graph()
                self.result = function()
                self._end_graph()
            except BaseException as error:
                if _capturing.get() is self:
                    self._abandon_graph(error)
                raise

    def replay(self) -> None:
        for call in self._calls:
            call()

    def interrupt(self, call: Callable[[], object]) -> Tensor | None:
        """Make a call between two graphs. The next one reads its result from a fixed address."""
        self._end_graph()
        result = call()
        kept = None
        if isinstance(result, Tensor | float):
            kept = self._room_for(result)
            _write(kept, result)
            self._calls.append(lambda: _write(kept, call()))
        else:
            self._calls.append(call)
        self._begin_graph()
        return kept

    def _room_for(self, result: Tensor | float) -> Tensor:
        with torch.inference_mode(False):  # A replay writes to it in any mode.
            if isinstance(result, Tensor):
                return torch.empty_like(result)
            return torch.empty((), device=self._device)

    def _begin_graph(self) -> None:
        self._graphs.begin()
        _capturing.set(self)

    def _end_graph(self) -> None:
        _capturing.set(None)
        replay = self._graphs.end()
        if replay is not None:
            self._calls.append(replay)

    def _abandon_graph(self, error: BaseException) -> None:
        try:
            self._end_graph()
        except RuntimeError:  # CUDA has given the capture up, so the error was about that.
            raise CaptureError from error
        if isinstance(error, RuntimeError) and "captur" in str(error):  # Torch refused in time.
            raise CaptureError from error


def _write(kept: Tensor, result: object) -> None:
    if isinstance(result, Tensor):
        kept.copy_(result)
    else:
        kept.fill_(cast(float, result))
