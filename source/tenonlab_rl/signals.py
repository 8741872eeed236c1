"""Ctrl-C and SIGTERM. Nothing here imports torch."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], None]


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work. The message says what was saved."""

    def __init__(self, message: str = "Interrupted.", signal_number: int = signal.SIGINT) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def signal_behind(interrupt: KeyboardInterrupt) -> int:
    """The number of the signal that caused an interrupt."""
    return interrupt.signal_number if isinstance(interrupt, Interrupted) else signal.SIGINT


def sigterm_interrupts() -> AbstractContextManager[None]:
    """Let SIGTERM unwind as Ctrl-C does, so that temporary files go and logs are closed."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        raise Interrupted(signal_number=number)

    return _handling(interrupt, signal.SIGTERM)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list, to act on later. A second Ctrl-C acts at once."""
    received: list[int] = []

    def receive(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with _handling(receive, signal.SIGINT, signal.SIGTERM):
        yield received


@contextmanager
def _handling(handler: Handler, *numbers: int) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other may set a handler.
            for number in numbers:
                previous = signal.signal(number, handler) or signal.SIG_DFL
                stack.callback(signal.signal, number, previous)
        yield
